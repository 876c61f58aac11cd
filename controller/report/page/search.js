// Finds parts by any of their names, and then any other text of the report.

const MOST_MATCHES = 10;
const TEXT_BLOCKS =
    'main :is(h1, h2, h3, p, li, tr, figcaption, .flag, .meter, .word, svg, .fold > button):not(.on-paper, .readout, .lazy *)';

/** @param {string} text */
function searchForm(text) {
  return text.toLowerCase().replaceAll('`', '').replace(/\s+/g, ' ').trim();
}

// Each part's names stand between line breaks, so that a whole name is as quick to find as a piece.
function searchableParts() {
  /** @type {Map<string, string>} */
  const parts = new Map();
  /**
   * @param {string} part
   * @param {string[]} names
   */
  const name = (part, ...names) => {
    if (part)
      parts.set(
          part,
          `${parts.get(part) ?? `\n${part}\n${part.slice(part.indexOf(':') + 1)}\n`}${
              names.join('\n')}\n`);
  };
  for (const {part, rack} of details.nodes) {
    name(part);
    if (rack && !parts.has(`rack:${rack}`)) name(`rack:${rack}`, `rack ${rack}`);
  }
  for (const {rail} of report.rails) name(`rail:${rail}`, `rail ${rail}`);
  for (const {part} of ports) name(part);
  for (const {part} of uplinks) name(part, part.slice('uplink:'.length).replace('/', ' '));
  for (const finding of [...report.findings, ...details.ended.map((fault) => fault.finding)]) {
    for (const part of finding.suspects) name(part);
  }
  for (const one of [...inventory, ...details.repairs]) {
    name(
        one.part, one.a_end, one.z_end, one.z_end.replace(' ', '/'), one.label,
        ...one.serial.split(', '), one.z_serial, 'id' in one ? one.id : '');
  }
  return [...parts].map(([part, names]) => ({part, names: names.toLowerCase()}));
}

/**
 * Whole names, or else pieces of names.
 * @param {string} query
 */
function partsMatching(query) {
  const pieces = index.searchable().filter(({names}) => names.includes(query));
  const whole = pieces.filter(({names}) => names.includes(`\n${query}\n`));
  return (whole.length > 0 ? whole : pieces).map(({part}) => part);
}

/**
 * @param {string} query
 * @return {{where: string, text: string, show: () => Element}[]}
 */
function textsMatching(query) {
  const blocks = [...document.querySelectorAll(TEXT_BLOCKS)].filter(
      (block) => searchForm(block.textContent ?? '').includes(query));
  const innermost = blocks.filter((block, i) => !block.contains(blocks[i + 1] ?? null));
  return [
    ...innermost.map((block) => ({
                       where: block.closest('section')?.dataset.title ?? 'Verdict',
                       text: block.textContent ?? '',
                       show: () => block
                     })),
    ...unbuiltTables.flatMap(
        ({title, texts, show}) => texts().flatMap(
            (text, row) => text.toLowerCase().includes(query) ?
                {where: title, text, show: () => show(row)} :
                [])),
  ];
}

/** @param {string} part */
function partMatch(part) {
  const cable = index.cables().get(wholePart(part));
  const node = index.nodes().get(part);
  const findings = findingsOn(part).length;
  return link(
      `part/${part}`, make('b', part), ' ',
      make(
          'span.quiet',
          dotted(
              cable && VERDICT_WORDS.get(cable.verdict), node?.left_out,
              node && rackPlace(node.rack, node.rack_unit),
              findings > 0 && count(findings, 'finding'))));
}

/** @param {string} query */
function matchList(query) {
  const [parts, texts] = [partsMatching(query), textsMatching(query)];
  spotlight(parts.length === 1 ? cellsOf(parts[0]) : []);
  /**
   * @param {number} all
   * @param {string} noun
   */
  const rest = (all, noun) => all > MOST_MATCHES &&
      make('p.quiet',
           `${count(all - MOST_MATCHES, `more ${noun}`)}; type more to narrow them down.`);
  return [
    parts.slice(0, MOST_MATCHES).map(partMatch),
    rest(parts.length, 'part'),
    texts.slice(0, MOST_MATCHES).map(({where, text}, i) => {
      const from = Math.max(0, text.toLowerCase().indexOf(query) - 50);
      return link(
          `text/${i}/${query}`, make('span.quiet', `${where}: `), from > 0 && '…',
          text.slice(from, from + 140), text.length > from + 140 && '…');
    }),
    rest(texts.length, 'line'),
    parts.length + texts.length === 0 &&
        withAttributes(make('p', 'Nothing in this report matches.'), {role: 'status'}),
  ];
}

function enableSearch() {
  const input = /** @type {HTMLInputElement} */ (byId('search'));
  const [form, box] = [byId('find'), byId('matches')];
  const update = () => {
    const query = searchForm(input.value);
    box.hidden = query === '';
    fill(box, query && matchList(query));
  };
  input.addEventListener('input', update);
  input.addEventListener('click', update);
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    update();
    box.querySelector('a')?.click();
  });
  box.addEventListener(
      'click', (event) => box.hidden = Boolean(/** @type {Element} */ (event.target).closest('a')));
  form.addEventListener('keydown', (event) => {
    const step = {ArrowDown: 1, ArrowUp: -1}[event.key];
    if (event.key === 'Escape') {
      input.focus();
      box.hidden = true;
    }
    if (!step) return;
    event.preventDefault();
    if (box.hidden) update();
    /** @type {HTMLElement[]} */
    const stops = [input, ...box.querySelectorAll('a')];
    stops[stops.indexOf(/** @type {HTMLElement} */ (event.target)) + step]?.focus();
  });
  for (const type of ['pointerdown', 'focusin']) {
    document.addEventListener(type, (event) => box.hidden ||= !event.composedPath().includes(form));
  }
}
