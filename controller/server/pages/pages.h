#ifndef RAILCHECK_CONTROLLER_SERVER_PAGES_PAGES_H_
#define RAILCHECK_CONTROLLER_SERVER_PAGES_PAGES_H_

#include <map>
#include <mutex>
#include <string>

#include "controller/server/http_server.h"
#include "controller/server/status_snapshot.h"
#include "controller/store/store.h"
#include "railcheck/v1/details.pb.h"

namespace railcheck {

// The controller's read-only pages, and each run's files.
class Pages {
 public:
  Pages(const Fabric& fabric, Store& store, const StatusSnapshot& snapshot)
      : fabric_(fabric), store_(store), snapshot_(snapshot) {}

  // Thread-safe.
  HttpServer::Response Get(const std::string& path);

 private:
  absl::StatusOr<HttpServer::Response> Route(const std::string& path);
  absl::StatusOr<HttpServer::Response> OfFabric(const std::string& path);
  absl::StatusOr<HttpServer::Response> OfPart(const std::string& path, const std::string& written);
  absl::StatusOr<HttpServer::Response> File(const std::string& run, const std::string& name);
  absl::StatusOr<v1::PartHistory> History(const std::string& part);

  const Fabric& fabric_;
  Store& store_;
  const StatusSnapshot& snapshot_;
  // Details take seconds and tens of megabytes to draw up, so one at a time is, and the last is
  // kept.
  std::mutex details_mutex_;
  std::string details_key_;
  v1::ReportDetails details_;
  // An open page asks every few seconds, and a history changes only with the runs.
  std::mutex histories_mutex_;
  std::string histories_key_;
  std::map<std::string, absl::StatusOr<v1::PartHistory>> histories_;
};

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_PAGES_PAGES_H_
