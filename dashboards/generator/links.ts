// The dashboards' names, and the links between them and to reports.

import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';

export const TITLES = {
  overview: 'Fabric overview',
  leaf: 'Rail and leaf',
  host: 'Host and port',
  congestion: 'Congestion',
  optics: 'Optics and errors',
  switches: 'Switches',
  sweeps: 'Sweeps',
};
export type PageName = keyof typeof TITLES;

export function uidOf(page: PageName): string {
  return `railcheck-${page}`;
}

/** The links at the top of a page, to all the others. */
export function linksFrom(page: PageName): dashboard.DashboardLink[] {
  return (Object.keys(TITLES) as PageName[]).filter(other => other !== page).map(other => {
    const link = new dashboard.DashboardLinkBuilder(TITLES[other])
                     .url(`/d/${uidOf(other)}`)
                     .icon('dashboard')
                     .includeVars(true)
                     .keepTime(true)
                     .build();
    delete link.placement;  // The SDK's default hides the link in a menu.
    return link;
  });
}

export interface DataLink {
  title: string;
  url: string;
  targetBlank?: boolean;
}

const CARRIED =
    '${datasource:queryparam}&${job:queryparam}&${instance:queryparam}&${__url_time_range}';

/** Where a label's value leads, if anywhere. `scope` holds the labels of a row, or of a line. */
export function linkOf(label: string, scope: '__data.fields'|'__field.labels'): DataLink[] {
  const value = `\${${scope}.${label}}`;
  const to = (page: PageName) => [{
    title: `Show ${label} ${value}`,
    url: `/d/${uidOf(page)}?var-${label}=${value}&${CARRIED}`,
  }];
  switch (label) {
    case 'host':
      return to('host');
    case 'leaf':
    case 'rail':
      return to('leaf');
    case 'run':
      return [{title: 'Open the report', url: `\${reports:raw}/runs/${value}`, targetBlank: true}];
    default:
      return [];
  }
}
