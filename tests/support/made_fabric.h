#ifndef RAILCHECK_TESTS_SUPPORT_MADE_FABRIC_H_
#define RAILCHECK_TESTS_SUPPORT_MADE_FABRIC_H_

#include <string>

#include "railcheck/v1/fabric.pb.h"
#include "sim/fabric_maker.h"

namespace railcheck {

// A folder that goes away with its contents.
class TempFolder {
 public:
  TempFolder();
  ~TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;

  const std::string& path() const { return path_; }
  // Returns the file's path.
  std::string Write(const std::string& name, const std::string& text) const;

 private:
  std::string path_;
};

// Each goes through the real loader, and throws if that refuses the file.
v1::FabricSpec MadeFabric(const sim::Shape& shape);
v1::FabricSpec FabricFrom(const std::string& yaml, const std::string& cabling = "");

}  // namespace railcheck

#endif  // RAILCHECK_TESTS_SUPPORT_MADE_FABRIC_H_
