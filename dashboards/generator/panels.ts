// The three kinds of panel: a number, a graph and a table.

import * as cog from '@grafana/grafana-foundation-sdk/cog';
import * as common from '@grafana/grafana-foundation-sdk/common';
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import * as prometheus from '@grafana/grafana-foundation-sdk/prometheus';
import * as stat from '@grafana/grafana-foundation-sdk/stat';
import * as tables from '@grafana/grafana-foundation-sdk/table';
import * as timeseries from '@grafana/grafana-foundation-sdk/timeseries';
import * as units from '@grafana/grafana-foundation-sdk/units';

import {linkOf} from './links';

export type Panel = cog.Builder<dashboard.Panel>;

export const DATASOURCE: common.DataSourceRef = {
  type: 'prometheus',
  uid: '${datasource}'
};

export const UNITS = {
  count: 'locale',
  perSecond: units.CountsPerSecond,
  bitsPerSecond: units.BitsPerSecondSI,
  bytesPerSecond: units.BytesPerSecondSI,
  seconds: units.Seconds,
  share: units.PercentUnit,
  ratio: units.ScientificNotation,
  celsius: units.Celsius,
  dbm: units.DecibelMilliWatt,
  time: units.DateTimeFromNow,  // Of milliseconds.
};

interface Basics {
  title: string;
  about: string;
  unit: keyof typeof UNITS;
  /** What to show for some values, as a text and a colour. */
  words?: Words;
}

export type Words = Record<string, [string, string]>;

export const NEVER: Words = {
  0: ['never', 'orange']
};

const COLOURS: Record<string, string> = {
  pass: 'green',
  warn: 'orange',
  fail: 'red',
  incomplete: 'orange',
  untested: 'blue',
};

function mappings(words: Words): dashboard.ValueMapping[] {
  const options = Object.entries(words).map(([value, [text, color]]) => [value, {text, color}]);
  return [{type: dashboard.MappingType.ValueToText, options: Object.fromEntries(options)}];
}

function fixedColour(colour: string): dashboard.FieldColorBuilder {
  return new dashboard.FieldColorBuilder()
      .mode(dashboard.FieldColorModeId.Fixed)
      .fixedColor(colour);
}

function target(query: string, index = 0): prometheus.DataqueryBuilder {
  return new prometheus.DataqueryBuilder()
      .refId(String.fromCharCode('A'.charCodeAt(0) + index))
      .datasource(DATASOURCE)
      .editorMode(prometheus.QueryEditorMode.Code)
      .expr(query);
}

interface NumberSpec extends Basics {
  query: string;
  /** Its colour from 1 on, if it counts something bad. */
  alarm?: 'orange'|'red';
}

export function number(spec: NumberSpec): Panel {
  const alarms = spec.alarm ? [{value: 0, color: 'green'}, {value: 1, color: spec.alarm}] : [];
  return new stat.PanelBuilder()
      .title(spec.title)
      .description(spec.about)
      .datasource(DATASOURCE)
      .withTarget(target(spec.query).instant())
      .unit(UNITS[spec.unit])
      .mappings(spec.words ? mappings(spec.words) : [])
      .noValue('unknown')
      .thresholds(
          new dashboard.ThresholdsConfigBuilder().mode(dashboard.ThresholdsMode.Absolute).steps([
            {value: null, color: 'text'}, ...alarms
          ]))
      .graphMode(common.BigValueGraphMode.None)
      .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']))
      .height(4);
}

interface GraphSpec extends Basics {
  /** Each query under its legend. A line links to the first part that its legend names. */
  lines: Record<string, string>;
  /** Low values are the bad ones, so the legend starts with them. */
  lowIsBad?: boolean;
  logarithmic?: boolean;
}

export function graph(spec: GraphSpec): Panel {
  const lines = Object.entries(spec.lines);
  const label = /{{(\w+)}}/.exec(lines[0][0])?.[1] ?? '';
  const panel =
      new timeseries.PanelBuilder()
          .title(spec.title)
          .description(spec.about)
          .datasource(DATASOURCE)
          .targets(lines.map(
              ([legend, query], index) => target(query, index).range().legendFormat(legend)))
          .maxDataPoints(400)
          .unit(UNITS[spec.unit])
          .legend(new common.VizLegendOptionsBuilder()
                      .showLegend(true)
                      .displayMode(common.LegendDisplayMode.Table)
                      .placement(common.LegendPlacement.Right)
                      .calcs([spec.lowIsBad ? 'min' : 'max'])
                      .sortBy(spec.lowIsBad ? 'Min' : 'Max')
                      .sortDesc(!spec.lowIsBad))
          .tooltip(new common.VizTooltipOptionsBuilder()
                       .mode(common.TooltipDisplayMode.Multi)
                       .sort(common.SortOrder.Descending))
          .height(9);
  if (spec.logarithmic) {
    panel.scaleDistribution(
        new common.ScaleDistributionConfigBuilder().type(common.ScaleDistribution.Log).log(10));
  } else if (spec.unit !== 'dbm' && spec.unit !== 'celsius') {
    panel.min(0);
  }
  if (['state', 'severity', 'verdict'].includes(label)) {
    for (const [name, colour] of Object.entries(COLOURS)) {
      panel.overrideByName(name, [{id: 'color', value: fixedColour(colour).build()}]);
    }
  }
  return panel.overrideByFieldType(
      'number', [{id: 'links', value: linkOf(label, '__field.labels')}]);
}

interface TableSpec extends Basics {
  query: string;
  /** The labels to show, in order. Hosts, rails, leaves and runs become links. */
  columns: string[];
  /** The heading of the value's column. Without one, the value is left out. */
  value?: string;
  /** Sorted by the value, highest first, unless this says otherwise. */
  order?: 'lowest first'|'by first column';
}

function columnProperties(label: string): dashboard.DynamicConfigValue[] {
  if (label !== 'severity' && label !== 'verdict') {
    return [{id: 'links', value: linkOf(label, '__data.fields')}];
  }
  const words: Words = {};
  for (const [word, colour] of Object.entries(COLOURS)) words[word] = [word, colour];
  return [{id: 'mappings', value: mappings(words)}, colouredText()];
}

function colouredText(): dashboard.DynamicConfigValue {
  const value: common.TableCellOptions = {type: common.TableCellDisplayMode.ColorText};
  return {id: 'custom.cellOptions', value};
}

// A table has one query: with several, Grafana's names for the columns depend on which have data.
export function table(spec: TableSpec): Panel {
  const byValue = spec.value !== undefined && spec.order !== 'by first column';
  const query = `max by (${spec.columns.join(', ')}) (${spec.query})`;
  const order = [...spec.columns, 'Value'].map((name, index) => [name, index]);
  const panel = new tables.PanelBuilder()
                    .title(spec.title)
                    .description(spec.about)
                    .datasource(DATASOURCE)
                    .withTarget(target(query).instant().format(prometheus.PromQueryFormat.Table))
                    .withTransformation({
                      id: 'organize',
                      options: {
                        excludeByName: {Time: true, Value: spec.value === undefined},
                        indexByName: Object.fromEntries(order),
                        renameByName: {Value: spec.value ?? ''},
                      },
                    })
                    .sortBy([new common.TableSortByFieldStateBuilder()
                                 .displayName(byValue ? spec.value! : spec.columns[0])
                                 .desc(byValue && spec.order === undefined)])
                    .colorScheme(fixedColour('text'))
                    .filterable(true)
                    .minWidth(70)
                    .height(9);
  // A unit for the whole table would also format labels that look like numbers, as rails do.
  panel.overrideByFieldType('number', [
    {id: 'unit', value: UNITS[spec.unit]},
    ...(spec.words ? [{id: 'mappings', value: mappings(spec.words)}, colouredText()] : []),
  ]);
  for (const label of spec.columns) panel.overrideByName(label, columnProperties(label));
  return panel;
}

export function findings(about: string, query: string): Panel {
  return table({
    title: 'Open findings',
    about: `${about} A run links to its report; \`railcheck findings\` gives the evidence.`,
    query,
    columns: ['severity', 'part', 'kind', 'source', 'host', 'leaf', 'run'],
    unit: 'count',
  });
}
