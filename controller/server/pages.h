#ifndef RAILCHECK_CONTROLLER_SERVER_PAGES_H_
#define RAILCHECK_CONTROLLER_SERVER_PAGES_H_

#include <mutex>
#include <string>

#include "controller/server/http_server.h"
#include "controller/server/status_snapshot.h"
#include "controller/store/store.h"
#include "railcheck/v1/details.pb.h"

namespace railcheck {

// The controller's read-only pages: runs and their progress, agents, and each run's files.
class Pages {
 public:
  Pages(Store& store, const StatusSnapshot& snapshot) : store_(store), snapshot_(snapshot) {}

  // Thread-safe.
  HttpServer::Response Get(const std::string& path);

 private:
  absl::StatusOr<HttpServer::Response> Runs();
  HttpServer::Response Agents() const;
  absl::StatusOr<HttpServer::Response> File(const std::string& run, const std::string& name);

  Store& store_;
  const StatusSnapshot& snapshot_;
  // Details take seconds and tens of megabytes to draw up, so one at a time is, and the last is
  // kept.
  std::mutex mutex_;
  std::string cached_key_;
  v1::ReportDetails cached_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_PAGES_H_
