#ifndef RAILCHECK_CLI_INTERRUPTION_H_
#define RAILCHECK_CLI_INTERRUPTION_H_

namespace railcheck {

// From now on the first SIGINT, SIGTERM or SIGHUP is only noted. The second leaves at once.
void CatchInterruptions();

bool WasInterrupted();

}  // namespace railcheck

#endif  // RAILCHECK_CLI_INTERRUPTION_H_
