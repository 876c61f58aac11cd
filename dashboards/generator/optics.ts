import {page} from './page';
import {graph, table} from './panels';
import * as q from './queries';

const COLUMNS = [...q.PORT, 'leaf'];

function rises(title: string, about: string, name: string) {
  return table({
    title,
    about: `${about} The worst ports, over the time range.`,
    query: q.highest(`round(${q.chosenPorts(q.rise(q.metric(name)))}) > 0`),
    columns: COLUMNS,
    value: 'count',
    unit: 'count',
  });
}

function light(title: string, name: string) {
  const figure = q.mapFigure(q.gauge(name, 'avg'), watts => q.dbm(`${watts} > 0`));
  return graph({
    title,
    about: 'The weakest lane that has light. Dark modules are among the ports that are down.',
    lines: {[q.PORT_LEGEND]: q.worstPorts(figure, 'bottomk')},
    unit: 'dbm',
    lowIsBad: true,
  });
}

const down = table({
  title: 'Ports down',
  about: 'Of the hosts whose agents are connected.',
  query: q.chosenPorts(`${q.metric('port_up')} == 0`),
  columns: COLUMNS,
  unit: 'count',
});

const uncorrected = table({
  title: 'Errors after FEC',
  about: 'The mean effective bit error ratio over the time range. A sound link has none.',
  query:
      q.highest(q.chosenPorts(`${q.gauge('port_effective_bit_error_ratio', 'avg').overall} > 0`)),
  columns: COLUMNS,
  value: 'ratio',
  unit: 'ratio',
});

const raw = graph({
  title: 'Raw bit error ratio, worst ports',
  about: 'Before FEC. By default a run fails a port above 1e-5.',
  lines: {[q.PORT_LEGEND]: q.worstPorts(q.gauge('port_raw_bit_error_ratio', 'avg'))},
  unit: 'ratio',
  logarithmic: true,
});

const temperature = graph({
  title: 'Hottest optics',
  about: 'Each port\'s hottest module.',
  lines: {[q.PORT_LEGEND]: q.worstPorts(q.gauge('port_optic_temperature_celsius', 'max'))},
  unit: 'celsius',
});

const discards = graph({
  title: 'Discards, worst ports',
  about: 'Packets that the NIC dropped. A lossless fabric has none.',
  lines: {[q.PORT_LEGEND]: q.worstPorts(q.counter('port_discards_total'))},
  unit: 'perSecond',
});

export const optics = page({
  name: 'optics',
  about: 'Cables and modules that are failing, or soon will.',
  choices: ['rail', 'leaf'],
  rows: [
    [down, rises('Link flaps', 'Losses of carrier.', 'port_link_downs_total')],
    [rises('CRC errors', 'Damaged packets.', 'port_crc_errors_total'), uncorrected],
    [raw, temperature],
    [
      light('Weakest received light', 'port_optic_receive_watts'),
      light('Weakest sent light', 'port_optic_transmit_watts'),
    ],
    [discards],
  ],
});
