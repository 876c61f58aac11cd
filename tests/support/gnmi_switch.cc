#include "tests/support/gnmi_switch.h"

#include <grpcpp/grpcpp.h>

#include <cstdlib>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "common/file.h"
#include "common/transport.h"
#include "gnmi/gnmi.grpc.pb.h"
#include "tests/support/gnmi_dialects.h"

namespace railcheck {

void MakeSwitchCertificate(const std::string& folder) {
  const std::string command = absl::StrCat(
      "cd '", folder,
      "' && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj "
      "/CN=switch -addext subjectAltName=IP:127.0.0.1,DNS:switch.example -keyout switch.key -out "
      "switch.pem 2>/dev/null");
  // NOLINTNEXTLINE(concurrency-mt-unsafe,cert-env33-c,bugprone-command-processor): a fixed command.
  if (std::system(command.c_str()) != 0) throw std::runtime_error("openssl failed");
}

class GnmiSwitch::Service final : public gnmi::gNMI::Service {
 public:
  Service(Setting setting, std::atomic<int>& refusals)
      : setting_(std::move(setting)), refusals_(refusals) {}

  grpc::Status Capabilities(grpc::ServerContext* context,
                            const gnmi::CapabilityRequest* /*request*/,
                            gnmi::CapabilityResponse* answer) override {
    answer->add_supported_encodings(gnmi::JSON);
    if (setting_.platform != "openconfig") answer->add_supported_encodings(gnmi::JSON_IETF);
    if (setting_.platform == "cumulus") answer->add_supported_encodings(gnmi::PROTO);
    // Some servers tell this much to anyone.
    return setting_.platform == "openconfig" ? grpc::Status::OK : Admit(*context);
  }

  grpc::Status Get(grpc::ServerContext* context, const gnmi::GetRequest* request,
                   gnmi::GetResponse* answer) override {
    if (grpc::Status admitted = Admit(*context); !admitted.ok()) return admitted;
    if (setting_.platform == "cumulus") return {grpc::UNIMPLEMENTED, "Get is not supported"};
    if (setting_.platform == "openconfig") return grpc::Status::OK;  // It has only configuration.
    auto found = AnswerAs(setting_.platform, setting_.facts(), request->prefix().target(),
                          request->path(0), request->encoding());
    if (!found)
      return {setting_.platform == "eos" ? grpc::INVALID_ARGUMENT : grpc::NOT_FOUND,
              "no such path for " + setting_.password};
    for (gnmi::Notification& notification : *found)
      *answer->add_notification() = std::move(notification);
    return grpc::Status::OK;
  }

  grpc::Status Subscribe(
      grpc::ServerContext* context,
      grpc::ServerReaderWriter<gnmi::SubscribeResponse, gnmi::SubscribeRequest>* stream) override {
    if (grpc::Status admitted = Admit(*context); !admitted.ok()) return admitted;
    gnmi::SubscribeRequest request;
    if (!stream->Read(&request) || setting_.platform == "sonic")
      return {grpc::UNIMPLEMENTED, "no samples"};
    auto found =
        AnswerAs(setting_.platform, setting_.facts(), "",
                 request.subscribe().subscription(0).path(), request.subscribe().encoding());
    if (!found) return {grpc::INVALID_ARGUMENT, "no such path"};
    gnmi::SubscribeResponse answer;
    for (gnmi::Notification& notification : *found) {
      *answer.mutable_update() = std::move(notification);
      stream->Write(answer);
    }
    if (setting_.floods)
      answer.mutable_update()->add_update()->mutable_val()->set_string_val(
          std::string(1 << 20, 'x'));
    while (setting_.floods && stream->Write(answer)) {
    }
    answer.set_sync_response(true);
    stream->Write(answer);
    stream->Read(&request);  // The stream stays open until the client ends it.
    return grpc::Status::OK;
  }

 private:
  grpc::Status Admit(const grpc::ServerContext& context) {
    const auto is = [&](const char* key, const std::string& value) {
      const auto found = context.client_metadata().find(key);
      return found != context.client_metadata().end() && found->second == value;
    };
    if (setting_.wants_certificate ||
        (is("username", "reader") && is("password", setting_.password)))
      return grpc::Status::OK;
    ++refusals_;
    return {setting_.platform == "sonic" ? grpc::PERMISSION_DENIED : grpc::UNAUTHENTICATED,
            "wrong password"};
  }

  const Setting setting_;
  std::atomic<int>& refusals_;
};

GnmiSwitch::GnmiSwitch(Setting setting) {
  StopCheckingLockOrder();
  grpc::SslServerCredentialsOptions tls(
      setting.wants_certificate ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
                                : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE);
  tls.pem_root_certs = ReadFile(setting.folder + "/switch.pem").value();
  tls.pem_key_cert_pairs.push_back(
      {ReadFile(setting.folder + "/switch.key").value(), tls.pem_root_certs});
  grpc::ServerBuilder builder;
  builder.AddListeningPort(setting.address, grpc::SslServerCredentials(tls), &port_);
  service_ = std::make_unique<Service>(std::move(setting), refusals_);
  server_ = builder.RegisterService(service_.get()).BuildAndStart();
  if (server_ == nullptr) throw std::runtime_error("a switch cannot listen");
}

GnmiSwitch::~GnmiSwitch() { server_->Shutdown(std::chrono::system_clock::now()); }

}  // namespace railcheck
