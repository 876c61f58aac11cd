#include "tests/support/made_fabric.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "controller/config/fabric_file.h"

namespace railcheck {

namespace {

v1::FabricSpec Load(const TempFolder& folder) {
  absl::StatusOr<v1::FabricSpec> spec = LoadFabricFile(folder.path() + "/fabric.yaml");
  if (!spec.ok()) throw std::runtime_error(spec.status().ToString());
  return *std::move(spec);
}

}  // namespace

TempFolder::TempFolder() : path_(std::filesystem::temp_directory_path() / "railcheck-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempFolder::Write(const std::string& name, const std::string& text) const {
  std::string file = path_ + "/" + name;
  std::ofstream(file) << text;
  return file;
}

v1::FabricSpec MadeFabric(const sim::Shape& shape) {
  const TempFolder folder;
  sim::WriteFabric(shape, folder.path()).IgnoreError();  // Loading reports it.
  return Load(folder);
}

v1::FabricSpec FabricFrom(const std::string& yaml, const std::string& cabling) {
  const TempFolder folder;
  folder.Write("fabric.yaml", cabling.empty() ? yaml : yaml + "\ncabling: cabling.csv\n");
  folder.Write("cabling.csv", cabling);
  return Load(folder);
}

}  // namespace railcheck
