// Every call of the operator service, with odd and empty arguments.

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <cmath>
#include <limits>
#include <random>

#include "absl/strings/str_cat.h"
#include "controller/server/controller.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "railcheck/v1/operator.grpc.pb.h"
#include "tests/support/made_fabric.h"
#include "tests/support/reports.h"

namespace railcheck {

namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::MethodDescriptor;

// Fills requests with what people mistype, and with what no command would send.
class OddRequests {
 public:
  explicit OddRequests(uint64_t seed) : random_(seed) {}

  std::string For(const MethodDescriptor& method) {
    const std::unique_ptr<Message> request(google::protobuf::MessageFactory::generated_factory()
                                               ->GetPrototype(method.input_type())
                                               ->New());
    Fill(*request);
    return request->SerializeAsString();
  }

 private:
  template <typename T>
  T OneOf(const std::vector<T>& values) {
    return values[random_() % values.size()];
  }

  std::string Text() {
    std::string text;
    for (int pieces = OneOf<int>({0, 1, 1, 1, 2, 2, 3, 5}); pieces > 0; --pieces) {
      text += OneOf<std::string>({"gpu001",
                                  "gpu002/1",
                                  "gpu[001-002]",
                                  "leaf001",
                                  "swp3",
                                  "port:",
                                  "uplink:",
                                  "host:",
                                  "switch:",
                                  "rail:",
                                  "latest",
                                  "baseline",
                                  "quick",
                                  "soak",
                                  "2027-01-31",
                                  "/",
                                  ".",
                                  ":",
                                  ",",
                                  "-",
                                  "[",
                                  "]",
                                  "0",
                                  "1",
                                  "-1",
                                  "99999999999999999999",
                                  " ",
                                  "\n",
                                  "%s",
                                  "'",
                                  "\u00e9",
                                  std::string(1, '\0'),
                                  std::string(5000, 'x')});
    }
    return text;
  }

  void Fill(Message& message) {
    const google::protobuf::Reflection& fields = *message.GetReflection();
    const int count = message.GetDescriptor()->field_count();
    for (int i = 0; i < count; ++i) {
      const FieldDescriptor* field = message.GetDescriptor()->field(i);
      // A request with every field odd would be refused for the first.
      if (random_() % count > 2) continue;
      switch (field->cpp_type()) {
        case FieldDescriptor::CPPTYPE_STRING:
          fields.SetString(&message, field,
                           field->name() == "profile" && random_() % 2 == 0 ? "quick" : Text());
          break;
        case FieldDescriptor::CPPTYPE_DOUBLE:
          fields.SetDouble(&message, field,
                           OneOf<double>({0, -1, 1e-300, 2, 1e300, HUGE_VAL, std::nan("")}));
          break;
        case FieldDescriptor::CPPTYPE_UINT32:
          fields.SetUInt32(&message, field, OneOf<uint32_t>({0, 1, 1U << 31, UINT32_MAX}));
          break;
        case FieldDescriptor::CPPTYPE_BOOL:
          fields.SetBool(&message, field, random_() % 2 == 0);
          break;
        case FieldDescriptor::CPPTYPE_ENUM:
          fields.SetEnumValue(&message, field, OneOf<int>({-1, 0, 1, 2, 99}));
          break;
        case FieldDescriptor::CPPTYPE_MESSAGE:
          Fill(field->is_repeated() ? *fields.AddMessage(&message, field)
                                    : *fields.MutableMessage(&message, field));
          break;
        default:
          FAIL() << "no odd values for " << field->full_name();
      }
    }
  }

  std::mt19937_64 random_;
};

// A stream may be waiting for agents, and is cancelled after its first message.
grpc::Status Call(const std::shared_ptr<grpc::Channel>& channel, const MethodDescriptor& method,
                  const std::string& request) {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(60));
  grpc::CompletionQueue queue;
  const auto await = [&] {
    void* tag = nullptr;
    bool ok = false;
    return queue.Next(&tag, &ok) && ok;
  };
  const auto call = grpc::GenericStub(channel).PrepareCall(
      &context, absl::StrCat("/", method.service()->full_name(), "/", method.name()), &queue);
  call->StartCall(&queue);
  await();
  const grpc::Slice bytes(request);
  call->WriteLast(grpc::ByteBuffer(&bytes, 1), {}, &queue);
  await();
  grpc::ByteBuffer answer;
  call->Read(&answer, &queue);
  if (await() && method.server_streaming()) context.TryCancel();
  grpc::Status status;
  call->Finish(&status, &queue);
  await();
  return status;
}

TEST(OperatorCalls, AnswerOrRefuseAnyArgumentsAndLeaveTheControllerRunning) {
  constexpr int kCallsOfEach = 150;
  const TempFolder folder;
  const v1::FabricSpec spec =
      MadeFabric({.hosts = 4, .rails = 2, .hosts_per_leaf = 2, .spines = 2});
  {
    sim::Scenario scenario =
        ScenarioOf(spec, R"({part: "port:gpu002/1", fault: slow, factor: 0.5})");
    scenario.store = *Store::Open(folder.path());
    ASSERT_TRUE(scenario.store->SetBaseline(sim::Simulate(scenario)->run).ok());
  }
  const std::unique_ptr<Controller> controller =
      Controller::Start(
          spec, {.state_dir = folder.path(), .listen = "127.0.0.1:0", .http = "127.0.0.1:0"})
          .value();
  const auto channel = grpc::CreateChannel(absl::StrCat("127.0.0.1:", controller->port()),
                                           grpc::InsecureChannelCredentials());
  const google::protobuf::ServiceDescriptor& service =
      *v1::RunRequest::descriptor()->file()->service(0);

  v1::HistoryRequest bare_host;
  bare_host.set_part("gpu002");
  EXPECT_TRUE(
      Call(channel, *service.FindMethodByName("GetHistory"), bare_host.SerializeAsString()).ok());

  // `--gtest_shuffle --gtest_random_seed=N` tries other requests.
  OddRequests requests(GTEST_FLAG_GET(random_seed));
  // StartRun is the first. Its runs wait for agents, and would keep Discover from being tried.
  for (int index = service.method_count() - 1; index >= 0; --index) {
    const MethodDescriptor& method = *service.method(index);
    for (int i = 0; i < (method.input_type()->field_count() == 0 ? 1 : kCallsOfEach); ++i) {
      const std::string request = i == 0 ? "" : requests.For(method);
      const grpc::Status status = Call(channel, method, request);
      if (status.ok() || status.error_code() == grpc::CANCELLED) continue;
      SCOPED_TRACE(std::string{method.name()} + " " +
                   testing::PrintToString(request.substr(0, 200)) + ": " +
                   status.error_message().substr(0, 200));
      ASSERT_THAT(status.error_code(), testing::AnyOf(grpc::INVALID_ARGUMENT, grpc::NOT_FOUND,
                                                      grpc::FAILED_PRECONDITION, grpc::ABORTED));
      EXPECT_FALSE(status.error_message().empty());
    }
  }
  EXPECT_TRUE(Call(channel, *service.FindMethodByName("GetStatus"), "").ok());
}

}  // namespace

}  // namespace railcheck
