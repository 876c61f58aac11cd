#ifndef RAILCHECK_CLI_LAUNCH_SCRIPTS_H_
#define RAILCHECK_CLI_LAUNCH_SCRIPTS_H_

namespace railcheck {

// The text of enter.sh and host.sh, which the build embeds.
extern const char kEnterScript[];
extern const char kHostScript[];

// For `bash -c`: runs the script that its input begins with. Any login shell passes it on unchanged
// between single quotes.
inline constexpr char kBootstrap[] = R"(IFS= read -r -d "" -t 600 script && eval "$script")";

}  // namespace railcheck

#endif  // RAILCHECK_CLI_LAUNCH_SCRIPTS_H_
