#ifndef RAILCHECK_CONTROLLER_SERVER_PAGES_LIVE_ASSETS_H_
#define RAILCHECK_CONTROLLER_SERVER_PAGES_LIVE_ASSETS_H_

namespace railcheck {

// The files beside this one, which the build embeds.
extern const char kPagesCss[];
extern const char kLiveScript[];

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_SERVER_PAGES_LIVE_ASSETS_H_
