// make-fabric: writes the files of a made-up fabric, for railcheck plan and railcheck simulate.

#include <CLI/CLI.hpp>
#include <iostream>
#include <string>

#include "common/exit_code.h"
#include "sim/fabric_maker.h"

int main(int argc, char** argv) try {
  railcheck::sim::Shape shape;
  std::string folder;
  CLI::App app("Writes fabric.yaml and cabling.csv. The defaults give the reference fabric.",
               "make-fabric");
  app.add_option("DIR", folder, "Where to write them")->required();
  const auto add = [&](const char* flag, int& value, int least, int most, const char* help) {
    app.add_option(flag, value, help)->check(CLI::Range(least, most))->capture_default_str();
  };
  add("--hosts", shape.hosts, 2, 16384, "Hosts");
  add("--rails", shape.rails, 1, 16, "Ports of each host");
  add("--hosts-per-leaf", shape.hosts_per_leaf, 1, 512, "Ports of each leaf");
  add("--spines", shape.spines, 0, 256, "Spines of each pod; 0 puts every port on one switch");
  add("--links-per-spine", shape.links_per_spine, 1, 32, "Parallel links from a leaf to a spine");
  add("--leaves-per-pod", shape.leaves_per_pod, 0, 512, "Adds a third tier, unless it is 0");
  add("--cores-per-spine", shape.cores_per_spine, 1, 256, "Uplinks of each spine");
  add("--bond-members", shape.bond_members, 1, 4, "Cables of each port");
  app.add_flag("!--no-addresses", shape.addresses, "Leave addresses out of the cabling file");
  app.add_flag("--loopbacks", shape.loopbacks, "Switches answer from one address each");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? railcheck::kExitPass : railcheck::kExitBadInput;
  }
  const absl::Status written = railcheck::sim::WriteFabric(shape, folder);
  if (!written.ok()) std::cerr << "make-fabric: " << written.message() << "\n";
  return written.ok() ? railcheck::kExitPass : railcheck::kExitBadInput;
} catch (const std::exception& error) {
  std::cerr << "make-fabric: " << error.what() << "\n";
  return railcheck::kExitIncomplete;
}
