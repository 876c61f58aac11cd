#ifndef RAILCHECK_CONTROLLER_SERVER_OPERATOR_SERVICE_H_
#define RAILCHECK_CONTROLLER_SERVER_OPERATOR_SERVICE_H_

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "controller/server/event_loop.h"
#include "controller/server/status_snapshot.h"
#include "controller/store/store.h"

namespace railcheck {

// Answers the railcheck command. operator.proto says what each call does.
std::unique_ptr<grpc::Service> MakeOperatorService(const Fabric& fabric, Store& store,
                                                   EventLoop& loop, const StatusSnapshot& snapshot,
                                                   bool tls);

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_OPERATOR_SERVICE_H_
