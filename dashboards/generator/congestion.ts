import {page} from './page';
import {graph, table} from './panels';
import * as q from './queries';

function chosenRate(name: string): string {
  return q.chosenPorts(q.rate(q.metric(name)));
}

function worst(title: string, about: string, name: string) {
  const lines = {[q.PORT_LEGEND]: q.worstPorts(q.counter(name))};
  return graph({title: `${title}, worst ports`, about, lines, unit: 'perSecond'});
}

function byLeaf(title: string, about: string, name: string) {
  const rises = q.chosenPorts(q.rise(q.metric(name)));
  return table({
    title,
    about: `${about} The worst leaves, over the time range.`,
    query: q.highest(`round(sum by (leaf) (${rises})) > 0`),
    columns: ['leaf'],
    value: 'count',
    unit: 'count',
  });
}

const traffic = graph({
  title: 'Traffic by rail',
  about: 'What the NICs sent, for jobs and for tests.',
  lines: {'rail {{rail}}': `8 * sum by (rail) (${chosenRate('port_sent_bytes_total')})`},
  unit: 'bitsPerSecond',
});

const signals = graph({
  title: 'Congestion signals',
  about: 'Marks and CNPs are normal under load. Pauses without marks mean that ECN acts too late.',
  lines: {
    'pauses sent': `sum(${chosenRate('port_pause_sent_total')})`,
    'pauses received': `sum(${chosenRate('port_pause_received_total')})`,
    'ECN marks': `sum(${chosenRate('port_ecn_marked_total')})`,
    'CNPs sent': `sum(${chosenRate('port_cnp_sent_total')})`,
    'CNPs handled': `sum(${chosenRate('port_cnp_handled_total')})`,
  },
  unit: 'perSecond',
});

const storms = table({
  title: 'Pause storms',
  about: 'How often the NIC\'s watchdog ended a storm in the time range.',
  query: q.highest(`round(${q.chosenPorts(q.rise(q.metric('port_pause_storms_total')))}) > 0`),
  columns: [...q.PORT, 'leaf'],
  value: 'storms',
  unit: 'count',
});

export const congestion = page({
  name: 'congestion',
  about: 'PFC, ECN and CNP, as the NICs count them.',
  choices: ['rail', 'leaf'],
  rows: [
    [traffic, signals],
    [
      storms,
      byLeaf('Pauses by leaf', 'Sent to it by its hosts.', 'port_pause_sent_total'),
      byLeaf('ECN marks by leaf', 'Received by its hosts.', 'port_ecn_marked_total'),
    ],
    [
      worst('Pauses sent', 'The host cannot keep up with its link.', 'port_pause_sent_total'),
      worst('Pauses received', 'The leaf holds the port back.', 'port_pause_received_total'),
    ],
    [
      worst('ECN marks', 'Packets met a queue on their way to the port.', 'port_ecn_marked_total'),
      worst('CNPs handled', 'The port was told to slow down.', 'port_cnp_handled_total'),
    ],
    [
      worst('Sequence NAKs', 'Packets were lost or out of order.', 'port_sequence_naks_total'),
      worst('Timeouts', 'No acknowledgement came in time.', 'port_timeouts_total'),
    ],
  ],
});
