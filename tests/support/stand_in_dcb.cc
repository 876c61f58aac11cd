// Preloaded into iproute2's `dcb`, it answers in place of a NIC with nothing configured, and prints
// what `dcb` sets. No virtual device has DCB, and `dcb` asks the device before it parses.

#include <libmnl/libmnl.h>
#include <linux/dcbnl.h>
#include <linux/rtnetlink.h>

#include <cstdio>

namespace {

nlmsghdr request;

int PrintSetting(const nlattr* attribute, void* /*data*/) {
  const void* payload = mnl_attr_get_payload(attribute);
  if (mnl_attr_get_type(attribute) == DCB_ATTR_IEEE_PFC)
    std::printf("PFC on 0x%02x\n", static_cast<const ieee_pfc*>(payload)->pfc_en);
  if (mnl_attr_get_type(attribute) != DCB_ATTR_IEEE_APP_TABLE) return MNL_CB_OK;
  return mnl_attr_parse_nested(
      attribute,
      [](const nlattr* entry, void*) {
        const auto* app = static_cast<const dcb_app*>(mnl_attr_get_payload(entry));
        if (app->selector == IEEE_8021QAZ_APP_SEL_DSCP)
          std::printf("DSCP %d has priority %d\n", app->protocol, app->priority);
        return MNL_CB_OK;
      },
      nullptr);
}

}  // namespace

ssize_t mnl_socket_sendto(const mnl_socket* /*nl*/, const void* req, size_t siz) {
  const auto* message = static_cast<const nlmsghdr*>(req);
  request = *message;
  mnl_attr_parse(
      message, sizeof(dcbmsg),
      [](const nlattr* attribute, void*) {
        if (mnl_attr_get_type(attribute) != DCB_ATTR_IEEE) return MNL_CB_OK;
        return mnl_attr_parse_nested(attribute, PrintSetting, nullptr);
      },
      nullptr);
  return static_cast<ssize_t>(siz);
}

ssize_t mnl_socket_recvfrom(const mnl_socket* /*nl*/, void* buf, size_t /*siz*/) {
  nlmsghdr* answer = mnl_nlmsg_put_header(buf);
  answer->nlmsg_type = request.nlmsg_type;
  answer->nlmsg_seq = request.nlmsg_seq;
  mnl_nlmsg_put_extra_header(answer, sizeof(dcbmsg));
  if (request.nlmsg_type == RTM_SETDCB) {
    mnl_attr_put_u8(answer, DCB_ATTR_IEEE, 0);
  } else {
    nlattr* settings = mnl_attr_nest_start(answer, DCB_ATTR_IEEE);
    const ieee_pfc pfc{.pfc_cap = 8};
    mnl_attr_put(answer, DCB_ATTR_IEEE_PFC, sizeof(pfc), &pfc);
    mnl_attr_nest_end(answer, mnl_attr_nest_start(answer, DCB_ATTR_IEEE_APP_TABLE));
    mnl_attr_nest_end(answer, settings);
  }
  nlmsghdr* done = mnl_nlmsg_put_header(mnl_nlmsg_get_payload_tail(answer));
  done->nlmsg_type = NLMSG_DONE;
  done->nlmsg_seq = request.nlmsg_seq;
  return answer->nlmsg_len + done->nlmsg_len;
}
