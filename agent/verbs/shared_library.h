#ifndef RAILCHECK_AGENT_VERBS_SHARED_LIBRARY_H_
#define RAILCHECK_AGENT_VERBS_SHARED_LIBRARY_H_

#include <dlfcn.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace railcheck::agent {

// A vendor's library, loaded at run time. It stays loaded, since it may run threads of its own.
class SharedLibrary {
 public:
  static absl::StatusOr<SharedLibrary> Load(const std::string& name) { return Open(name, 0); }
  // The first that can be loaded, or else why the first cannot.
  static absl::StatusOr<SharedLibrary> LoadFirst(const std::vector<std::string>& names) {
    absl::Status first;
    for (const std::string& name : names) {
      absl::StatusOr<SharedLibrary> library = Load(name);
      if (library.ok()) return library;
      first.Update(library.status());
    }
    return first;
  }

  // The copy that something else has loaded, and never another.
  static absl::StatusOr<SharedLibrary> AlreadyLoaded(const std::string& name) {
    return Open(name, RTLD_NOLOAD);
  }

  // Sets `function` to null if there is none.
  template <typename Function>
  void Find(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(dlsym(handle_, name));
  }
  template <typename Function>
  void Require(Function*& function, const char* name) {
    Find(function, name);
    if (function == nullptr && missing_ == nullptr) missing_ = name;
  }
  // The first that was required and not found, or null.
  const char* missing() const { return missing_; }

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}

  static absl::StatusOr<SharedLibrary> Open(const std::string& name, int flags) {
    void* const handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL | flags);
    if (handle != nullptr) return SharedLibrary(handle);
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread.
    const char* const cause = dlerror();
    return absl::NotFoundError(cause != nullptr ? std::string(cause) : name + " is not loaded");
  }

  void* handle_;
  const char* missing_ = nullptr;
};

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_VERBS_SHARED_LIBRARY_H_
