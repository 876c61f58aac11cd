// The grid of hosts by rails, and the map of uplinks.

/** @type {Map<string, HTMLElement>} */
const cellsByPart = new Map();
const MARKS = new Map([['fail', '✕'], ['warn', '!']]);
const VERDICT_WORDS = new Map([
  ['pass', 'passed'], ['warn', 'with a warning or a waiver'], ['fail', 'failed'],
  ['untested', 'not proved']
]);
const BLOCK_ROWS = 32;
const CELLS_DRAWN = 10000;  // More would take seconds, so they wait until the reader asks.

/** @typedef {{name: string, cells: (Port|Uplink|undefined)[]}} GridRow */

/** @param {string} part */
function cellsOf(part) {
  return cablesOf(part)
      .flatMap((cable) => cellsByPart.get(cable.part) ?? [])
      .filter((cell) => cell.isConnected);
}

/** @param {Event} event */
function cableAt(event) {
  return index.cables().get(/** @type {HTMLElement} */ (event.target).dataset.part ?? '');
}

/**
 * Rows are dealt into blocks that stand side by side.
 * @param {string[]} allColumns
 * @param {GridRow[]} rows
 */
function grid(allColumns, rows) {
  /** @param {Port|Uplink|undefined} cable */
  const draw = (cable) => {
    if (!cable) return make('i');
    const cell = make(`i.cell.${cable.verdict}`, MARKS.get(cable.verdict));
    cell.dataset.part = cable.part;
    cellsByPart.set(cable.part, cell);
    return cell;
  };
  const [columns, labels] = [shortNames(allColumns), shortNames(rows.map((row) => row.name))];
  const area =
      withAttributes(make(rows.length * allColumns.length <= 256 ? 'div.grid.large' : 'div.grid'), {
        role: 'img',
        tabindex: 0,
        'aria-label': 'A map of the verdicts. The findings and the search lead to each part.'
      });
  area.classList.toggle('upright', columns.names.some((name) => name.length > 2));
  for (let first = 0; first < rows.length; first += BLOCK_ROWS) {
    add(area,
        make(
            'div.block',
            make('div.heading', make('span'), columns.names.map((name) => make('b', name))),
            rows.slice(first, first + BLOCK_ROWS)
                .map(
                    (row, i) =>
                        make('div', make('span', labels.names[first + i]), row.cells.map(draw)))));
  }
  area.style.setProperty(
      '--label', `${labels.names.reduce((most, name) => Math.max(most, name.length), 0) + 1}ch`);
  addTips(area, (event) => {
    const cable = cableAt(event);
    return !cable ? [] : [
      `${cable.part}: ${VERDICT_WORDS.get(cable.verdict)}`,
      ...figuresOf(cable).map(([name, value]) => value && `${name}: ${value}`),
      ...findingsOn(cable.part).map((number) => `${number + 1}. ${report.findings[number].summary}`)
    ];
  });
  area.addEventListener('click', (event) => {
    const cable = cableAt(event);
    if (cable) location.hash = encodeURI(`part/${cable.part}`);
  });
  const note = `${labels.note} ${columns.note}`.trim();
  return [note && make('p.quiet', note), area];
}

/**
 * A large fabric's map starts with only the rows that need a look.
 * @template {Port|Uplink} Cable
 * @param {string} id
 * @param {Cable[]} cables
 * @param {(cable: Cable) => string} rowOf
 * @param {(cables: Cable[]) => Content} draw
 */
function verdictMap(id, cables, rowOf, draw) {
  const groups = groupBy(cables, (cable) => cable.verdict);
  const legend = make(
      'p.legend',
      [...VERDICT_WORDS].map(
          ([verdict, words]) => groups.has(verdict) &&
              make('span', make(`i.cell.${verdict}`, MARKS.get(verdict)),
                   `${thousands(groups.get(verdict)?.length ?? 0)} ${words}`)));
  // The first screen names those that were tested only as a group.
  const unproved = (groups.get('untested') ?? []).filter(({part}) => !index.grouped().has(part));
  const list = unproved.length > 0 &&
      longTable({
                 id: `${id}-unproved`,
                 title: `The ${thousands(unproved.length)} that were not tested`,
                 elsewhere: 'report.json'
               },
                ['Part', 'Why'], unproved,
                (cable) => [cable.part, index.uncovered().get(cable.part) ?? '']);
  if (cables.length <= CELLS_DRAWN) return [legend, draw(cables), list];
  const rows = new Set(['fail', 'warn'].flatMap((verdict) => groups.get(verdict) ?? []).map(rowOf));
  const some = rows.size === 0 ? [] : cables.filter((cable) => rows.has(rowOf(cable)));
  return [
    legend,
    some.length > 0 && some.length <= CELLS_DRAWN &&
        [make('p', `Only the ${count(rows.size, 'row')} with a failure or a warning:`), draw(some)],
    fold(
        {
          id: `${id}-map`,
          title: `The whole map, of ${thousands(cables.length)}`,
          rows: Infinity,
          elsewhere: 'report.json'
        },
        () => draw(cables)),
    list
  ];
}

/** @param {Port[]} some */
function portGrid(some) {
  const rails = report.rails.map((one) => one.rail);
  return grid(
      rails.map(String),
      [...groupBy(some, (port) => port.host)].map(
          ([name, own]) =>
              ({name, cells: rails.map((rail) => own.find((port) => port.rail === rail))})));
}

function portsSection() {
  return ports.length > 0 && [
    make('h2', 'Ports'), make('p.quiet', 'A row for each host, and a column for each rail.'),
    verdictMap('ports', ports, (port) => port.host, portGrid)
  ];
}

/**
 * Switches that lead to the same others share a grid: one for each pod and tier.
 * @param {Uplink[]} some
 */
function uplinkGrids(some) {
  const order = new Intl.Collator('en', {numeric: true}).compare;
  /** @type {{widths: Map<string, number>, rows: Map<string, Map<string, Uplink[]>>}[]} */
  const pods = [];
  for (const [name, own] of [...groupBy(some, lowerEnd)].sort(([a], [b]) => order(a, b))) {
    const byUpper = groupBy(own, (uplink) => uplink.upper);
    let pod = pods.find((one) => own.some((uplink) => one.widths.has(uplink.upper)));
    if (!pod) pods.push(pod = {widths: new Map(), rows: new Map()});
    pod.rows.set(name, byUpper);
    for (const [upper, links] of byUpper)
      pod.widths.set(upper, Math.max(pod.widths.get(upper) ?? 0, links.length));
  }
  return pods.map(({widths, rows}) => {
    const columns =
        [...widths]
            .sort(([a], [b]) => order(a, b))
            .flatMap(([upper, width]) => Array.from({length: width}, (_, i) => ({upper, i})));
    return grid(
        columns.map(({upper}) => upper),
        [...rows].map(
            ([name, byUpper]) =>
                ({name, cells: columns.map(({upper, i}) => byUpper.get(upper)?.[i])})));
  });
}

function uplinksSection() {
  return uplinks.length > 0 && [
    make('h2', 'Uplinks'),
    make('p.quiet', 'A row for each switch, and a column for each switch above it.'),
    verdictMap('uplinks', uplinks, lowerEnd, uplinkGrids)
  ];
}
