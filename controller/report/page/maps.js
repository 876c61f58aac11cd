// The grid of hosts by rails, and the map of uplinks.

/** @type {Map<string, HTMLElement[]>} Every name that a finding may use for a cell. */
const cellsByPart = new Map();
const MARKS = new Map([['fail', '✕'], ['warn', '!']]);
const BLOCK_ROWS = 32;

/** @param {string} part */
function cellsOf(part) {
  return cellsByPart.get(part) ?? cellsByPart.get(part.replace(/\.\d+$/, '')) ?? [];
}

/** @param {string} part */
function showPart(part) {
  spotlight(cellsOf(part));
  const port = ports.find((one) => one.part === part.replace(/\.\d+$/, ''));
  if (port) void showRail(port.rail, port.host);
}

/**
 * @typedef {{verdict: string, parts: string[], lines: () => string[]}} Cell
 * @typedef {{name: string, cells: (Cell|undefined)[]}} GridRow
 */

/** @param {string[]} parts */
function findingsOn(parts) {
  return report.findings.flatMap(
      (finding, i) =>
          finding.suspects.some(
              (suspect) => parts.includes(suspect) ||
                  parts.includes(
                      suspect.replace(/\.\d+$/, '').replace(/^gpu(:.*)\/\d+$/, 'host$1'))) ?
          i :
          []);
}

/**
 * Rows are dealt into blocks that stand side by side.
 * @param {string[]} columns
 * @param {GridRow[]} rows
 */
function grid(columns, rows) {
  /** @type {Map<EventTarget|null, Cell>} */
  const cellAt = new Map();
  /** @param {Cell|undefined} cell */
  const draw = (cell) => {
    if (!cell) return make('i');
    const element = make(`i.cell.${cell.verdict}`, MARKS.get(cell.verdict) ?? null);
    element.dataset.part = cell.parts[0];
    cellAt.set(element, cell);
    for (const part of cell.parts) {
      if (!cellsByPart.has(part)) cellsByPart.set(part, []);
      cellsByPart.get(part)?.push(element);
    }
    return element;
  };
  const area = make(rows.length * columns.length <= 256 ? 'div.grid.large' : 'div.grid');
  area.classList.toggle('upright', columns.some((name) => name.length > 2));
  for (let first = 0; first < rows.length; first += BLOCK_ROWS) {
    add(area,
        make(
            'div.block', make('div.heading', make('span'), columns.map((name) => make('b', name))),
            rows.slice(first, first + BLOCK_ROWS)
                .map((row) => make('div', make('span', row.name), row.cells.map(draw)))));
  }
  area.style.setProperty(
      '--label',
      `${Math.min(32, rows.reduce((most, row) => Math.max(most, row.name.length), 0)) + 1}ch`);
  addTips(area, (event) => {
    const cell = cellAt.get(event.target);
    return cell ?
        [
          ...cell.lines(),
          ...findingsOn(cell.parts)
              .slice(0, 3)
              .map((i) => `${i + 1}. ${report.findings[i].summary}`)
        ] :
        [];
  });
  area.addEventListener('click', (event) => {
    const [first] = findingsOn(cellAt.get(event.target)?.parts ?? []);
    if (first !== undefined) showFinding(first);
  });
  return area;
}

/** @param {{verdict: string}[]} results */
function verdictLegend(results) {
  const groups = groupBy(results, (result) => result.verdict);
  return make(
      'p.legend',
      [
        ['pass', 'passed'], ['warn', 'with a warning or a waiver'], ['fail', 'failed'],
        ['untested', 'not tested']
      ]
          .map(
              ([verdict, words]) => make(
                  'span', make(`i.cell.${verdict}`, MARKS.get(verdict) ?? null),
                  `${thousands(groups.get(verdict)?.length ?? 0)} ${words}`)));
}

/** @param {Port} port */
function portCell(port) {
  return {
    verdict: port.verdict,
    parts: [port.part, `host:${port.host}`, `rail:${port.rail}`, `switch:${port.leaf}`],
    lines: () =>
        [`${port.host}/${port.rail}: ${port.verdict}`,
         `write ${rate(port.write_send_gbps)} out, ${rate(port.write_receive_gbps)} in`,
         `read ${rate(port.read_send_gbps)} out, ${rate(port.read_receive_gbps)} in`,
         `latency ${time(port.write_latency_us)} write, ${time(port.read_latency_us)} read`,
         [port.leaf, port.rack, sourceOf(port.run)].filter(Boolean).join(' · '),
  ],
  };
}

function portsSection() {
  if (ports.length === 0) return null;
  const rails = report.rails.map((one) => one.rail);
  const rows = [...portsByHost].map(([name, own]) => ({
                                      name,
                                      cells: rails.map((rail) => {
                                        const port = own.find((one) => one.rail === rail);
                                        return port && portCell(port);
                                      })
                                    }));
  return [
    make('h2', 'Ports'), make('p.quiet', 'A row for each host, and a column for each rail.'),
    verdictLegend(ports), grid(rails.map(String), rows)
  ];
}

/** @param {UplinkSummary} uplink */
function lowerEnd(uplink) {
  return uplink.part.slice('uplink:'.length, uplink.part.indexOf('/'));
}

/** @param {UplinkSummary} uplink */
function uplinkCell(uplink) {
  return {
    verdict: uplink.verdict,
    parts: [uplink.part, `switch:${lowerEnd(uplink)}`, `switch:${uplink.upper}`],
    lines: () =>
        [`${uplink.part.slice('uplink:'.length)} to ${uplink.upper}: ${uplink.verdict}`,
         report.grouped_uplinks.includes(uplink.part) ?
             `tested together with its leaf's others` :
             `${rate(uplink.up_gbps)} up, ${rate(uplink.down_gbps)} down`,
         report.uncovered_uplinks.find((one) => one.part === uplink.part)?.reason ?? '',
         sourceOf(uplink.run),
  ],
  };
}

// Switches that lead to the same others share a grid: one for each pod and tier.
function uplinkGrids() {
  const order = new Intl.Collator('en', {numeric: true}).compare;
  /** @type {{widths: Map<string, number>, rows: Map<string, Map<string, UplinkSummary[]>>}[]} */
  const pods = [];
  for (const [name, uplinks] of [...groupBy(report.uplinks, lowerEnd)].sort(
           ([a], [b]) => order(a, b))) {
    const byUpper = groupBy(uplinks, (uplink) => uplink.upper);
    let pod = pods.find((one) => uplinks.some((uplink) => one.widths.has(uplink.upper)));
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
        columns.map(({upper}) => upper), [...rows].map(([name, byUpper]) => ({
                                                         name,
                                                         cells: columns.map(({upper, i}) => {
                                                           const uplink = byUpper.get(upper)?.[i];
                                                           return uplink && uplinkCell(uplink);
                                                         })
                                                       })));
  });
}

function uplinksSection() {
  if (report.uplinks.length === 0) return null;
  return [
    make('h2', 'Uplinks'),
    make(
        'p.quiet',
        'A row for each leaf, and a column for each spine. Each link was loaded in both directions.'),
    verdictLegend(report.uplinks), uplinkGrids()
  ];
}
