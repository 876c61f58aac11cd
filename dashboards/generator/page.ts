// What every dashboard has: its variables, its links and its grid.

import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';

import {linksFrom, PageName, TITLES, uidOf} from './links';
import {DATASOURCE, Panel} from './panels';
import {CONTROLLER, metric, RAILS} from './queries';

const GRID_WIDTH = 24;

function variable(name: string, label: string, query: string): dashboard.QueryVariableBuilder {
  return new dashboard.QueryVariableBuilder(name)
      .label(label)
      .datasource(DATASOURCE)
      .query(query)
      .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
      .sort(dashboard.VariableSort.NaturalAsc);
}

function oneOf(name: string, label: string, selector: string): dashboard.QueryVariableBuilder {
  return variable(name, label, `label_values(${selector}, ${name})`);
}

function someOf(name: string, label: string, selector: string): dashboard.QueryVariableBuilder {
  // ".*" also matches a port whose leaf is unknown.
  return oneOf(name, label, selector).multi(true).includeAll(true).allValue('.*').current({
    text: 'All',
    value: '$__all',
  });
}

// The controller's address for a browser: the target's label `report_url`, or else its instance.
function reports(): dashboard.QueryVariableBuilder {
  const given = `up{${CONTROLLER}, report_url!=""}`;
  const guessed = `label_replace(up{${CONTROLLER}}, "report_url", "http://$1", "instance", "(.*)")`;
  return variable('reports', 'Reports', `query_result(${given} or on () ${guessed})`)
      .regex('/report_url="([^"]+)"/')
      .hide(dashboard.VariableHide.HideVariable);
}

const CHOICES = {
  host: oneOf('host', 'Host', metric('agent_connected')),
  rail: someOf('rail', 'Rail', metric('port_info')),
  leaf: someOf('leaf', 'Leaf', metric('port_info', RAILS)),
};

interface PageSpec {
  name: PageName;
  about: string;
  choices: (keyof typeof CHOICES)[];
  from?: string;
  /** The panels of a row share its width evenly. */
  rows: Panel[][];
}

export function page(spec: PageSpec): dashboard.Dashboard {
  const builder = new dashboard.DashboardBuilder(`railcheck: ${TITLES[spec.name]}`)
                      .id(null)
                      .uid(uidOf(spec.name))
                      .description(spec.about)
                      .tags(['railcheck'])
                      .readonly()
                      .tooltip(dashboard.DashboardCursorSync.Crosshair)
                      .time({from: spec.from ?? 'now-3h', to: 'now'})
                      .refresh('1m')
                      .links(linksFrom(spec.name).map(link => ({build: () => link})))
                      .variables([
                        new dashboard.DatasourceVariableBuilder('datasource')
                            .label('Data source')
                            .type('prometheus'),
                        oneOf('job', 'Job', 'railcheck_build_info'),
                        oneOf('instance', 'Instance', 'railcheck_build_info{job="$job"}'),
                        reports(),
                        ...spec.choices.map(choice => CHOICES[choice]),
                      ]);
  let id = 0;
  for (const row of spec.rows) {
    if (GRID_WIDTH % row.length !== 0) throw new Error(`${spec.name}: a row of ${row.length}`);
    for (const panel of row) {
      const built = panel.build();
      built.id = ++id;
      built.gridPos!.w = GRID_WIDTH / row.length;
      builder.withPanel({build: () => built});
    }
  }
  return builder.build();
}
