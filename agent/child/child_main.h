#ifndef RAILCHECK_AGENT_CHILD_CHILD_MAIN_H_
#define RAILCHECK_AGENT_CHILD_CHILD_MAIN_H_

namespace railcheck::agent {

// The agent starts itself with this one argument, and a serialised HostTest on its standard input.
inline constexpr char kChildArgument[] = "--host-test-child";

[[noreturn]] void RunAsChild();

}  // namespace railcheck::agent

#endif  // RAILCHECK_AGENT_CHILD_CHILD_MAIN_H_
