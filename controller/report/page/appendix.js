// Workloads, the inventory, the terms of the test, and the sign-off.

const CHECK_ORDER =
    ['fail', 'unknown', 'waived', 'warn', 'beyond_hardware', 'skipped', 'pass', 'not_applicable'];

/**
 * A figure's name ends in its unit.
 * @param {string} name
 * @param {number|undefined} value
 */
function figureText(name, value) {
  if (value === undefined) return '–';
  if (name.endsWith('_gbps')) return rate(value);
  if (name.endsWith('_gbyte_per_s')) return `${rounded(value, 4)} GB/s`;
  if (name.endsWith('_us')) return time(value);
  if (name.endsWith('_seconds')) return time(value * 1e6);
  if (name.endsWith('_bytes'))
    return value >= 2 ** 20 ? `${thousands(rounded(value / 2 ** 20, 4))} MiB` :
                              `${rounded(value / 1024, 4)} KiB`;
  return name.endsWith('share') || name === 'fairness' ? `${Math.floor(100 * value + 1e-9)}%` :
                                                         thousands(value);
}

/**
 * @param {Workload} workload
 * @param {number} number
 */
function workloadCard(workload, number) {
  const {pattern, summary, rows, events, environment, run} = workload;
  /** @type {Set<string>} */
  const figures = new Set();
  for (const row of rows)
    for (const name in row.figures) figures.add(name);
  const names = [...figures].sort();
  const heading = [
    'Of',
    ...names.map(
        (name) => name.replace(/_(gbps|us|seconds|bytes)$/, '')
                      .replace('gbyte_per_s', 'in GB/s')
                      .replaceAll('_', ' ')),
    'Remark'
  ];
  const elsewhere = 'report.json';
  return make(
      'article.workload',
      make(
          'h3', badge(resultStatus(workload)), ` ${capital(titleOf(pattern))} `,
          make('span.quiet', sourceOf(run))),
      make('p', sentence(summary)),
      environment && make('p', 'Its settings: ', make('code', `export ${environment}`)),
      events.length > 0 &&
          longTable(
              {
                id: `events-${number}`,
                title: `${count(events.length, 'event')} of ${pattern}`,
                elsewhere
              },
              ['When', 'What', 'Where'], events,
              (event) => [when(event.time), event.summary, event.suspects.join(' ')]),
      rows.length > 0 &&
          longTable(
              {
                id: `rows-${number}`,
                title: `${count(rows.length, 'result')} of ${pattern}`,
                elsewhere
              },
              heading, rows,
              (row) =>
                  [row.subject, ...names.map((name) => figureText(name, row.figures[name])),
                   row.remark]));
}

function workloadsSection() {
  return report.workloads.length > 0 &&
      [make('h2', 'Workloads'), report.workloads.map(workloadCard)];
}

function inventorySection() {
  /** @param {InventoryEntry} one */
  const makeOf = (one) =>
      [one.server, one.kernel, one.board_id, one.firmware, one.driver_version, one.module_type];
  const alike = [
    ...groupBy(
        inventory.filter((one) => one.part.startsWith('port:')), (one) => makeOf(one).join('\t'))
        .values()
  ].sort((a, b) => b.length - a.length);
  return inventory.length > 0 && [
    make('h2', 'Inventory'),
    make(
        'div.tools', make('p', 'inventory.csv has the firmware, serials and light of every port.'),
        downloadButton('inventory.csv')),
    longTable(
        {
          id: 'makes',
          title: count(alike.length, 'combination') + ' of hardware and software',
          elsewhere: 'inventory.csv'
        },
        ['Ports', 'Server', 'Kernel', 'NIC board', 'Firmware', 'Driver', 'Module'], alike,
        (members) =>
            [members.length > 2 ? thousands(members.length) :
                                  members.map((one) => one.part).join(' '),
             ...makeOf(members[0])]),
    report.changes.length > 0 &&
        longTable(
            {
              id: 'changes',
              title: `${count(report.changes.length, 'change')} since the first run`,
              elsewhere: 'report.json'
            },
            ['Part', 'What', 'Before', 'After'], report.changes,
            (change) => [change.part, change.what, change.before, change.after]),
    longTable(
        {
          id: 'cables',
          title: `All ${count(inventory.length, 'cable')}, with serials and light`,
          elsewhere: 'inventory.csv'
        },
        [
          'Part', 'Verdict', 'Rack', 'Label', 'Firmware', 'Serial', 'Received', 'Far end',
          'Far serial', 'Far received'
        ],
        inventory,
        (one) =>
            [one.part, one.verdict, one.rack, one.label, one.firmware, one.serial,
             light(one.rx_dbm), one.z_end, one.z_serial, light(one.z_rx_dbm)]),
  ];
}

function waiverTable() {
  return table(
      'cards', ['Part', 'Kind', 'At worst', 'Reason', 'Until'],
      report.waivers.map(
          (waiver) =>
              [partLink(waiver.part), waiver.kind,
               Object.entries(waiver.at_worst ?? {})
                   .map(([name, figure]) => `${name} ${rounded(figure, 4)}`)
                   .join(', '),
               waiver.reason, waiver.expires + (waiver.expired ? ', expired' : '')]));
}

function runTable() {
  return table(
      'cards', ['Run', 'Id', 'Started', 'Took', 'Rounds', 'State', 'Verdict'],
      runs.map(
          (run, i) =>
              [`Run ${i + 1}`, run.run, when(run.started), time(run.duration_seconds * 1e6),
               thousands(run.rounds), run.state,
               run === report ? badge(run.verdict) : `${run.verdict}, and then retested`]));
}

function termsSection() {
  const limits = [...groupBy(details.limits, (limit) => limit.value)].map(
      ([value,
        alike]) => [[...new Set(alike.map((limit) => titleOf(limit.name)))].join('; '), value]);
  const checks =
      [...groupBy(report.checks, resultStatus)]
          .sort(([a], [b]) => CHECK_ORDER.indexOf(a) - CHECK_ORDER.indexOf(b))
          .map(
              ([status, alike]) =>
                  [badge(status),
                   sentence(capital(alike.map(({check}) => titleOf(check)).join('; ')))]);
  const notes = runs.flatMap(
      (run) => run.notes.map(
          (note) => make('li', prose(note), run !== report && ` (${sourceOf(run.run)})`)));
  return [
    make('h2', 'Terms of the test'),
    limits.length > 0 && [make('h3', 'Limits'), table('cards', ['Test', 'Limits'], limits)],
    checks.length > 0 &&
        withAttributes(
            make('div', make('h3', 'Checks'), table('cards', ['Result', 'Checks'], checks)),
            {id: 'checks'}),
    make('h3', 'Waivers'),
    report.waivers.length === 0 ? make('p', 'None.') : waiverTable(),
    withAttributes(
        make(
            'div', make('h3', 'Runs'), runTable(),
            make(
                'p.quiet',
                dotted(
                    report.hosts && `Hosts: ${report.hosts.list}`,
                    report.parts.length > 0 && `Parts: ${report.parts.join(', ')}`,
                    report.version && `railcheck ${report.version}`,
                    report.seed && `seed ${report.seed}`))),
        {id: 'runs'}),
    notes.length > 0 && [make('h3', 'Notes'), make('ul', notes)],
  ];
}

function signOffSection() {
  return [
    make('h2', 'Sign-off'),
    make('p', make('b', report.headline), `. Run ${report.run}.`),
    make(
        'p', 'The result holds within what ', link('coverage', '“What was not proved”'), ' lists.'),
    make(
        'div.signatures',
        ['Handed over by', 'Accepted by'].map(
            (role) => make(
                'div', make('h3', role),
                ['Name and company', 'Date', 'Signature'].map((line) => make('p', line))))),
  ];
}
