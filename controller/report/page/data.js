// The run's data, which report_html.cc packs. A running report loads it again and again.

/** @type {Record<string, string>} */
let packed;
/** @type {RunReport} */
let report;
/** @type {ReportDetails} */
let details;
/** @type {Run[]} */
let runs;
/** @type {Port[]} */
let ports;
/** @type {Uplink[]} */
let uplinks;
/** @type {InventoryEntry[]} */
let inventory;
/** @type {ReturnType<typeof makeIndex>} */
let index;

// Where the controller's pages are, if this is one of them.
const controllerRoot = location.protocol.startsWith('http') ?
    /^(.*\/)runs\/[^/]+(\/|\/report\.html)?$/.exec(location.pathname)?.[1] :
    undefined;

/** @param {string} base64 */
function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; ++i) bytes[i] = text.charCodeAt(i);
  return new Response(new Response(bytes).body?.pipeThrough(new DecompressionStream('deflate')));
}

/**
 * Tab-separated text under a line of names. A number that is unknown is undefined.
 * @param {string} text
 * @return {any[]}
 */
function rowsOf(text) {
  const lines = text.split('\n');
  const names = lines[0].split('\t');
  const isNumber = names.map((name) => /^rail$|_(gbps|us|dbm|c|ber)$/.test(name));
  // Copies of one object share its layout, which makes them several times as fast to fill.
  const blank = Object.fromEntries(names.map((name) => [name, '']));
  return lines.slice(1, -1).map((line) => {
    /** @type {Record<string, string|number|undefined>} */
    const row = {...blank};
    const cells = line.split('\t');
    for (let i = 0; i < cells.length; ++i) {
      if (isNumber[i])
        row[names[i]] = cells[i] === '' ? undefined : Number(cells[i]);
      else if (cells[i] !== '')
        row[names[i]] = cells[i];
    }
    return row;
  });
}

/**
 * The port of a bond's member; any other part itself.
 * @param {string} part
 */
function wholePart(part) {
  return part.startsWith('port:') ? part.replace(/(\/\d+)\.\d+$/, '$1') : part;
}

/** @param {Uplink} uplink */
function lowerEnd(uplink) {
  return uplink.part.slice('uplink:'.length, uplink.part.indexOf('/'));
}

function makeIndex() {
  return {
    portsByHost: once(() => groupBy(ports, (port) => port.host)),
    cables: once(() => new Map([...ports, ...uplinks].map((cable) => [cable.part, cable]))),
    inventory: once(() => groupBy(inventory, (entry) => wholePart(entry.part))),
    nodes: once(() => new Map(details.nodes.map((node) => [node.part, node]))),
    repairs: once(() => groupBy(details.repairs, (repair) => String(repair.finding))),
    suspects: once(
        () => groupBy(
            report.findings.flatMap(
                (finding, number) => finding.suspects.map((part) => ({part, number}))),
            ({part}) => wholePart(part).replace(/^gpu(:.*)\/\d+$/, 'host$1'))),
    grouped: once(() => new Set(report.grouped_uplinks)),
    uncovered: once(() => new Map(report.uncovered_uplinks.map((one) => [one.part, one.reason]))),
    titles: new Map(details.titles.map(({name, value}) => [name, value])),
    searchable: once(searchableParts),
  };
}

/** @param {string} json */
async function loadData(json) {
  const fresh = JSON.parse(json);
  const texts = await Promise.all(['run', 'ports', 'port_details', 'uplinks', 'inventory'].map(
      (name) => inflate(fresh[name]).text()));
  packed = fresh;
  ({report, details} = JSON.parse(texts[0]));
  runs = [...report.earlier_runs, report];
  const more = rowsOf(texts[2]);
  ports = rowsOf(texts[1]).map(
      (port, i) => Object.assign(port, more[i], {part: `port:${port.host}/${port.rail}`}));
  uplinks = rowsOf(texts[3]);
  inventory = rowsOf(texts[4]);
  index = makeIndex();
}

/** @param {string} name Of a CSV file that the page carries. */
function downloadButton(name) {
  return button(`save-${name}`, `Save ${name}`, async () => {
    const url =
        URL.createObjectURL(new Blob([await inflate(packed[name]).blob()], {type: 'text/csv'}));
    withAttributes(make('a'), {href: url, download: name}).click();
    setTimeout(() => URL.revokeObjectURL(url), 60000);
  });
}

/**
 * Which run a result came from; nothing if there was only one.
 * @param {string|undefined} run
 */
function sourceOf(run) {
  return runs.length === 1 ? '' :
                             `run ${1 + runs.findIndex((one) => one.run === (run || report.run))}`;
}

/** @param {{status: string, waived?: boolean}} result Of a check or a workload. */
function resultStatus({status, waived}) {
  return waived ? 'waived' : status;
}

/** @param {Finding} finding */
function statusOf(finding) {
  return finding.waiver ? 'waived' : finding.severity;
}

/**
 * In plain words, and by the name that files and docs use.
 * @param {string} name Of a check or a pattern.
 */
function titleOf(name) {
  return index.titles.has(name) ? `${index.titles.get(name)} (${name})` : name;
}
