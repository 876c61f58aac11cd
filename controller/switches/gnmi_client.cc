#include "controller/switches/gnmi_client.h"

#include <grpcpp/grpcpp.h>
#include <grpcpp/security/tls_credentials_options.h>

#include <algorithm>
#include <memory>

#include "common/file.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/transport.h"
#include "controller/switches/gnmi_decoder.h"
#include "gnmi/gnmi.grpc.pb.h"

namespace railcheck {

namespace {

constexpr int kLargestGnmiMessage = 16 << 20;
constexpr size_t kMostGnmiBytes = 64 << 20;  // From one switch, in one reading.
constexpr size_t kLongestComplaint = 160;

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> TlsOf(const SwitchRequest& request) {
  const Credentials& login = request.login;
  if (!request.access.unverified()) {
    std::string ca;  // Empty: the system's.
    if (!request.access.ca().empty()) {
      ASSIGN_OR_RETURN(ca, ReadFile(request.access.ca()));
    }
    return grpc::SslCredentials({ca, login.key, login.certificate});
  }
  grpc::experimental::TlsChannelCredentialsOptions tls;
  tls.set_verify_server_certs(false);
  tls.set_check_call_host(false);
  tls.set_certificate_verifier(std::make_shared<grpc::experimental::NoOpCertificateVerifier>());
  if (!login.key.empty()) {
    tls.set_certificate_provider(
        std::make_shared<grpc::experimental::StaticDataCertificateProvider>(
            std::vector<grpc::experimental::IdentityKeyCertPair>{{login.key, login.certificate}}));
    tls.watch_identity_key_cert_pairs();
  }
  return grpc::experimental::TlsCredentials(tls);
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> DialSwitch(const SwitchRequest& request) {
  ASSIGN_OR_RETURN(const std::shared_ptr<grpc::ChannelCredentials> tls, TlsOf(request));
  StopCheckingLockOrder();
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetMaxReceiveMessageSize(kLargestGnmiMessage);
  if (!request.access.server_name().empty())
    arguments.SetSslTargetNameOverride(request.access.server_name());
  std::shared_ptr<grpc::Channel> channel =
      grpc::CreateCustomChannel("dns:///" + request.Address(), tls, arguments);
  const auto deadline = absl::ToChronoTime(absl::Now() + kContactPatience);
  grpc_connectivity_state state = channel->GetState(/*try_to_connect=*/true);
  while (state < GRPC_CHANNEL_READY && channel->WaitForStateChange(state, deadline))
    state = channel->GetState(/*try_to_connect=*/true);
  if (state == GRPC_CHANNEL_READY) return channel;
  if (state < GRPC_CHANNEL_READY)
    return absl::UnavailableError(absl::StrCat("nothing answers at ", request.Address(),
                                               "; check its `address`, and any filter on the way"));
  // Only a call tells why. It carries no password.
  grpc::ClientContext context;
  context.set_deadline(deadline);
  gnmi::CapabilityResponse unused;
  const std::string why =
      gnmi::gNMI::NewStub(channel)->Capabilities(&context, {}, &unused).error_message();
  return absl::UnavailableError(absl::StrCat(
      "no TLS connection could be made to ", request.Address(), " (",
      Printable(why.substr(why.rfind(": ") == std::string::npos ? 0 : why.rfind(": ") + 2,
                           kLongestComplaint)),
      "); check that gNMI is on with TLS, and that `ca` and `server_name` fit its certificate"));
}

class GnmiSession {
 public:
  GnmiSession(const SwitchRequest& request, const std::shared_ptr<grpc::Channel>& channel,
              FactsBuilder& facts)
      : request_(request),
        platform_(GnmiPlatformOf(request.access.platform())),
        stub_(channel),
        decoder_(platform_, facts) {}

  // Some servers check the login only when they are asked for data.
  absl::Status LogIn() {
    deadline_ = absl::Now() + request_.patience;
    gnmi::CapabilityResponse answer;
    absl::Status asked = Call(
        [&](grpc::ClientContext& context) { return stub_.Capabilities(&context, {}, &answer); });
    if (!asked.ok() && !absl::IsNotFound(asked)) return asked;
    // The last that is offered wins. Typed values are the cheapest, and Get seldom has them.
    for (const gnmi::Encoding encoding :
         {gnmi::JSON, gnmi::JSON_IETF, platform_.subscribes ? gnmi::PROTO : gnmi::JSON_IETF}) {
      const auto& offered = answer.supported_encodings();
      if (offered.empty() || std::ranges::count(offered, encoding) > 0) encoding_ = encoding;
    }
    return Ask(platform_.queries.front());
  }

  absl::Status ReadTheRest() {
    for (size_t i = 1; i < platform_.queries.size(); ++i) {
      if (!IsWanted(platform_.queries[i].with, request_.order)) continue;
      const absl::Status asked = Ask(platform_.queries[i]);
      // The account may be kept from some paths.
      if (!absl::IsNotFound(asked) && !absl::IsPermissionDenied(asked)) RETURN_IF_ERROR(asked);
    }
    return absl::OkStatus();
  }

 private:
  // NotFound stands for all the ways in which servers say that they lack a path.
  absl::Status Call(absl::FunctionRef<grpc::Status(grpc::ClientContext&)> call) {
    grpc::ClientContext context;
    context.set_deadline(absl::ToChronoTime(deadline_));
    if (!request_.login.username.empty()) {
      context.AddMetadata("username", request_.login.username);
      context.AddMetadata("password", request_.login.password);
    }
    const std::stop_callback cancel(request_.stop, [&] { context.TryCancel(); });
    const grpc::Status status = call(context);
    const std::string words = Printable(
        request_.login.WithoutSecrets(status.error_message()).substr(0, kLongestComplaint));
    switch (status.error_code()) {
      case grpc::OK:
        return absl::OkStatus();
      case grpc::UNAUTHENTICATED:
        return request_.Refused();
      case grpc::PERMISSION_DENIED:
        return bytes_ == 0 ? request_.Refused() : absl::PermissionDeniedError(words);
      case grpc::DEADLINE_EXCEEDED:
        return request_.TooSlow();
      case grpc::RESOURCE_EXHAUSTED:
        return absl::OutOfRangeError(absl::StrCat("it sent too much, or is overloaded (", words,
                                                  "); check its `platform` and its load"));
      case grpc::UNAVAILABLE:
      case grpc::CANCELLED:
        return absl::UnavailableError(
            absl::StrCat("the connection broke (", words, "); look in its gNMI server's log"));
      default:
        return absl::NotFoundError(absl::StrCat("it does not answer as `platform: ", platform_.name,
                                                "` does (", words, "); correct that"));
    }
  }

  absl::Status Ask(const GnmiQuery& query) {
    return Call([&](grpc::ClientContext& context) {
      return platform_.subscribes ? Sample(query, context) : Get(query, context);
    });
  }

  grpc::Status Take(const GnmiQuery& query, const gnmi::Notification& notification) {
    bytes_ += 1 + notification.ByteSizeLong();
    if (bytes_ > kMostGnmiBytes) return {grpc::RESOURCE_EXHAUSTED, "over 64 MiB"};
    decoder_.Take(query, notification);
    return grpc::Status::OK;
  }

  grpc::Status Get(const GnmiQuery& query, grpc::ClientContext& context) {
    gnmi::GetRequest question;
    if (*query.target != '\0') question.mutable_prefix()->set_target(query.target);
    *question.add_path() = PathOf(query);
    question.set_encoding(encoding_);
    gnmi::GetResponse answer;
    grpc::Status status = stub_.Get(&context, question, &answer);
    for (int i = 0; status.ok() && i < answer.notification_size(); ++i)
      status = Take(query, answer.notification(i));
    return status;
  }

  // Takes the first sample of a stream, and ends it.
  grpc::Status Sample(const GnmiQuery& query, grpc::ClientContext& context) {
    gnmi::SubscribeRequest question;
    question.mutable_subscribe()->set_encoding(encoding_);
    gnmi::Subscription& subscription = *question.mutable_subscribe()->add_subscription();
    *subscription.mutable_path() = PathOf(query);
    subscription.set_mode(gnmi::Subscription::SAMPLE);
    subscription.set_sample_interval(absl::ToInt64Nanoseconds(absl::Seconds(10)));
    const auto stream = stub_.Subscribe(&context);
    stream->Write(question);
    for (gnmi::SubscribeResponse answer; stream->Read(&answer);) {
      grpc::Status taken = Take(query, answer.update());
      if (taken.ok() && !answer.sync_response()) continue;
      context.TryCancel();
      stream->Finish();
      return taken;
    }
    return stream->Finish();
  }

  const SwitchRequest& request_;
  const GnmiPlatform& platform_;
  gnmi::gNMI::Stub stub_;
  GnmiDecoder decoder_;
  absl::Time deadline_;
  gnmi::Encoding encoding_ = gnmi::JSON_IETF;
  size_t bytes_ = 0;
};

}  // namespace

absl::Status ReadByGnmi(const SwitchRequest& request, FactsBuilder& facts) {
  ASSIGN_OR_RETURN(const std::shared_ptr<grpc::Channel> channel, DialSwitch(request));
  GnmiSession session(request, channel, facts);
  RETURN_IF_ERROR(request.guard.Try(request.access.credentials(), request.name, request.stop,
                                    [&] { return session.LogIn(); }));
  if (request.order.inventory) facts.Set(SwitchFact::kSystem, "", "", request.access.platform());
  return session.ReadTheRest();
}

}  // namespace railcheck
