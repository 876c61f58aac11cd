#include "agent/frontend/handshake.h"

#include <deque>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/verbs/problem.h"
#include "common/status_macros.h"

namespace railcheck::agent {
namespace {

constexpr char kWelcome[] = "!";
// Beyond the peers that are wanted, this many may be silent at once. Then the oldest goes.
constexpr size_t kMostStrangers = 32;
constexpr char kCheckThePath[] =
    "; check the frontend's routes, and that firewalls let TCP reach ephemeral ports";

// The sockets are new, so each has room for the whole greeting.
absl::Status Greet(const std::vector<Socket>& sockets, const SocketAddress& target,
                   const std::string& greeting, const Schedule& schedule) {
  for (const Socket& socket : sockets) RETURN_IF_ERROR(socket.BeginConnect(target));
  for (const Socket& socket : sockets) {
    if (!schedule.Wait(socket.fd(), POLLOUT, schedule.connect_by())) {
      return absl::DeadlineExceededError("no answer");
    }
    RETURN_IF_ERROR(socket.Send(greeting).status());
  }
  for (const Socket& socket : sockets) {
    char welcome = 0;
    if (!schedule.Wait(socket.fd(), POLLIN, schedule.connect_by()) ||
        !socket.Receive({&welcome, 1}).ok() || welcome != kWelcome[0]) {
      return absl::PermissionDeniedError("the port is open, but no agent there took the probe");
    }
  }
  return absl::OkStatus();
}

// Takes as long wherever they differ.
bool SameSecret(const std::string& a, const std::string& b) {
  int difference = 0;
  for (size_t i = 0; i < a.size(); ++i) difference |= a[i] ^ b[i];
  return difference == 0;
}

// The peers of a listener, none of which can make another wait.
class Lobby {
 public:
  Lobby(const std::string& greeting, size_t wanted) : greeting_(greeting), wanted_(wanted) {}

  bool full() const { return admitted_.size() == wanted_; }
  std::vector<Socket>& admitted() { return admitted_; }
  int refused() const { return refused_; }

  std::vector<pollfd> Watched(const Socket& listener) const {
    std::vector<pollfd> watched;
    watched.reserve(callers_.size() + 1);
    watched.push_back({.fd = listener.fd(), .events = POLLIN});
    for (const Caller& caller : callers_) {
      watched.push_back({.fd = caller.socket.fd(), .events = POLLIN});
    }
    return watched;
  }

  void Add(Socket socket) {
    if (callers_.size() == wanted_ + kMostStrangers) callers_.pop_front();
    callers_.push_back({std::move(socket), std::string(greeting_.size(), '\0')});
  }

  void HearAll() {
    for (Caller& caller : std::exchange(callers_, {})) {
      if (!full()) Hear(std::move(caller));
    }
  }

 private:
  struct Caller {
    Socket socket;
    std::string said;
    size_t heard = 0;
  };

  void Hear(Caller caller) {
    const absl::StatusOr<size_t> count =
        caller.socket.Receive(absl::MakeSpan(caller.said).subspan(caller.heard));
    if (!count.ok()) return;
    caller.heard += *count;
    if (caller.heard < greeting_.size()) {
      callers_.push_back(std::move(caller));
    } else if (SameSecret(caller.said, greeting_)) {
      admitted_.push_back(std::move(caller.socket));
    } else {
      ++refused_;
    }
  }

  const std::string& greeting_;
  const size_t wanted_;
  std::deque<Caller> callers_;
  std::vector<Socket> admitted_;
  int refused_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<Socket>> Dial(const std::string& netdev, const SocketAddress& own,
                                         const SocketAddress& target, const std::string& greeting,
                                         size_t count, const Schedule& schedule) {
  std::vector<Socket> sockets;
  sockets.reserve(count);
  while (sockets.size() < count) {
    ASSIGN_OR_RETURN(Socket socket, Socket::Bind(netdev, own));
    sockets.push_back(std::move(socket));
  }
  const absl::Status greeted = Greet(sockets, target, greeting, schedule);
  if (greeted.ok()) return sockets;
  return Failure(v1::OUTCOME_STALLED,
                 absl::StrCat("cannot connect from ", netdev, " to ", target.Text(), ": ",
                              greeted.message(), kCheckThePath));
}

absl::StatusOr<std::vector<Socket>> Admit(const Socket& listener, const SocketAddress& own,
                                          const std::string& greeting, size_t count,
                                          const Schedule& schedule) {
  Lobby lobby(greeting, count);
  while (!lobby.full()) {
    if (!schedule.Wait(lobby.Watched(listener), schedule.connect_by())) {
      std::string detail = absl::StrFormat("%d of %d TCP connections reached %s",
                                           lobby.admitted().size(), count, own.Text());
      if (lobby.refused() > 0) {
        absl::StrAppend(&detail, ", and ", lobby.refused(), " with a wrong token");
      }
      return Failure(v1::OUTCOME_STALLED, detail + kCheckThePath);
    }
    ASSIGN_OR_RETURN(std::optional<Socket> peer, listener.Accept());
    if (peer) lobby.Add(*std::move(peer));
    lobby.HearAll();
  }
  // If a peer has gone meanwhile, the probe finds that out.
  for (const Socket& socket : lobby.admitted()) socket.Send(kWelcome).IgnoreError();
  return std::move(lobby.admitted());
}

}  // namespace railcheck::agent
