import {page} from './page';
import {graph, number, table} from './panels';
import * as q from './queries';

const UPLINK_LEGEND = '{{leaf}}/{{port}}';

function busiest(title: string, about: string, name: string) {
  return graph({
    title,
    about,
    lines: {'{{switch}}': q.worstSwitches(q.counter(name))},
    unit: 'perSecond',
  });
}

const unreadable = number({
  title: 'Switches unreadable',
  about: 'Of those that `switch_access` matches. The controller\'s log says why.',
  query: `count(${q.metric('switch_readable')}) - sum(${q.metric('switch_readable')})`,
  unit: 'count',
  alarm: 'orange',
});

const versions = table({
  title: 'Software',
  about: 'How many switches run each version.',
  query: q.highest(`count by (version) (${q.metric('switch_info')})`),
  columns: ['version'],
  value: 'switches',
  unit: 'count',
});

const down = table({
  title: 'Uplinks down',
  about: 'As the switches tell it.',
  query: q.highest(`${q.chosenLeaves('uplink_up')} == 0`),
  columns: q.UPLINK,
  unit: 'count',
});

const errors = graph({
  title: 'FCS errors, worst uplinks',
  about: 'At both ends. Switches that cut through pass damaged frames on, so mend the worst first.',
  lines: {[UPLINK_LEGEND]: q.worstUplinks(q.counter('uplink_fcs_errors_total', q.LEAVES))},
  unit: 'perSecond',
});

const uplinkPauses = graph({
  title: 'Pauses, worst uplinks',
  about: 'PFC frames that either end sent.',
  lines: {[UPLINK_LEGEND]: q.worstUplinks(q.counter('uplink_pause_sent_total', q.LEAVES))},
  unit: 'perSecond',
});

const light = table({
  title: 'Weakest light on uplinks',
  about: 'The weakest lane that has light, at either end.',
  query: q.lowest(q.dbm(`${q.chosenLeaves('uplink_optic_receive_watts')} > 0`)),
  columns: q.UPLINK,
  value: 'received',
  order: 'lowest first',
  unit: 'dbm',
});

const temperature = graph({
  title: 'Hottest optics',
  about: 'Each switch\'s hottest module.',
  lines: {'{{switch}}': q.worstSwitches(q.gauge('switch_optic_temperature_celsius', 'max'))},
  unit: 'celsius',
});

export const switches = page({
  name: 'switches',
  about: 'What the switches tell the watch. It needs `switch_access`.',
  choices: ['rail', 'leaf'],
  rows: [
    [unreadable, down, versions],
    [errors, uplinkPauses],
    [light, temperature],
    [
      busiest('ECN marks', 'Normal under load.', 'switch_ecn_marked_total'),
      busiest('Discards', 'A lossless fabric has none.', 'switch_discards_total'),
      busiest('PFC watchdog', 'Queues that it found stuck.', 'switch_watchdog_events_total'),
    ],
  ],
});
