#include "common/log.h"

#include <spdlog/cfg/env.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <memory>

namespace railcheck {
namespace {

void Log(spdlog::level::level_enum level, absl::string_view message) {
  // Never destroyed, so that threads may log while the program exits.
  static const auto* const kLogger = [] {
    spdlog::cfg::load_env_levels();
    auto* logger = new std::shared_ptr<spdlog::logger>(spdlog::stderr_color_mt("railcheck"));
    (*logger)->set_pattern("%Y-%m-%dT%H:%M:%S.%e %^%l%$ %v");
    return logger;
  }();
  (*kLogger)->log(level, spdlog::string_view_t(message.data(), message.size()));
}

}  // namespace

void LogDebug(absl::string_view message) { Log(spdlog::level::debug, message); }
void LogInfo(absl::string_view message) { Log(spdlog::level::info, message); }
void LogWarning(absl::string_view message) { Log(spdlog::level::warn, message); }
void LogError(absl::string_view message) { Log(spdlog::level::err, message); }

}  // namespace railcheck
