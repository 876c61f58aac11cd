import {hostTests} from './host_tests';
import {page} from './page';
import {findings, graph, number, table, Words} from './panels';
import {CONTROLLER, highest, metric, PORT, rate, union, UPLINK, watchLoss} from './queries';
import {lastRuns} from './sweeps';

const UP: Words = {
  0: ['down', 'red'],
  1: ['up', 'green']
};
const WATCH: Words = {
  0: ['watching', 'green'],
  1: ['paused', 'blue']
};

const numbers = [
  number({
    title: 'Controller',
    about: 'Whether Prometheus can scrape it. While it cannot, nothing else here is current.',
    query: `up{${CONTROLLER}}`,
    unit: 'count',
    words: UP,
  }),
  number({
    title: 'Watch',
    about: 'The watch pauses during a run. It is unknown if it is off.',
    query: metric('watch_paused'),
    unit: 'count',
    words: WATCH,
  }),
  number({
    title: 'Failing findings',
    about: 'Open findings that fail, from runs and from the watch.',
    query: `sum(${metric('findings', 'severity="fail"')})`,
    unit: 'count',
    alarm: 'red',
  }),
  number({
    title: 'Warnings',
    about: 'Open findings that warn, such as regressions from the baseline.',
    query: `sum(${metric('findings', 'severity="warn"')})`,
    unit: 'count',
    alarm: 'orange',
  }),
  number({
    title: 'Ports down',
    about: 'Of the hosts whose agents are connected.',
    query: `sum(1 - ${metric('port_up')})`,
    unit: 'count',
    alarm: 'red',
  }),
  number({
    title: 'Failed uplinks',
    about: 'Uplinks that a failing finding names.',
    query: `sum(${metric('uplink_failed')})`,
    unit: 'count',
    alarm: 'red',
  }),
  number({
    title: 'Lost agents',
    about: 'Hosts whose agents are not connected, and that are not held.',
    query: `sum((1 - ${metric('agent_connected')}) * (1 - ${metric('host_held')}))`,
    unit: 'count',
    alarm: 'orange',
  }),
  number({
    title: 'Blocked drains',
    about: 'Hosts that should be drained or resumed and are not, for the cap or a failing command.',
    query: metric('drains_blocked'),
    unit: 'count',
    alarm: 'red',
  }),
];

const portsByState = graph({
  title: 'Ports by state',
  about: 'Ports that do not pass, by their last tests and the open findings.',
  lines: {'{{state}}': `sum by (state) (${metric('rail_ports', 'state!="pass"')})`},
  unit: 'count',
});

const lost = `sum by (rail) (${rate(metric('port_watch_lost_packets_total'))})`;
const sent = `sum by (rail) (${rate(metric('port_watch_packets_total'))})`;
const lossByRail = graph({
  title: 'Loss by rail',
  about: 'The share of the watch\'s packets that was lost. A healthy fabric loses none.',
  lines: {'rail {{rail}}': `${lost} / (${sent} > 0)`},
  unit: 'share',
});

const lossyPorts = table({
  title: 'Ports with loss',
  about: 'The worst in the time range. A path counts for both ends, so look at the top.',
  query: highest(`${watchLoss('port').overall} > 0`),
  columns: PORT,
  value: 'lost',
  unit: 'share',
});

const lossyUplinks = table({
  title: 'Uplinks with loss',
  about: 'The worst in the time range. A path counts for all its links; a finding names the cause.',
  query: highest(`${watchLoss('uplink').overall} > 0`),
  columns: UPLINK,
  value: 'lost',
  unit: 'share',
});

const hostsOut = table({
  title: 'Hosts out of service',
  about: 'Hosts that are held by hand, drained by railcheck, or without an agent.',
  query: union('why', {
    'held': `${metric('host_held')} == 1`,
    'drained': `${metric('host_drained')} == 1`,
    'no agent': `${metric('agent_connected')} == 0`,
  }),
  columns: ['host', 'why'],
  unit: 'count',
});

export const overview = page({
  name: 'overview',
  about: 'Is it the network, and where?',
  choices: [],
  rows: [
    numbers,
    [findings('At most 2,000, the failing ones first.', metric('finding_info'))],
    [portsByState, lossByRail],
    [lossyPorts, lossyUplinks],
    [hostsOut, lastRuns()],
    hostTests,
  ],
});
