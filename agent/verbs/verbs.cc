#include "agent/verbs/verbs.h"

#include <dlfcn.h>
#include <sys/resource.h>

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "agent/verbs/data_direct.h"
#include "agent/verbs/problem.h"
#include "common/log.h"

namespace railcheck::agent {
namespace {

using DeviceList = std::unique_ptr<ibv_device*, decltype(&ibv_free_device_list)>;

constexpr char kMlx5Library[] = "libmlx5.so.1";

class Library final : public Verbs {
 public:
  std::vector<std::string> DeviceNames() override {
    int count = 0;
    const DeviceList list(ibv_get_device_list(&count), ibv_free_device_list);
    std::vector<std::string> names;
    for (int i = 0; list != nullptr && i < count; ++i) names.emplace_back(list.get()[i]->name);
    return names;
  }

  bool HasDeviceFile(const std::string& device) override {
    std::error_code error;
    for (std::filesystem::directory_iterator entry("/sys/class/infiniband_verbs", error), end;
         !error && entry != end; entry.increment(error)) {
      std::string owner;
      std::ifstream(entry->path() / "ibdev") >> owner;
      if (owner == device)
        return std::filesystem::exists("/dev/infiniband" / entry->path().filename(), error);
    }
    return false;
  }

  ibv_context* Open(const std::string& device) override {
    int count = 0;
    const DeviceList list(ibv_get_device_list(&count), ibv_free_device_list);
    for (int i = 0; list != nullptr && i < count; ++i) {
      if (device == list.get()[i]->name) return ibv_open_device(list.get()[i]);
    }
    errno = ENODEV;
    return nullptr;
  }

  int QueryDevice(ibv_context* context, ibv_device_attr* attributes) override {
    return ibv_query_device(context, attributes);
  }
  int QueryPort(ibv_context* context, int port, ibv_port_attr* attributes) override {
    return ibv_query_port(context, port, attributes);
  }
  int QueryGids(ibv_context* context, absl::Span<ibv_gid_entry> entries) override {
    return ibv_query_gid_table(context, entries.data(), entries.size(), /*flags=*/0);
  }
  std::optional<uint64_t> MemlockLimit() override {
    rlimit limit{};
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return {};
    return limit.rlim_cur;
  }
  // Only the file's name tells: libibverbs.so.1.14.44.0 has two numbers of its own, and then 44.0.
  std::optional<std::string> Release() override {
    Dl_info library{};
    if (dladdr(dlsym(RTLD_NEXT, "ibv_get_device_name"), &library) == 0) return {};
    std::error_code ignored;
    const std::string name = std::filesystem::canonical(library.dli_fname, ignored).filename();
    const std::vector<std::string> parts = absl::StrSplit(name, '.');
    if (parts.size() < 5) return {};
    return absl::StrJoin(parts.begin() + 4, parts.end(), ".");
  }
  int TryDmaBuf(ibv_pd* domain) override {
    const Owned<ibv_mr> region =
        Own(*this, ibv_reg_dmabuf_mr(domain, /*offset=*/0, /*length=*/4096, /*iova=*/0, /*fd=*/-1,
                                     IBV_ACCESS_LOCAL_WRITE));
    return region == nullptr ? errno : 0;
  }
  std::optional<std::string> DmaFunction(ibv_context* context) override {
    return DataDirect(kMlx5Library).DmaFunction(context);
  }

  ibv_pd* CreateDomain(ibv_context* context) override { return ibv_alloc_pd(context); }
  ibv_mr* Register(ibv_pd* domain, void* address, size_t bytes, unsigned access) override {
    return ibv_reg_mr_iova2(domain, address, bytes, reinterpret_cast<uintptr_t>(address), access);
  }
  ibv_mr* RegisterDmaBuf(ibv_pd* domain, int fd, uint64_t offset, uint64_t address, size_t bytes,
                         unsigned access) override {
    return ibv_reg_dmabuf_mr(domain, offset, bytes, address, fd, access);
  }
  ibv_mr* RegisterDataDirect(ibv_pd* domain, int fd, uint64_t offset, uint64_t address,
                             size_t bytes, unsigned access) override {
    return DataDirect(kMlx5Library).Register(domain, fd, offset, address, bytes, access);
  }
  ibv_comp_channel* CreateChannel(ibv_context* context) override {
    return ibv_create_comp_channel(context);
  }
  ibv_cq* CreateCq(ibv_context* context, int entries, void* owner,
                   ibv_comp_channel* channel) override {
    return ibv_create_cq(context, entries, owner, channel, /*comp_vector=*/0);
  }
  ibv_qp* CreateQp(ibv_pd* domain, ibv_qp_init_attr* attributes) override {
    return ibv_create_qp(domain, attributes);
  }
  int ModifyQp(ibv_qp* qp, ibv_qp_attr* attributes, int mask) override {
    return ibv_modify_qp(qp, attributes, mask);
  }
  int QueryEce(ibv_qp* qp, ibv_ece* ece) override { return ibv_query_ece(qp, ece); }
  int SetEce(ibv_qp* qp, ibv_ece* ece) override { return ibv_set_ece(qp, ece); }
  ibv_ah* CreateAh(ibv_pd* domain, ibv_ah_attr* attributes) override {
    return ibv_create_ah(domain, attributes);
  }

  const ibv_cq* TakeCqEvent(ibv_comp_channel* channel) override {
    ibv_cq* cq = nullptr;
    void* owner = nullptr;
    if (ibv_get_cq_event(channel, &cq, &owner) != 0) return nullptr;
    ibv_ack_cq_events(cq, 1);
    return cq;
  }
  bool TakeAsyncEvent(ibv_context* context, ibv_async_event* event) override {
    return ibv_get_async_event(context, event) == 0;
  }
  void Acknowledge(ibv_async_event* event) override { ibv_ack_async_event(event); }

  int Destroy(ibv_context* context) override { return ibv_close_device(context) == 0 ? 0 : errno; }
  int Destroy(ibv_pd* domain) override { return ibv_dealloc_pd(domain); }
  int Destroy(ibv_mr* region) override { return ibv_dereg_mr(region); }
  int Destroy(ibv_comp_channel* channel) override { return ibv_destroy_comp_channel(channel); }
  int Destroy(ibv_cq* cq) override { return ibv_destroy_cq(cq); }
  int Destroy(ibv_qp* qp) override { return ibv_destroy_qp(qp); }
  int Destroy(ibv_ah* address) override { return ibv_destroy_ah(address); }
};

}  // namespace

std::unique_ptr<Verbs> SystemVerbs() { return std::make_unique<Library>(); }

void LogLeak(int error) {
  LogWarning(absl::StrCat("a verbs object could not be destroyed: ", ErrorText(error)));
}

}  // namespace railcheck::agent
