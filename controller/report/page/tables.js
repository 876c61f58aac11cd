// Workloads, the inventory, the terms of the test, and the sign-off.

const ROWS_PRINTED = 64;
const CHECK_ORDER =
    ['fail', 'unknown', 'warn', 'beyond_hardware', 'skipped', 'pass', 'not_applicable'];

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

/** @param {Workload} workload */
function workloadCard({pattern, status, summary, rows, events, environment, run}) {
  const names = [...new Set(rows.flatMap((row) => Object.keys(row.figures)))].sort();
  const heading = [
    '',
    ...names.map(
        (name) => name.replace(/_(gbps|gbyte_per_s|us|seconds|bytes)$/, '').replaceAll('_', ' ')),
    ''
  ];
  return make(
      'article.workload',
      make('h3', badge(status), ` ${pattern} `, make('span.quiet', sourceOf(run))),
      make('p', sentence(summary)),
      environment ? make('p', 'Its settings: ', make('code', `export ${environment}`)) : null,
      events.length === 0 ?
          null :
          fold(
              count(events.length, 'event'), events.length <= 16,
              () => table(
                  ['When', 'What', 'Where'],
                  events.map(
                      (event) =>
                          [when(event.time), event.summary,
                           make('span.suspects', event.suspects.slice(0, 4).map(partLink))]))),
      rows.length === 0 ?
          null :
          fold(
              count(rows.length, 'row'), rows.length <= 16,
              () => make(
                  'div.figures',
                  table(
                      heading,
                      rows.map(
                          (row) =>
                              [row.subject,
                               ...names.map((name) => figureText(name, row.figures[name])),
                               row.remark])))));
}

function workloadsSection() {
  return report.workloads.length === 0 ?
      null :
      [make('h2', 'Workloads'), report.workloads.map(workloadCard)];
}

/**
 * Leaves out the columns of which nothing is known.
 * @param {string[]} heading
 * @param {(string|undefined)[][]} rows
 */
function knownTable(heading, rows) {
  const known = heading.map((_, i) => rows.some((row) => row[i]));
  return table(
      heading.filter((_, i) => known[i]),
      rows.map((row) => row.filter((_, i) => known[i]).map((cell) => cell || '–')));
}

/** @param {Port[]} some */
function portTable(some) {
  return knownTable(
      [
        'Port', 'Verdict', 'Write', 'Latency', 'Rack', 'Device', 'Firmware', 'Module serial',
        'Cabled to', 'From'
      ],
      some.map(
          (port) =>
              [`${port.host}/${port.rail}`, port.verdict,
               rate(lower(port.write_send_gbps, port.write_receive_gbps)),
               time(port.write_latency_us), port.rack, port.hardware?.device,
               port.hardware?.firmware, port.hardware?.module_serial,
               port.hardware?.neighbour || port.leaf, sourceOf(port.run)]));
}

function inventorySection() {
  if (details.ports.length === 0) return null;
  /** @param {Port} port */
  const makeOf = ({hardware}) =>
      [hardware?.model, hardware?.kernel, hardware?.board_id, hardware?.firmware,
       hardware?.driver_version, hardware?.module_type];
  const alike = [...groupBy(ports, (port) => JSON.stringify(makeOf(port))).values()].sort(
      (a, b) => b.length - a.length);
  return [
    make('h2', 'Inventory'),
    knownTable(
        ['Ports', 'Server', 'Kernel', 'NIC board', 'Firmware', 'Driver', 'Module'],
        alike.map(
            (members) =>
                [members.length > 2 ? thousands(members.length) :
                                      members.map((port) => `${port.host}/${port.rail}`).join(', '),
                 ...makeOf(members[0])])),
    report.changes.length === 0 ?
        null :
        fold(
            `${count(report.changes.length, 'change')} since the first run`,
            report.changes.length <= ROWS_PRINTED,
            () => table(
                ['Part', 'What', 'Before', 'After'],
                report.changes.map(
                    (change) => [change.part, change.what, change.before, change.after]))),
    fold(
        `All ${count(ports.length, 'port')}, with serials`, ports.length <= ROWS_PRINTED,
        () => portTable(ports)),
  ];
}

function termsSection() {
  const limits = [...groupBy(details.limits, (limit) => limit.value)].map(
      ([value, alike]) => [[...new Set(alike.map((limit) => limit.name))].join(', '), value]);
  const checks =
      [...groupBy(report.checks, (check) => check.status)]
          .sort(([a], [b]) => CHECK_ORDER.indexOf(a) - CHECK_ORDER.indexOf(b))
          .map(([status, alike]) => [badge(status), alike.map((check) => check.check).join(', ')]);
  const notes = runs.flatMap(
      (run) => run.notes.map(
          (note) => make('li', run === report ? note : `${note} (${sourceOf(run.run)})`)));
  return [
    make('h2', 'Limits and runs'),
    limits.length === 0 ? null : [make('h3', 'Limits'), table([], limits)],
    checks.length === 0 ? null : [make('h3', 'Host checks'), make('div.checks', table([], checks))],
    make('h3', 'Waivers'),
    report.waivers.length === 0 ?
        make('p', 'None.') :
        table(
            ['Part', 'Kind', 'At worst', 'Reason', 'Until'],
            report.waivers.map(
                (waiver) =>
                    [waiver.part, waiver.kind,
                     Object.entries(waiver.at_worst || {})
                         .map(([name, figure]) => `${name} ${Number(figure.toPrecision(4))}`)
                         .join(', '),
                     waiver.reason, waiver.expires + (waiver.expired ? ', expired' : '')])),
    make('h3', 'Runs'),
    table(
        ['', 'Id', 'Started', 'Took', 'Rounds', 'State', 'Verdict'],
        runs.map(
            (run, i) =>
                [`Run ${i + 1}`, run.run, when(run.started), time(run.duration_seconds * 1e6),
                 thousands(run.rounds), run.state, badge(run.verdict)])),
    make(
        'p.quiet',
        [
          report.hosts && `Hosts: ${report.hosts.list}`,
          report.version && `railcheck ${report.version}`, report.seed && `seed ${report.seed}`
        ].filter(Boolean)
            .join(' · ')),
    notes.length === 0 ? null : [make('h3', 'Notes'), make('ul', notes)],
  ];
}

function signOffSection() {
  return [
    make('h2', 'Sign-off'),
    make('p', make('b', report.headline), `. Run ${report.run}.`),
    make(
        'div.signatures',
        ['Handed over by', 'Accepted by'].map(
            (role) => make(
                'div', make('h3', role),
                ['Name and company', 'Date', 'Signature'].map((line) => make('p', line))))),
  ];
}
