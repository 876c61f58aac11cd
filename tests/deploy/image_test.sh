#!/usr/bin/env bash
# What can be known of the Dockerfile and the Compose file without a container engine.
root=$(realpath "$(dirname "$0")/../..")
build=$(realpath "${1:?usage: image_test.sh BUILD_DIR}")
source "$root/tests/deploy/containers.sh"

if [[ -z ${RAILCHECK_ISOLATED:-} ]]; then
  install_missing bubblewrap curl iproute2 jq prometheus tzdata &&
    read -ra rdma_core < <(grep -oP -- '--no-deps \K.*' "$root/deploy/docker/Dockerfile") &&
    install_from_conda_forge "$build/conda/rdma-core" --no-deps "${rdma_core[@]}" &&
    install_from_conda_forge "$build/conda/rocm" "$(grep -oP 'hip-runtime-amd=\S+' "$root/deploy/docker/Dockerfile")" &&
    install_from_conda_forge "$build/conda/compose" docker-compose=5 || exit
  run_isolated
fi
ip link set lo up
source "$root/tests/e2e/harness.sh" "$build"

# One instruction a line.
sed -e '/^#/d' -e ':more; /\\$/ { N; s/\\\n *//; b more }' "$root/deploy/docker/Dockerfile" >instructions

# The build's own command, on what .dockerignore lets through.
context_suffices() {
  local configure source
  mkdir context
  sed -E '/^(#|$)/d; s|^\*\*/|*/|; t; s|^|./|' "$root/.dockerignore" >ignored
  tar -C "$root" --anchored --exclude-from "$OUT/ignored" -c . | tar -C context -x
  expect test ! -e context/.git
  while read -r source; do
    expect test -e "context/$source"
  done < <(awk '$1 == "COPY" && $2 !~ /^--from/ { print $2 }' instructions)
  read -ra configure < <(grep -oP '^RUN \Kcmake [^&]+' instructions | sed "s|/build|$OUT/configured|")
  exits 0 env -C context "${configure[@]}"
  exits 0 ninja -C configured -n
}

installation_has_what_is_copied() {
  local source sources
  mapfile -t sources < <(awk '$2 == "--from=build" { print $3 }' instructions)
  expect test "${#sources[@]}" -gt 0
  exits 0 env DESTDIR="$OUT/staged" cmake --install "$build" --prefix /usr/local --strip
  chown --reference "$build" "$build/install_manifest.txt"  # Or only root could install again.
  for source in "${sources[@]}"; do expect test -e "$OUT$source"; done
  expect test -e staged/usr/local/lib/railcheck/agent.tar.gz
  expect test -x staged/usr/local/bin/railcheck-cordon
}

packages_cover_the_libraries() {
  local packages program library owner
  read -ra packages < <(grep -oP -- '--no-install-recommends \K[^&]+' instructions)
  exits 0 dpkg-query --show "${packages[@]}"
  apt-cache depends --recurse --installed --important "${packages[@]}" | grep '^\w' >present
  local -x LD_LIBRARY_PATH=$build/conda/rdma-core/lib
  for program in railcheck railcheck-agent railcheck-controller; do
    exits 0 "staged/usr/local/bin/$program" --version
    ldd "staged/usr/local/bin/$program" | awk '$2 == "=>" { print $3 }'
  done | sort -u >libraries
  expect grep -qx "$LD_LIBRARY_PATH/libibverbs.so.1" libraries
  while read -r library; do
    [[ $library != "$LD_LIBRARY_PATH"/* ]] || continue
    library=$(realpath "$library")
    # dpkg knows some files only by their names from before /lib became a link to /usr/lib.
    owner=$(dpkg-query --search "$library" "${library#/usr}" 2>/dev/null | cut -d: -f1)
    grep -qxF "${owner:-nobody}" present || fail "the image lacks $library, of '$owner'"
  done <libraries
}

has_every_provider() {
  local driver folder=$build/conda/rdma-core
  for driver in mlx5 bnxt_re ionic irdma; do
    expect test -f "$folder/etc/libibverbs.d/$driver.driver"
    exits 0 env LD_BIND_NOW=1 LD_LIBRARY_PATH="$folder/lib" \
      LD_PRELOAD="$(echo "$folder/lib/libibverbs/lib$driver"-rdmav*.so)" staged/usr/local/bin/railcheck-agent --version
    expect test ! -s stderr
  done
  expect grep -qa mlx5dv_reg_dmabuf_mr "$folder/lib/libmlx5.so.1"
}

# As in the image, only the C++ runtime is on the loader's path.
has_hip() {
  local library folder=$build/conda/rocm/lib
  mkdir cxx
  while read -r library; do
    expect cp -L "$folder/$library" cxx
  done < <(grep -oP '/opt/rocm/lib/\K\S+' instructions)
  exits 0 env LD_BIND_NOW=1 LD_LIBRARY_PATH="$OUT/cxx:$build/conda/rdma-core/lib" \
    LD_PRELOAD="$folder/libamdhip64.so" staged/usr/local/bin/railcheck-agent --version
  expect test ! -s stderr
  expect grep -qa hsa_amd_portable_export_dmabuf "$folder/libhsa-runtime64.so.1"
}

compose() {  # STATUS VARIABLE=VALUE...
  exits "$1" env HOME="$OUT" "${@:2}" "$build/conda/compose/bin/docker-compose" --env-file /dev/null \
    --file "$root/deploy/docker/compose.yaml" config --format json
}

compose_file_is_valid() {
  local path settings=("RAILCHECK_DIR=$OUT/site" RAILCHECK_USER=4242:4242)
  compose 1 "${settings[@]}" && said 'choose a password'
  compose 0 "${settings[@]}" GRAFANA_PASSWORD=for-the-test && cp stdout compose.json
  printed_json '.services.grafana.environment.GF_SERVER_HTTP_ADDR == "127.0.0.1"'
  printed_json "any(.services.grafana.volumes[]; .source == \"$root/dashboards/json\" and
    .target == \"$(grep -oP 'path: \K.*' "$root/dashboards/grafana/dashboards.yaml")\")"

  # The steps of docs/containers.md.
  railcheck certs ca && railcheck certs controller head01 && railcheck certs operator ops
  mkdir -p site/fabric site/state && cp fabric.yaml cabling.csv site/fabric && cp -r certs/controller site/tls
  chown -R 4242:4242 site
  while read -r path; do expect test -e "$path"; done < <(jq -r '.services[]
    | (.volumes[] | select(.type == "bind").source), (.build // empty | "\(.context)/\(.dockerfile)")' compose.json)
} >/dev/null

start_service() {  # NAME UID:GID [ENTRYPOINT]
  local flags command
  jq --arg name "$1" '.services[$name]' compose.json >"$1.json"
  install -d -o "${2%:*}" "volumes/$1"
  mapfile -t flags < <(jq -r '(.tmpfs[]? | "--perms", "1777", "--tmpfs", .), (.volumes[]
    | if .read_only then "--ro-bind" else "--bind" end,
      if .type == "bind" then .source else "volumes/\(.source)" end, .target)' "$1.json")
  mapfile -t command < <(jq -r '.command[]' "$1.json")
  start_container "$1" "$2" '' "${flags[@]}" -- "${@:3}" "${command[@]}"
}

# Debian's Prometheus stands in for the image's. Nothing stands in for Grafana.
services_start() {
  start_service controller "$(jq -r .services.controller.user compose.json)"
  logs controller 'listens on port 7470' || return
  exits 0 railcheck status --tls-dir certs/operators/ops
  start_service prometheus 65534:65534 prometheus
  logs prometheus 'Server is ready'
  # The first scrape comes within the job's 30 s.
  for _ in {1..90}; do prometheus_has railcheck_build_info && break; sleep 0.5; done
  expect prometheus_has 'railcheck_build_info{job="railcheck"}'
  exits 0 curl -fsS -m 10 "$(grep -oP 'url: \K.*' "$root/dashboards/grafana/datasource.yaml")/api/v1/rules"
  said RailcheckControllerDown
  expect test "$(ss -Hltn | awk '$4 !~ /^127\./ { sub(/.*:/, "", $4); print $4 }')" = 7470
  stop_container prometheus && stop_container controller
}

scenario "the build's context has what the build needs" context_suffices
scenario "cmake --install gives what the image copies" installation_has_what_is_copied
scenario "the image's packages cover the programs' libraries" packages_cover_the_libraries
scenario "its libibverbs has a provider for each NIC" has_every_provider
scenario "the agent can load its HIP runtime" has_hip
scenario "the Compose file is valid" compose_file_is_valid
scenario "its controller and Prometheus start, with one port beyond loopback" services_start
