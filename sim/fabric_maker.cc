#include "sim/fabric_maker.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/status_macros.h"

namespace railcheck::sim {

namespace {

// From 198.18.0.0, the start of the range that is set aside for benchmarks.
std::string Address(uint32_t offset) {
  const uint32_t ip = (198U << 24 | 18U << 16) + offset;
  return absl::StrCat(ip >> 24, ".", ip >> 16 & 255, ".", ip >> 8 & 255, ".", ip & 255);
}

class Cabling {
 public:
  explicit Cabling(bool addressed) : addressed_(addressed) {}

  // Takes the next free port of `upper`.
  void Add(const std::string& lower, const std::string& lower_port, const std::string& upper) {
    absl::StrAppend(&text_, lower, ",", lower_port, ",", addressed_ ? Address(addresses_ + 1) : "",
                    ",", upper, ",", NextPort(upper), ",", addressed_ ? Address(addresses_) : "",
                    "\n");
    addresses_ += 2;
  }
  void Join(const std::string& lower, const std::string& upper) {
    Add(lower, NextPort(lower), upper);
  }

  const std::string& text() const { return text_; }

  std::string Loopbacks() {
    std::string lines = "switches:\n";
    for (const auto& [name, ports] : ports_used_)
      absl::StrAppend(&lines, "  ", name, ": ", Address(addresses_++), "\n");
    return lines;
  }

 private:
  std::string NextPort(const std::string& node) { return absl::StrCat("swp", ++ports_used_[node]); }

  bool addressed_;
  std::string text_ = "a_node,a_port,a_ip,z_node,z_port,z_ip\n";
  std::map<std::string, int> ports_used_;
  uint32_t addresses_ = 0;
};

std::string HostNumber(const Shape& shape, int host) {
  return absl::StrFormat("%0*d", std::max<int>(3, absl::StrCat(shape.hosts).size()), host + 1);
}
std::string Leaf(int index) { return absl::StrFormat("leaf%03d", index + 1); }
std::string Spine(int index) { return absl::StrFormat("spine%02d", index + 1); }

Cabling CablingOf(const Shape& shape) {
  Cabling cabling(shape.addresses);
  for (int host = 0; host < shape.hosts; ++host) {
    for (int rail = 0; rail < shape.rails; ++rail) {
      // With pods, a host's leaves are side by side; without, a rail's are.
      const int group = host / shape.hosts_per_leaf;
      const int leaf = shape.leaves_per_pod > 0
                           ? group * shape.rails + rail
                           : rail * ((shape.hosts - 1) / shape.hosts_per_leaf + 1) + group;
      for (int member = 0; member < shape.bond_members; ++member) {
        cabling.Add("gpu" + HostNumber(shape, host),
                    shape.bond_members > 1 ? absl::StrCat("rail", rail, ".", member)
                                           : absl::StrCat("mlx5_", rail),
                    Leaf(shape.spines > 0 ? leaf : 0));
      }
    }
  }
  const int leaves = shape.rails * ((shape.hosts - 1) / shape.hosts_per_leaf + 1);
  const int per_pod = shape.leaves_per_pod > 0 ? shape.leaves_per_pod : leaves;
  for (int leaf = 0; leaf < leaves; ++leaf) {
    for (int link = 0; link < shape.spines * shape.links_per_spine; ++link) {
      cabling.Join(Leaf(leaf), Spine(leaf / per_pod * shape.spines + link / shape.links_per_spine));
    }
  }
  for (int spine = 0; per_pod < leaves && spine < ((leaves - 1) / per_pod + 1) * shape.spines;
       ++spine) {
    for (int core = 0; core < shape.cores_per_spine; ++core) {
      cabling.Join(
          Spine(spine),
          absl::StrFormat("core%02d", spine % shape.spines * shape.cores_per_spine + core + 1));
    }
  }
  return cabling;
}

absl::Status Write(const std::string& path, const std::string& text) {
  std::ofstream file(path);
  file << text;
  file.close();
  return file ? absl::OkStatus() : absl::InvalidArgumentError(absl::StrCat("cannot write ", path));
}

}  // namespace

absl::Status WriteFabric(const Shape& shape, const std::string& folder) {
  std::error_code ignored;  // Writing the files reports it.
  std::filesystem::create_directories(folder, ignored);
  Cabling cabling = CablingOf(shape);
  std::vector<std::string> rails;
  rails.reserve(shape.rails);
  for (int rail = 0; rail < shape.rails; ++rail) rails.push_back(absl::StrCat("mlx5_", rail));
  RETURN_IF_ERROR(Write(folder + "/cabling.csv", cabling.text()));
  return Write(
      folder + "/fabric.yaml",
      absl::StrCat("hosts: gpu[", HostNumber(shape, 0), "-", HostNumber(shape, shape.hosts - 1),
                   "]\nrails: [", absl::StrJoin(rails, ", "),
                   "]\nlink_speed: 400G\ncabling: cabling.csv\n",
                   shape.loopbacks ? cabling.Loopbacks() : "", shape.more_keys));
}

}  // namespace railcheck::sim
