import {page} from './page';
import {graph, NEVER, Panel, table} from './panels';
import {lowest, metric, PORT, union, UPLINK} from './queries';

const DAY_SECONDS = 86400;

export function lastRuns(): Panel {
  return table({
    title: 'Last runs',
    about: 'Of each profile. A run links to its report. A sweep that skips hosts is incomplete.',
    query: `1000 * ${metric('run_end_timestamp_seconds')}` +
        ` * on (profile) group_left (run) ${metric('run_info')}` +
        ` * on (profile) group_left (verdict) (${metric('run_verdict')} == 1)`,
    columns: ['profile', 'run', 'verdict'],
    value: 'ended',
    unit: 'time',
  });
}

function timeOfSweep(name: string): string {
  return `1000 * ${metric(`sweep_${name}_timestamp_seconds`)}`;
}

const events = union('event', {
  'last due': timeOfSweep('last_due'),
  'last ran': timeOfSweep('last_success'),
  'next due': timeOfSweep('next'),
});
const schedule = table({
  title: 'Schedule',
  about: 'A sweep that last ran before it was last due is running, or was missed.',
  query: `(${events}) * on (sweep) group_left (run) ${metric('sweep_info')}`,
  columns: ['sweep', 'run', 'event'],
  value: 'when',
  order: 'by first column',
  unit: 'time',
  words: NEVER,
});

function freshness(part: 'port'|'uplink'): Panel {
  const age = `time() - ${metric(`${part}_last_tested_timestamp_seconds`)}`;
  const within = (days: number) => `avg(${age} < bool ${days * DAY_SECONDS})`;
  return graph({
    title: `Share of ${part}s tested`,
    about: 'By any run. On a busy cluster coverage builds up over many nights.',
    lines: {'within a day': within(1), 'within 7 days': within(7), 'within 14 days': within(14)},
    unit: 'share',
    lowIsBad: true,
  });
}

function longestUntested(part: 'port'|'uplink', columns: string[]): Panel {
  return table({
    title: `Longest untested ${part}s`,
    about: 'A sweep skips what jobs may be using, and skipped is not passed.',
    query: lowest(`1000 * ${metric(`${part}_last_tested_timestamp_seconds`)}`),
    columns,
    value: 'last tested',
    order: 'lowest first',
    unit: 'time',
    words: NEVER,
  });
}

const reach = graph({
  title: 'Tested and skipped',
  about: 'Of each sweep\'s last run.',
  lines: {
    '{{sweep}}: ports tested': metric('sweep_tested_ports'),
    '{{sweep}}: hosts skipped': metric('sweep_skipped_hosts'),
  },
  unit: 'count',
});

const durations = graph({
  title: 'Duration and budget',
  about: 'Of each profile\'s last run, and what each sweep may take.',
  lines: {
    '{{profile}} took': metric('run_duration_seconds'),
    '{{sweep}} may take': metric('sweep_budget_seconds'),
  },
  unit: 'seconds',
});

const regressions = table({
  title: 'Regressions',
  about: 'Parts that got worse since the baseline without failing. `railcheck diff` has figures.',
  query: metric('finding_info', 'kind="regression"'),
  columns: ['part', 'host', 'leaf', 'run'],
  unit: 'count',
});

const watched = graph({
  title: 'What the watch covers',
  about: 'The ports and uplinks that its paths cross. It pauses during a run.',
  lines: {'{{part}}': metric('watch_covered'), 'paths': metric('watch_paths')},
  unit: 'count',
  lowIsBad: true,
});

export const sweeps = page({
  name: 'sweeps',
  about: 'Did the sweeps run, and what has gone untested?',
  choices: [],
  from: 'now-14d',
  rows: [
    [schedule, lastRuns()],
    [freshness('port'), freshness('uplink')],
    [longestUntested('port', PORT), longestUntested('uplink', UPLINK)],
    [reach, durations],
    [regressions, watched],
  ],
});
