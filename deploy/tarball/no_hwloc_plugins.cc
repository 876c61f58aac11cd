// Linked into the agent. hwloc loads every plugin in the host's folder, though they may be of
// another version than a bundled hwloc, and they wake GPU drivers. The agent needs none of them.

#include <cstdlib>

namespace railcheck {
namespace {

[[gnu::constructor]] void HideHwlocPlugins() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): before main there is only one thread.
  setenv("HWLOC_PLUGINS_PATH", "/dev/null", 1);
}

}  // namespace
}  // namespace railcheck
