import {page} from './page';
import {findings, graph, NEVER, number, table, Words} from './panels';
import {dbm, metric, RAILS, rate} from './queries';

const HOST = 'host="$host"';

const HEALTH: Words = {
  0: ['OK', 'green'],
  1: ['warning', 'orange'],
  2: ['critical', 'red'],
  3: ['unknown', 'blue'],
};
const CONNECTED: Words = {
  0: ['lost', 'red'],
  1: ['connected', 'green']
};
const YES: Words = {
  0: ['no', 'text'],
  1: ['yes', 'orange']
};

function port(name: string, ...matchers: string[]): string {
  return metric(`port_${name}`, HOST, RAILS, ...matchers);
}

function state(title: string, about: string, name: string, words: Words) {
  return number({title, about, query: metric(name, HOST), unit: 'count', words});
}

/** A line for each port and counter. */
function counters(title: string, about: string, names: Record<string, string>) {
  const lines =
      Object.entries(names).map(([legend, name]) => [`rail {{rail}} ${legend}`, rate(port(name))]);
  return graph({title, about, lines: Object.fromEntries(lines), unit: 'perSecond'});
}

const numbers = [
  state('Health', 'What `railcheck health` answers.', 'host_health', HEALTH),
  state('Agent', 'Without it, nothing here is current.', 'agent_connected', CONNECTED),
  state('Held', 'Whether `railcheck hold` keeps the host out.', 'host_held', YES),
  state('Drained', 'Whether railcheck has drained the host.', 'host_drained', YES),
];

const tested = `1000 * ${port('last_tested_timestamp_seconds')}`;
const ports = table({
  title: 'Ports',
  about: 'Each port\'s device, leaf and verdict in its last test.',
  query: `${tested} * on (rail) group_left (device, leaf) ${port('info')}` +
      ` * on (rail) group_left (verdict) (${port('verdict')} == 1)`,
  columns: ['rail', 'device', 'leaf', 'verdict'],
  value: 'last tested',
  order: 'by first column',
  unit: 'time',
  words: NEVER,
});

const links = graph({
  title: 'Link up',
  about: '1 while the port is up. A short drop shows only among the errors.',
  lines: {'rail {{rail}}': port('up')},
  unit: 'count',
  lowIsBad: true,
});

const bandwidth = graph({
  title: 'Tested bandwidth',
  about: 'The best payload rate of writes. It changes only when a run tests the port.',
  lines: {'rail {{rail}} {{direction}}': `8 * ${port('bandwidth_bytes_per_second', 'op="write"')}`},
  unit: 'bitsPerSecond',
  lowIsBad: true,
});

const latency = graph({
  title: 'Tested latency',
  about: 'The lowest median. It changes only when a run tests the port.',
  lines: {'rail {{rail}} {{op}}': port('latency_seconds')},
  unit: 'seconds',
});

const lost = rate(port('watch_lost_packets_total'));
const loss = graph({
  title: 'Loss',
  about: 'Of the watch\'s paths that begin or end at the port.',
  lines: {'rail {{rail}}': `${lost} / (${rate(port('watch_packets_total'))} > 0)`},
  unit: 'share',
});

const roundTrip = graph({
  title: 'Round trip',
  about: 'The shortest round trip on the watch\'s paths.',
  lines: {'rail {{rail}}': port('watch_round_trip_seconds')},
  unit: 'seconds',
});

const traffic = graph({
  title: 'Traffic',
  about: 'All that the NIC counts, of jobs and of tests.',
  lines: {
    'rail {{rail}} sent': `8 * ${rate(port('sent_bytes_total'))}`,
    'rail {{rail}} received': `8 * ${rate(port('received_bytes_total'))}`,
  },
  unit: 'bitsPerSecond',
});

const pauses = counters('Pauses', 'PFC and global pause frames.', {
  sent: 'pause_sent_total',
  received: 'pause_received_total',
});

const marks = counters('ECN and CNP', 'Marks show congestion towards the port, and CNPs from it.', {
  'marked': 'ecn_marked_total',
  'CNPs handled': 'cnp_handled_total',
});

const retransmissions = counters('Retransmissions', 'Of jobs too, for a loss anywhere on a path.', {
  'sequence NAKs': 'sequence_naks_total',
  'timeouts': 'timeouts_total',
});

const errors = counters('Errors', 'None of these should rise.', {
  'link downs': 'link_downs_total',
  'CRC errors': 'crc_errors_total',
  'discards': 'discards_total',
  'pause storms': 'pause_storms_total',
});

const bitErrors = graph({
  title: 'Bit error ratio',
  about: 'Before and after FEC. A ratio of 0 is not drawn.',
  lines: {
    'rail {{rail}} raw': port('raw_bit_error_ratio'),
    'rail {{rail}} effective': port('effective_bit_error_ratio'),
  },
  unit: 'ratio',
  logarithmic: true,
});

const light = graph({
  title: 'Light',
  about: 'The weakest lane that has light. A dark module is drawn at -40 dBm.',
  lines: {
    'rail {{rail}} received': dbm(`clamp_min(${port('optic_receive_watts')}, 1e-7)`),
    'rail {{rail}} sent': dbm(`clamp_min(${port('optic_transmit_watts')}, 1e-7)`),
  },
  unit: 'dbm',
  lowIsBad: true,
});

const temperature = graph({
  title: 'Optic temperature',
  about: 'Of the port\'s hottest module.',
  lines: {'rail {{rail}}': port('optic_temperature_celsius')},
  unit: 'celsius',
});

export const host = page({
  name: 'host',
  about: 'All that is known of one host\'s ports.',
  choices: ['host', 'rail'],
  rows: [
    numbers,
    [findings('Of the host and its ports.', metric('finding_info', HOST))],
    [ports, links],
    [bandwidth, latency],
    [loss, roundTrip],
    [traffic, retransmissions],
    [pauses, marks],
    [errors, bitErrors],
    [light, temperature],
  ],
});
