// Fills the page, follows its addresses, and keeps a running report up to date.
//
// After the # an address has an element's id, such as finding-3; a repair's id; part/NAME for its
// panel; map/NAME for its cells; rail/NUMBER; or text/NUMBER/QUERY for a match of the search.

const SHORTEST_REFRESH_MS = 3000;

/** @type {Record<string, () => Content>} */
const SECTIONS = {
  verdict: verdictHeader,
  repairs: repairsSection,
  coverage: coverageSection,
  findings: findingsSection,
  ports: portsSection,
  pairs: pairsSection,
  uplinks: uplinksSection,
  spread: spreadSection,
  workloads: workloadsSection,
  inventory: inventorySection,
  terms: termsSection,
  'sign-off': signOffSection,
};

const panel = /** @type {HTMLDialogElement} */ (byId('panel'));

// A selector that finds the focused element again, once it has been drawn anew.
function focusSelector() {
  const element = document.activeElement;
  const within = element?.closest('[id]');
  if (!element || !within) return '';
  const href = element.getAttribute('href');
  return `#${CSS.escape(within.id)}` +
      (within === element || !href ? '' : ` [href="${CSS.escape(href)}"]`);
}

/** @param {string} selector */
function restoreFocus(selector) {
  if (selector) /** @type {HTMLElement|null} */
    (document.querySelector(selector))?.focus({preventScroll: true});
}

function render() {
  unbuiltTables = [];
  cellsByPart.clear();
  for (const [id, build] of Object.entries(SECTIONS)) {
    fill(byId(id), build());
    byId(id).hidden = !byId(id).hasChildNodes();
  }
  // A technician needs the list first, and a customer what was proved.
  const isRepairing = report.verdict === 'fail';
  byId('opening').classList.toggle('repairing', isRepairing);
  byId('opening').append(byId(isRepairing ? 'coverage' : 'repairs'));
  fill(byId('links'), [
    ...document.querySelectorAll('section')
  ].map((section) => !section.hidden && link(section.id, section.dataset.title)));
  document.title = report.headline;
}

/** @param {string} part */
function openPanel(part) {
  const title = withAttributes(
      make('h2', part.replace(/^rack:/, 'Rack ')), {id: 'panel-title', tabindex: -1});
  fill(
      panel, make('div.title', title, button('close', 'Close', () => panel.close())),
      partPanel(part));
  spotlight(cellsOf(part));
  if (!panel.open) panel.showModal();
  return title;
}

function address() {
  try {
    return decodeURIComponent(location.hash.slice(1));
  } catch {
    return '';  // It was cut short in the middle of an escape.
  }
}

/** @param {boolean} moves Whether to take the reader there. After Back, the browser does. */
async function followAddress(moves) {
  const [, kind, rest] = /^([^/]*)\/?(.*)$/s.exec(address()) ?? [];
  byId('tip').hidden = true;
  if (kind === 'part') {
    const title = openPanel(rest);
    if (moves) {
      title.focus();
      panel.scrollTop = 0;
    }
    return;
  }
  panel.close();
  if (kind === 'rail') await showRail(Number(rest));
  const targets =
      (kind === 'map' ? cellsOf(rest) :
           kind === 'text' ?
                        [textsMatching(rest.slice(rest.indexOf('/') + 1))[parseInt(rest)]?.show()] :
           kind.startsWith('F-') ? placesWithId(kind) :
                                   [document.getElementById(kind === 'rail' ? 'pairs' : kind)])
          .flatMap((target) => target ?? []);
  const [first] = /** @type {HTMLElement[]} */ (targets);
  const isSection = first?.matches('section');
  spotlight(isSection ? [] : targets);
  if (!first || !moves) return;
  unfold(first);
  const rail = [...railViews].find(([, view]) => view.panel.contains(first));
  if (rail) await showRail(rail[0]);
  first.scrollIntoView({
    block: isSection || first.offsetHeight > innerHeight / 2 ? 'start' : 'center',
    inline: 'nearest'
  });
  if (kind === 'rail' && first.contains(document.activeElement)) return;
  const focused = /** @type {HTMLElement} */ (first.closest('.grid') ?? first);
  if (!focused.hasAttribute('tabindex')) focused.tabIndex = -1;
  focused.focus({preventScroll: true});
}

function enableAddresses() {
  addEventListener('hashchange', async () => {
    const state = history.state;
    if (!state) history.replaceState({}, '');
    await followAddress(!state);
    restoreFocus(state?.focus ?? '');
  });
  document.addEventListener('click', (event) => {
    const anchor = /** @type {Element} */ (event.target).closest('a[href^="#"]');
    if (!anchor) return;
    byId('menu').setAttribute('aria-expanded', 'false');
    history.replaceState({focus: focusSelector()}, '');
    // The browser tells of no change then.
    if (anchor.getAttribute('href') === location.hash) void followAddress(true);
  });
  panel.addEventListener('close', () => {
    if (!panel.open && address().startsWith('part/'))
      history.pushState({}, '', location.href.split('#')[0]);
  });
  panel.addEventListener('click', (event) => {
    if (event.target === panel && event.offsetX < 0) panel.close();
  });
  addEventListener('keydown', (event) => byId('tip').hidden ||= event.key === 'Escape');
  addEventListener('scroll', () => byId('tip').hidden = true);
  byId('menu').addEventListener(
      'click',
      () => byId('menu').setAttribute(
          'aria-expanded', String(byId('menu').getAttribute('aria-expanded') === 'false')));
}

// Printing cannot wait for the other rails, so they are drawn between the reader's clicks.
async function drawAllRails() {
  for (const matrix of details.matrices) await drawRail(matrix);
}

/** @param {string} json */
async function redraw(json) {
  await loadData(json);
  const [focus, top] = [focusSelector(), scrollY];
  render();
  await showRail();
  await followAddress(false);
  restoreFocus(focus);
  scrollTo({top});
  await drawAllRails();
}

/** @param {string} shown The data that the page has. */
async function refreshWhileRunning(shown) {
  let pause = SHORTEST_REFRESH_MS;
  while (report.state === 'running' || report.state === 'queued') {
    await new Promise((resume) => setTimeout(resume, pause));
    if (document.hidden) continue;
    const began = performance.now();
    const text = await fetch(
                     `${controllerRoot}runs/${report.run}/report.html`,
                     {signal: /** @type {any} */ (AbortSignal).timeout(120000)})
                     .then((answer) => answer.ok ? answer.text() : '')
                     .catch(() => '');
    const fresh =
        new DOMParser().parseFromString(text, 'text/html').getElementById('data')?.textContent;
    fill(
        byId('connection'),
        !fresh && 'The controller does not answer. This is the last report that it gave.');
    if (!fresh) continue;
    if (fresh !== shown) await redraw(shown = fresh);
    // A large report takes the controller seconds to draw up.
    pause = Math.max(SHORTEST_REFRESH_MS, 5 * (performance.now() - began));
  }
}

async function main() {
  const json = byId('data').textContent ?? '';
  await loadData(json);
  render();
  if (controllerRoot !== undefined)
    fill(
        byId('home'),
        withAttributes(
            make('a', '← railcheck'),
            {href: controllerRoot, 'aria-label': 'railcheck: the controller\'s home'}));
  enableSearch();
  enableAddresses();
  await showRail();
  history.replaceState({}, '');
  await followAddress(true);
  await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
  performance.mark('usable');
  await drawAllRails();
  performance.mark('complete');
  if (controllerRoot !== undefined) await refreshWhileRunning(json);
}

void main();
