// What every section builds with. Text reaches the page only as text nodes.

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
    const group = groups.get(key);
    if (group)
      group.push(item);
    else
      groups.set(key, [item]);
  }
  return groups;
}

/**
 * @template T
 * @param {() => T} compute
 * @return {() => T} Computes it when it is first asked for.
 */
function once(compute) {
  /** @type {T|undefined} */
  let value;
  return () => value ??= compute();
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
    } else if (item) {
      parent.append(item);
    }
  }
  return parent;
}

/**
 * @param {Element} parent
 * @param {Content[]} content
 */
function fill(parent, ...content) {
  parent.replaceChildren();
  add(parent, content);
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
 * @template {Element} E
 * @param {E} element
 * @param {Record<string, string|number|boolean>} attributes
 */
function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

/**
 * A link within the page. main.js lists the addresses.
 * @param {string} address
 * @param {Content[]} content
 */
function link(address, ...content) {
  return withAttributes(make('a', content), {href: `#${encodeURI(address)}`});
}

/**
 * @param {string} id So that it keeps the focus when the page is drawn again.
 * @param {string} text
 * @param {() => void} action
 */
function button(id, text, action) {
  const element = withAttributes(make('button', text), {id, type: 'button'});
  element.addEventListener('click', action);
  return element;
}

/**
 * @param {string} status
 * @param {string} text
 */
function badge(status, text = status) {
  return make(`span.badge.${status}`, text.replaceAll('_', ' '));
}

/** @param {Element[]} elements */
function spotlight(elements) {
  for (const old of document.querySelectorAll('.spot')) old.classList.remove('spot');
  for (const element of elements) element.classList.add('spot');
}

/**
 * Only for a mouse: a finger would leave the tip over what it had opened.
 * @param {HTMLElement} area
 * @param {(event: MouseEvent) => string[]} linesAt
 */
function addTips(area, linesAt) {
  const tip = byId('tip');
  for (const type of ['pointerleave', 'click'])
    area.addEventListener(type, () => tip.hidden = true);
  area.addEventListener('pointermove', (event) => {
    const lines = event.pointerType === 'mouse' ? linesAt(event).filter(Boolean) : [];
    fill(tip, lines.map((line) => make('div', line)));
    tip.hidden = lines.length === 0;
    tip.style.left =
        `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
  });
}

const NUMBER_FORMAT = new Intl.NumberFormat('en-US');

/** @param {number} number */
function thousands(number) {
  return NUMBER_FORMAT.format(number);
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

/** @param {number|undefined} dbm */
function light(dbm) {
  return dbm === undefined ? '' : `${dbm.toFixed(1)} dBm`;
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
 * Messages have commands and keys between backticks.
 * @param {string} text
 */
function prose(text) {
  return text.split(/`([^`]+)`/).map((piece, i) => i % 2 === 0 ? piece : make('code', piece));
}

/** @param {string} text */
function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * Leaves out what is unknown.
 * @param {(string|false|undefined)[]} items
 */
function dotted(...items) {
  return items.filter(Boolean).join(' · ');
}

/**
 * "rack A12, U40".
 * @param {string} rack
 * @param {string} unit
 */
function rackPlace(rack, unit) {
  return [rack && `rack ${rack}`, unit.replace(/^\d/, 'U$&')].filter(Boolean).join(', ');
}

/**
 * The slower of a port's two directions.
 * @param {number|undefined} a
 * @param {number|undefined} b
 */
function lower(a, b) {
  return a === undefined || b === undefined ? a ?? b : Math.min(a, b);
}

/**
 * Long names differ in a few characters, so an axis shows those, and a note the rest.
 * @param {string[]} names
 */
function shortNames(names) {
  const LONGEST_WHOLE = 12;
  if (names.length < 2 || names.every((name) => name.length <= LONGEST_WHOLE))
    return {names, note: ''};
  let [start, end] = [names[0], names[0]];
  for (const name of names) {
    while (!name.startsWith(start)) start = start.slice(0, -1);
  }
  start = start.replace(/[a-z]{0,3}\d*$/i, '');
  end = end.slice(start.length + 1);
  for (const name of names) {
    while (!name.slice(start.length + 1).endsWith(end) && end !== '') end = end.slice(1);
  }
  end = end.replace(/^[a-z\d]+/i, '');
  return {
    names: names.map((name) => name.slice(start.length, name.length - end.length)),
    note: start + end === '' ? '' : `Names are short for ${start}…${end}.`,
  };
}
