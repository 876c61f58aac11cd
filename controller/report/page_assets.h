#ifndef RAILCHECK_CONTROLLER_REPORT_PAGE_ASSETS_H_
#define RAILCHECK_CONTROLLER_REPORT_PAGE_ASSETS_H_

namespace railcheck {

// The files of controller/report/page, which the build embeds.
extern const char kPageHtml[];
extern const char kCommonCss[];  // The controller's own pages have it too.
extern const char kReportCss[];
extern const char kPageScript[];

}  // namespace railcheck

#endif  // RAILCHECK_CONTROLLER_REPORT_PAGE_ASSETS_H_
