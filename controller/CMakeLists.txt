add_subdirectory(discover)
add_subdirectory(fabric)
add_subdirectory(topology)

railcheck_library(railcheck_fabric
  SOURCES fabric/as_built.cc fabric/cable_binding.cc fabric/fabric.cc fabric/part_names.cc
  DEPS railcheck_common railcheck_proto)

railcheck_library(railcheck_plan
  SOURCES plan/board.cc plan/cross_rail.cc plan/estimate.cc plan/leaf_pair_loader.cc
          plan/line_rate.cc plan/matrix.cc plan/path_book.cc plan/patterns.cc plan/round_builder.cc
          plan/rotation.cc plan/scope.cc plan/shared_leaves.cc plan/tracing.cc plan/uplinks.cc
          plan/workloads/design_rates.cc plan/workloads/full_load.cc plan/workloads/shapes.cc
          plan/workloads/timing.cc
  DEPS railcheck_fabric)

railcheck_library(railcheck_judge
  SOURCES judge/assessment.cc judge/bond_members.cc judge/casebook.cc judge/complaints.cc
          judge/convictions.cc judge/evidence.cc judge/grade.cc judge/host_problems.cc
          judge/judge.cc judge/link_trials.cc judge/localiser.cc judge/merge.cc
          judge/pair_coverage.cc judge/port_figures.cc judge/route_finder.cc judge/trial.cc
          judge/uplink_figures.cc judge/uplink_ledger.cc judge/waivers.cc judge/wording.cc
          judge/checks/audit.cc judge/checks/cabling.cc judge/checks/causes.cc judge/checks/check.cc
          judge/checks/counter_rises.cc judge/checks/counters.cc judge/checks/firmware.cc
          judge/checks/gpu.cc judge/checks/inventory.cc judge/checks/link.cc judge/checks/optics.cc
          judge/checks/pcie.cc judge/checks/qos.cc judge/checks/system.cc
          judge/arrears.cc judge/first_contacts.cc judge/gpu_paths.cc
          judge/workloads/all_to_all.cc judge/workloads/allreduce.cc judge/workloads/bisection.cc
          judge/workloads/blame.cc judge/workloads/dips.cc judge/workloads/failover.cc
          judge/workloads/figures.cc judge/workloads/frontend.cc judge/workloads/incast.cc
          judge/workloads/isolation.cc judge/workloads/load_test.cc judge/workloads/pair_probe.cc
          judge/workloads/soak.cc judge/workloads/workload.cc judge/workloads/workload_stages.cc
  DEPS railcheck_plan)

railcheck_library(railcheck_store
  SOURCES store/packing.cc store/schema.cc store/sqlite.cc store/state_folder.cc store/store.cc
  DEPS railcheck_common railcheck_proto SQLite::SQLite3)

# The scripts share one scope, in this order.
set(page_scripts basics.js overview.js maps.js heatmaps.js charts.js tables.js search.js main.js)
list(TRANSFORM page_scripts PREPEND report/page/)
railcheck_embed(page_assets.cc HEADER controller/report/page_assets.h
  kPageHtml report/page/report.html
  kPageCss report/page/report.css
  kPageScript "${page_scripts}")

railcheck_library(railcheck_report
  SOURCES report/combined_report.cc report/comparison.cc report/comparison_text.cc report/details.cc
          report/documents.cc report/escape.cc report/hardware.cc report/history.cc report/json.cc
          report/junit_xml.cc report/measurements_csv.cc report/out_folder.cc report/rail_matrices.cc
          report/repairs_csv.cc report/report_builder.cc report/report_html.cc report/stored_run.cc
          report/left_alone.cc report/regressions.cc report/summary_text.cc report/tested_parts.cc
          report/latest_results.cc report/workload_text.cc
          ${CMAKE_CURRENT_BINARY_DIR}/page_assets.cc
  DEPS railcheck_judge railcheck_store OpenSSL::Crypto ZLIB::ZLIB)

railcheck_library(railcheck_run
  SOURCES run/agenda.cc run/assignment.cc run/debts.cc run/examination.cc run/flow_reports.cc
          run/host_reader.cc run/orders.cc run/pipeline.cc run/retest.cc run/round_driver.cc run/run.cc
          run/run_queue.cc run/trace_driver.cc run/turn_timer.cc
          run/bookings.cc run/calendar.cc run/host_choice.cc run/lookout.cc
          run/examination_replay.cc run/run_account.cc run/run_hosts.cc run/run_resumption.cc
  DEPS railcheck_report)

railcheck_library(railcheck_watch
  SOURCES watch/lossy_parts.cc watch/mesh.cc watch/mesh_planner.cc watch/path_samples.cc
          watch/patrol.cc watch/port_reading.cc watch/suspicions.cc watch/watch.cc
          watch/watch_judge.cc
  DEPS railcheck_run)

railcheck_library(railcheck_upkeep
  SOURCES upkeep/drainer.cc upkeep/ledger.cc upkeep/retention.cc upkeep/standing.cc upkeep/steward.cc
  DEPS railcheck_watch)

railcheck_library(railcheck_serve
  SOURCES serve/agent_service.cc serve/bulletin.cc serve/conductor.cc serve/controller.cc
          serve/command_runner.cc serve/http_server.cc serve/operator_service.cc serve/pages.cc
          serve/metrics/metrics.cc serve/metrics/part_metrics.cc serve/metrics/run_metrics.cc
          serve/metrics/sheet.cc serve/caller.cc serve/tls_front.cc serve/pacemaker.cc
  DEPS railcheck_discover railcheck_upkeep railcheck_topology railcheck_grpc railcheck_transport
       PkgConfig::prometheus ${CIVETWEB_CPP} ${CIVETWEB} ${GRPC_REFLECTION} OpenSSL::SSL)

railcheck_program(railcheck-controller
  SOURCES main.cc
  DEPS ${ALLOCATOR} railcheck_serve railcheck_fabric_file CLI11::CLI11)
