#ifndef RAILCHECK_CLI_LAUNCH_TEMPORARY_CONTROLLER_H_
#define RAILCHECK_CLI_LAUNCH_TEMPORARY_CONTROLLER_H_

#include <atomic>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/arguments.h"
#include "cli/authority.h"
#include "cli/launch/rendezvous.h"
#include "common/child.h"

namespace railcheck {

// A railcheck-controller for one command, with an authority whose key is never written down. It is
// restarted if it crashes, and ends with this object or with this process.
class TemporaryController {
 public:
  struct Options {
    std::string state_dir;  // Empty: nothing is kept. The same holds for the log.
    std::string copy_of;    // A state folder to start from, which stays as it is.
    std::string log;
    std::vector<std::string> flags;
    Rendezvous rendezvous;
  };

  // Returns once it listens.
  static absl::StatusOr<std::unique_ptr<TemporaryController>> Start(Options options);
  ~TemporaryController();

  // A run in progress is stored as interrupted.
  void Stop();

  // The same arguments, but for this controller and with an operator's certificate.
  Arguments Redirect(Arguments arguments) const;

  const Rendezvous& rendezvous() const { return options_.rendezvous; }
  const std::string& authority_certificate() const { return authority_certificate_; }
  absl::StatusOr<Issued> Issue(const Authority::Subject& subject) const;

 private:
  explicit TemporaryController(Options options) : options_(std::move(options)) {}

  absl::Status MakePrivateFolder();
  absl::Status WriteTlsFolder(const char* name, const Authority::Subject& subject) const;
  absl::Status MakeCertificates();
  // `port` is 0 for a free one, and becomes the one that it listens on.
  absl::StatusOr<std::unique_ptr<Child>> StartProcess(int& port) const;
  void Supervise(std::promise<absl::Status> listening);

  Options options_;
  std::string program_;
  std::string folder_;
  std::unique_ptr<Child> janitor_;
  std::optional<Authority> authority_;
  std::string authority_certificate_;
  std::atomic<bool> stopping_ = false;
  std::thread supervisor_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CLI_LAUNCH_TEMPORARY_CONTROLLER_H_
