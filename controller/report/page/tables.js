// Tables, and folds for what is long. Whatever does not print says so on the paper.

const ROWS_OPEN = 16;
const ROWS_PRINTED = 128;
const ROWS_A_PAGE = 4096;

/** @type {Map<string, boolean>} The folds that the reader has opened or closed, by id. */
const foldStates = new Map();
/** @type {{id: string, title: string, texts: () => string[], show: (row: number) => Element}[]} */
let unbuiltTables = [];

/**
 * @param {string} style
 * @param {string[]} heading
 * @param {Content[][]} rows
 */
function table(style, heading, rows) {
  /**
   * @param {Content} content
   * @param {number} column
   */
  const cell = (content, column) => style === 'cards' ?
      withAttributes(make('td', content && make('div', content)), {'data-name': heading[column]}) :
      make('td', content);
  const element = make(
      style === 'figures' ? 'table' : `table.${style}`,
      heading.length > 0 && make('thead', make('tr', heading.map((title) => make('th', title)))),
      make(
          'tbody',
          rows.map((cells) => make('tr', cells.map((content, i) => [cell(content, i), ' '])))));
  // It may scroll sideways, for which a keyboard must reach it.
  return style === 'figures' ? withAttributes(make('div.figures', element), {tabindex: 0}) :
                               element;
}

/**
 * Leaves out the columns of which nothing is known.
 * @param {string} style
 * @param {string[]} heading
 * @param {Content[][]} rows
 */
function knownTable(style, heading, rows) {
  const known = heading.map((_, i) => rows.some((row) => row[i] && row[i] !== '–'));
  return table(
      style, heading.filter((_, i) => known[i]),
      rows.map((row) => row.filter((_, i) => known[i]).map((cell) => cell || '–')));
}

/**
 * @param {{id: string, title: string, rows: number, elsewhere: string}} about `elsewhere` is a file
 *     that has it too.
 * @param {() => Content} build
 */
function fold({id, title, rows, elsewhere}, build) {
  const isLazy = rows > ROWS_PRINTED;
  const body = make(isLazy ? 'div.folded.lazy' : 'div.folded', !isLazy && build());
  const omission = make('p.on-paper.omission');
  /** @param {boolean} open */
  const set = (open) => {
    toggle.setAttribute('aria-expanded', String(open));
    if (!isLazy) return;
    fill(body, open && build());
    fill(
        omission,
        !open &&
            `Not printed here. See ${elsewhere}, or open this in report.html and print again.`);
  };
  const toggle = button(id, title, () => {
    foldStates.set(id, toggle.getAttribute('aria-expanded') === 'false');
    set(foldStates.get(id) === true);
  });
  set(foldStates.get(id) ?? rows <= ROWS_OPEN);
  return make('div.fold', toggle, make('p.on-paper', make('b', title)), omission, body);
}

/** @param {Element|null} element A fold's button, or anything within folds. */
function unfold(element) {
  for (let one = element?.closest('.fold'); one; one = one.parentElement?.closest('.fold')) {
    const toggle = /** @type {HTMLElement} */ (one.firstElementChild);
    if (toggle.getAttribute('aria-expanded') === 'false') toggle.click();
  }
}

/**
 * A table of any length, which the search can look into. The names of parts become links.
 * @template T
 * @param {{id: string, title: string, elsewhere: string}} about
 * @param {string[]} heading
 * @param {T[]} items
 * @param {(item: T) => string[]} cellsOf
 */
function longTable(about, heading, items, cellsOf) {
  const area = make('div');
  /** @param {number} first */
  const showFrom = (first) => {
    const some = items.slice(first, first + ROWS_A_PAGE);
    /**
     * @param {string} name
     * @param {number} row
     */
    const turn = (name, row) =>
        row >= 0 && row < items.length && button(`${about.id}-${name}`, name, () => {
          showFrom(row);
          (document.getElementById(`${about.id}-${name}`) ?? byId(about.id)).focus();
        });
    fill(
        area,
        some.length < items.length &&
            make(
                'div.tools',
                make(
                    'p',
                    `Rows ${thousands(first + 1)} to ${thousands(first + some.length)} of ${
                        thousands(items.length)}. See ${about.elsewhere} for all.`),
                turn('Previous', first - ROWS_A_PAGE), turn('Next', first + ROWS_A_PAGE)),
        knownTable(
            'figures', heading,
            some.map(
                (item) => cellsOf(item).map(
                    (cell) => /^(port|uplink|switch|host|gpu):\S+$/.test(cell) ? partLink(cell) :
                                                                                 cell))));
    return area;
  };
  if (items.length > ROWS_PRINTED) {
    unbuiltTables.push({
      ...about,
      texts: once(() => items.map((item) => cellsOf(item).filter(Boolean).join(' '))),
      show: (row) => {
        unfold(byId(about.id));
        return showFrom(row - row % ROWS_A_PAGE).querySelectorAll('tbody tr')[row % ROWS_A_PAGE];
      },
    });
  }
  return fold({...about, rows: items.length}, () => showFrom(0));
}
