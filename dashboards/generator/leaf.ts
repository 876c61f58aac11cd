import {page} from './page';
import {findings, graph, table} from './panels';
import * as q from './queries';

const railRate = (statistic: string) =>
    `8 * ${q.metric('rail_bandwidth_bytes_per_second', q.RAILS, `statistic="${statistic}"`)}`;

const rails = graph({
  title: 'Bandwidth by rail',
  about: 'The median and the slowest port, in the slower direction of writes, as last tested.',
  lines: {'rail {{rail}} median': railRate('median'), 'rail {{rail}} slowest': railRate('min')},
  unit: 'bitsPerSecond',
  lowIsBad: true,
});

const troubledLeaves = table({
  title: 'Leaves with parts that do not pass',
  about: 'Many on one leaf point to the switch.',
  query: q.highest(q.union('parts', {
    ports: `${q.chosenLeaves('leaf_ports', 'state=~"warn|fail"')} > 0`,
    uplinks: `${q.chosenLeaves('leaf_uplinks', 'state=~"warn|fail"')} > 0`,
  })),
  columns: ['leaf', 'parts', 'state'],
  value: 'count',
  unit: 'count',
});

const slowLeaves = table({
  title: 'Slowest leaves',
  about: 'By the slowest port of each, as last tested.',
  query: q.lowest(`8 * ${q.chosenLeaves('leaf_bandwidth_bytes_per_second', 'statistic="min"')}`),
  columns: ['leaf'],
  value: 'slowest port',
  order: 'lowest first',
  unit: 'bitsPerSecond',
});

const writes = q.metric('port_bandwidth_bytes_per_second', 'op="write"');
const slowPorts = table({
  title: 'Slowest ports',
  about: 'The slower direction of writes, as last tested.',
  query: q.lowest(q.chosenPorts(`8 * min by (host, rail) (${writes})`)),
  columns: [...q.PORT, 'leaf'],
  value: 'rate',
  order: 'lowest first',
  unit: 'bitsPerSecond',
});

const latePorts = table({
  title: 'Highest latencies',
  about: 'Each port\'s lowest median for writes, as last tested.',
  query: q.highest(q.chosenPorts(q.metric('port_latency_seconds', 'op="write"'))),
  columns: [...q.PORT, 'leaf'],
  value: 'latency',
  unit: 'seconds',
});

const failedUplinks = table({
  title: 'Failed uplinks',
  about: 'Uplinks that a failing finding names, by their lower ends.',
  query: `${q.chosenLeaves('uplink_failed')} == 1`,
  columns: q.UPLINK,
  unit: 'count',
});

const carried = q.chosenLeaves('uplink_bandwidth_bytes_per_second');
const slowUplinks = table({
  title: 'Slowest uplinks',
  about: 'The most that each carried in its slower direction, as last tested.',
  query: q.lowest(`8 * min by (leaf, port, upper) (${carried})`),
  columns: q.UPLINK,
  value: 'rate',
  order: 'lowest first',
  unit: 'bitsPerSecond',
});

const portLoss = graph({
  title: 'Loss, worst ports',
  about: 'Of the watch\'s paths that begin or end at a port.',
  lines: {[q.PORT_LEGEND]: q.worstPorts(q.watchLoss('port'))},
  unit: 'share',
});

const uplinkLoss = graph({
  title: 'Loss, worst uplinks',
  about: 'Of the watch\'s paths that cross an uplink, wherever on the path a packet was lost.',
  lines: {'{{leaf}}/{{port}}': q.worstUplinks(q.watchLoss('uplink', q.LEAVES))},
  unit: 'share',
});

const roundTrips = graph({
  title: 'Round trip, worst ports',
  about: 'The shortest round trip on the watch\'s paths.',
  lines: {[q.PORT_LEGEND]: q.worstPorts(q.gauge('port_watch_round_trip_seconds', 'avg'))},
  unit: 'seconds',
});

// A switch's or an uplink's finding has no rail, and a rail's has no leaf.
const chosenFindings = `${q.metric('finding_info', q.RAILS, q.LEAVES)} or ` +
    q.chosenLeaves('finding_info', 'rail=""', 'leaf!=""');

export const leaf = page({
  name: 'leaf',
  about: 'The ports and uplinks of the chosen rails and leaves.',
  choices: ['rail', 'leaf'],
  rows: [
    [findings('On the chosen rails and leaves.', chosenFindings)],
    [rails, troubledLeaves],
    [slowLeaves, slowPorts, latePorts],
    [failedUplinks, slowUplinks],
    [portLoss, uplinkLoss],
    [roundTrips],
  ],
});
