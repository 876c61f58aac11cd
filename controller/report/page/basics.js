// The data, and what every section builds with. Text reaches the page only as text nodes.

/** @type {{report: RunReport, details: ReportDetails}} */
const {report, details} = JSON.parse(byId('data').textContent ?? '');

/** @type {Port[]} */
const ports = report.ports.map(
    (port, i) => ({...port, ...details.ports[i], part: `port:${port.host}/${port.rail}`}));
const portsByHost = groupBy(ports, (port) => port.host);
/** @type {Run[]} */
const runs = [...report.earlier_runs, report];

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template T
 * @param {Iterable<T>} items
 * @param {(item: T) => string} keyOf
 */
function groupBy(items, keyOf) {
  /** @type {Map<string, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)?.push(item);
  }
  return groups;
}

/**
 * @template {Element} E
 * @param {E} parent
 * @param {Content[]} content
 */
function add(parent, ...content) {
  for (const item of content) {
    if (Array.isArray(item)) {
      for (const inner of item) add(parent, inner);
    } else if (item !== null) {
      parent.append(item);
    }
  }
  return parent;
}

/**
 * @param {string} selector A tag and its classes, as "td.number".
 * @param {Content[]} content
 */
function make(selector, ...content) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  if (classes.length > 0) element.className = classes.join(' ');
  return add(element, content);
}

/**
 * @param {string[]} heading
 * @param {Content[][]} rows
 */
function table(heading, rows) {
  return make(
      'table',
      heading.length === 0 ? null :
                             make('thead', make('tr', heading.map((title) => make('th', title)))),
      make('tbody', rows.map((cells) => make('tr', cells.map((cell) => make('td', cell))))));
}

/**
 * What is too long to print unless the reader has opened it.
 * @param {string} title
 * @param {boolean} open
 * @param {() => Content} build
 */
function fold(title, open, build) {
  const element = /** @type {HTMLDetailsElement} */ (make('details', make('summary', title)));
  if (open) return Object.assign(add(element, build()), {open});
  element.addEventListener('toggle', () => add(element, build()), {once: true});
  return element;
}

/**
 * @param {Content} text
 * @param {() => void} action
 * @param {string} fragment
 */
function link(text, action, fragment) {
  const anchor = make('a', text);
  anchor.setAttribute('href', `#${fragment}`);
  anchor.addEventListener('click', (event) => {
    event.preventDefault();
    action();
  });
  return anchor;
}

/** @param {string} status */
function badge(status) {
  return make(`span.badge.${status}`, status.replaceAll('_', ' '));
}

/** @param {Finding} finding */
function statusOf(finding) {
  return finding.waiver ? 'waived' : finding.severity;
}

/** @param {Element[]} elements */
function spotlight(elements) {
  for (const old of document.querySelectorAll('.spot')) old.classList.remove('spot');
  for (const element of elements) element.classList.add('spot');
  elements[0]?.scrollIntoView({block: 'center'});
}

/**
 * @param {HTMLElement} area
 * @param {(event: MouseEvent) => string[]} linesAt
 */
function addTips(area, linesAt) {
  const tip = byId('tip');
  area.addEventListener('mouseleave', () => tip.hidden = true);
  area.addEventListener('mousemove', (event) => {
    const lines = linesAt(event).filter((line) => line !== '');
    tip.replaceChildren(...lines.map((line) => make('div', line)));
    tip.hidden = lines.length === 0;
    tip.style.left =
        `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
  });
}

/** @param {number} number */
function thousands(number) {
  return number.toLocaleString('en-US');
}

/**
 * @param {number} number
 * @param {string} noun
 */
function count(number, noun) {
  return `${thousands(number)} ${noun}${number === 1 ? '' : 's'}`;
}

/**
 * @param {number} number
 * @param {number} digits
 */
function rounded(number, digits = 3) {
  return Number(number.toPrecision(digits));
}

/** @param {number|undefined} gbps */
function rate(gbps) {
  if (gbps === undefined) return '–';
  if (gbps >= 10000) return `${(gbps / 1000).toFixed(1)} Tb/s`;
  return gbps >= 1 ? `${gbps.toFixed(1)} Gb/s` : `${(gbps * 1000).toFixed(1)} Mb/s`;
}

/** @param {number|undefined} us */
function time(us) {
  if (us === undefined) return '–';
  if (us < 1e3) return `${rounded(us)} µs`;
  if (us < 1e6) return `${rounded(us / 1e3)} ms`;
  if (us < 60e6) return `${rounded(us / 1e6)} s`;
  const seconds = Math.round(us / 1e6);
  return seconds < 3600 ? `${Math.floor(seconds / 60)} min ${seconds % 60} s` :
                          `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

/** @param {string} stamp */
function when(stamp) {
  return stamp.replace('T', ' ').replace('Z', ' UTC');
}

/** @param {string} text */
function sentence(text) {
  return /[.!?]$/.test(text) ? text : `${text}.`;
}

/**
 * The slower of a port's two directions.
 * @param {(number|undefined)[]} rates
 */
function lower(...rates) {
  const known = rates.flatMap((value) => value ?? []);
  return known.length === 0 ? undefined : Math.min(...known);
}

/**
 * Which run a result came from; nothing if there was only one.
 * @param {string|undefined} run
 */
function sourceOf(run) {
  return runs.length === 1 ? '' :
                             `run ${1 + runs.findIndex((one) => one.run === (run ?? report.run))}`;
}
