#include "cli/launch/temporary_controller.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "common/certificate.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "controller/report/out_folder.h"
#include "controller/store/state_folder.h"

namespace railcheck {

namespace {

constexpr char kControllerProgram[] = "railcheck-controller";
constexpr char kListeningMark[] = " listens on port ";
constexpr absl::Duration kThrowAwayLife = absl::Hours(24 * 60);  // The longest soak takes 30 days.
constexpr absl::Duration kControllerPatience = absl::Minutes(2);
constexpr int kMostControllerRestarts = 5;

// Its input closes when this process ends, even by SIGKILL.
constexpr char kJanitorScript[] = R"(trap '' HUP INT TERM; read -r _; rm -rf -- "$0")";

absl::StatusOr<std::string> FindController() {
  if (std::string beside = BesideThisProgram(kControllerProgram); access(beside.c_str(), X_OK) == 0)
    return beside;
  if (std::optional<std::string> found = FindProgram(kControllerProgram)) return *found;
  return absl::FailedPreconditionError(
      "there is no railcheck-controller beside railcheck or on PATH; install it on this machine");
}

}  // namespace

absl::StatusOr<std::unique_ptr<TemporaryController>> TemporaryController::Start(Options options) {
  std::unique_ptr<TemporaryController> controller(new TemporaryController(std::move(options)));
  ASSIGN_OR_RETURN(controller->program_, FindController());
  RETURN_IF_ERROR(controller->MakePrivateFolder());
  if (const Options& given = controller->options_; !given.copy_of.empty())
    RETURN_IF_ERROR(CopyStateFolder(given.copy_of, given.state_dir));
  RETURN_IF_ERROR(controller->MakeCertificates());
  std::promise<absl::Status> listening;
  std::future<absl::Status> outcome = listening.get_future();
  controller->supervisor_ =
      std::thread(&TemporaryController::Supervise, controller.get(), std::move(listening));
  RETURN_IF_ERROR(outcome.get());
  return controller;
}

TemporaryController::~TemporaryController() { Stop(); }

void TemporaryController::Stop() {
  stopping_ = true;
  if (supervisor_.joinable()) supervisor_.join();
}

absl::Status TemporaryController::MakePrivateFolder() {
  const std::string place = Variable("TMPDIR").empty() ? "/tmp" : Variable("TMPDIR");
  folder_ = place + "/railcheck-keys.XXXXXX";
  if (mkdtemp(folder_.data()) == nullptr) {
    const std::error_code error(errno, std::generic_category());
    return absl::FailedPreconditionError(absl::StrCat("cannot make a folder in ", Printable(place),
                                                      ": ", error.message(), "; set TMPDIR"));
  }
  if (options_.state_dir.empty()) options_.state_dir = folder_ + "/state";
  if (options_.log.empty()) options_.log = folder_ + "/log";
  ASSIGN_OR_RETURN(janitor_, Child::Start({.words = {"/bin/sh", "-c", kJanitorScript, folder_},
                                           .stop_signal = SIGCONT}));
  return absl::OkStatus();
}

absl::StatusOr<Issued> TemporaryController::Issue(const Authority::Subject& subject) const {
  return authority_->Issue(subject, kThrowAwayLife);
}

absl::Status TemporaryController::WriteTlsFolder(const char* name,
                                                 const Authority::Subject& subject) const {
  ASSIGN_OR_RETURN(const Issued issued, Issue(subject));
  const std::string folder = absl::StrCat(folder_, "/", name);
  RETURN_IF_ERROR(PrepareOutFolder(folder));
  const auto write = [&](const char* file, const std::string& text) {
    return WriteWhole(folder + file, [&](const TextSink& sink) { return sink(text); });
  };
  RETURN_IF_ERROR(write("/ca.crt", authority_certificate_));
  RETURN_IF_ERROR(write("/tls.crt", issued.certificate));
  return write("/tls.key", issued.key);
}

absl::Status TemporaryController::MakeCertificates() {
  ASSIGN_OR_RETURN(const Issued own, Authority::Create(kThrowAwayLife));
  ASSIGN_OR_RETURN(authority_, Authority::Open(own));
  authority_certificate_ = own.certificate;
  std::vector<std::string> names = rendezvous().own_addresses;
  names.insert(names.end(), {rendezvous().advertised, rendezvous().local});
  RETURN_IF_ERROR(
      WriteTlsFolder("controller", {.name = "controller", .hosts = names, .serves = true}));
  return WriteTlsFolder("operator", {.name = "operator", .roles = {kOperatorRole}});
}

absl::StatusOr<std::unique_ptr<Child>> TemporaryController::StartProcess(int& port) const {
  ChildCommand command{.words = {program_, "--temporary", "--state-dir", options_.state_dir,
                                 "--listen", JoinHostAndPort(rendezvous().listen, port), "--http",
                                 "127.0.0.1:0", "--tls-dir", folder_ + "/controller"},
                       .withheld = {"SPDLOG_LEVEL="},  // Its log tells the port.
                       .log = options_.log};
  command.words.insert(command.words.end(), options_.flags.begin(), options_.flags.end());
  std::error_code is_new;
  const uintmax_t size = std::filesystem::file_size(options_.log, is_new);
  ASSIGN_OR_RETURN(std::unique_ptr<Child> process, Child::Start(command));
  std::string last = "it printed nothing";
  bool ended = false;
  for (const absl::Time end = absl::Now() + kControllerPatience; !ended && absl::Now() < end;) {
    ended = process->Await(absl::Milliseconds(10));
    std::ifstream log(options_.log);
    log.seekg(is_new ? 0 : static_cast<std::streamoff>(size));
    for (std::string line; std::getline(log, line) && !log.eof(); last = line) {
      const std::pair<std::string, std::string> halves = absl::StrSplit(line, kListeningMark);
      if (absl::SimpleAtoi(halves.second.substr(0, halves.second.find(',')), &port)) return process;
    }
  }
  return absl::FailedPreconditionError(
      absl::StrCat("the temporary controller did not start: ",
                   Printable(absl::StripPrefix(last, "railcheck-controller: "))));
}

void TemporaryController::Supervise(std::promise<absl::Status> listening) {
  absl::StatusOr<std::unique_ptr<Child>> process = StartProcess(options_.rendezvous.port);
  int port = options_.rendezvous.port;
  listening.set_value(process.status());
  for (int restarts = 0; process.ok(); ++restarts) {
    Child& child = **process;
    while (!stopping_ && !child.Await(absl::Milliseconds(20))) continue;
    child.AskToEnd();
    child.Await(kControllerPatience);  // It may have a large report to store.
    if (stopping_ || child.succeeded() || restarts == kMostControllerRestarts) return;
    std::cerr << absl::StrCat("\nthe controller ", child.Outcome(), "; restarting it\n");
    process = StartProcess(port);
    if (!process.ok()) std::cerr << absl::StrCat(process.status().message(), "\n");
  }
}

Arguments TemporaryController::Redirect(Arguments arguments) const {
  arguments.controller = JoinHostAndPort(rendezvous().local, rendezvous().port);
  arguments.transport = {.tls_dir = folder_ + "/operator"};
  return arguments;
}

}  // namespace railcheck
