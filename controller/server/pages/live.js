// Keeps one of the controller's pages up to date in place, so that the focus, a selection and the
// scroll position stay where they are.
'use strict';

const SHORTEST_PAUSE_MS = 2000;

/** @param {Node} node */
function keyOf(node) {
  return node instanceof HTMLElement ?
      `${node.tagName} ${node.dataset.key ?? node.getAttribute('href') ?? ''}` :
      'text';
}

/**
 * Changes only what differs. Nodes are moved around the one with the focus, which a move would
 * lose.
 * @param {Node} old
 * @param {Node} fresh
 */
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const {name, value} of fresh.attributes) old.setAttribute(name, value);
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const child of [...old.childNodes].reverse()) {
    if (!spare.has(keyOf(child))) spare.set(keyOf(child), []);
    spare.get(keyOf(child))?.push(child);
  }
  const wanted = [...fresh.childNodes].map((child) => {
    const kept = spare.get(keyOf(child))?.pop();
    if (kept) update(kept, child);
    return kept ?? child;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  let next = old.firstChild;
  for (const child of wanted) {
    if (child === next || child.contains(document.activeElement)) {
      next = child.nextSibling;
    } else {
      old.insertBefore(child, next);
    }
  }
}

async function keepUpToDate() {
  const banner = /** @type {HTMLElement} */ (document.getElementById('connection'));
  let heard = new Date();
  for (let pause = SHORTEST_PAUSE_MS;;) {
    await new Promise((resume) => setTimeout(resume, pause));
    if (document.hidden) continue;
    const began = performance.now();
    const text =
        await fetch(location.href, {signal: /** @type {any} */ (AbortSignal).timeout(60000)})
            .then((answer) => answer.status < 500 ? answer.text() : '')
            .catch(() => '');
    const page = new DOMParser().parseFromString(text, 'text/html');
    const [old, fresh] = [document, page].map((one) => one.querySelector('#connection + main'));
    const notice = fresh ? '' :
                           `The controller does not answer. This is how things stood at ${
                               heard.toISOString().slice(11, 19)} UTC.`;
    if (banner.textContent !== notice) banner.textContent = notice;
    if (!old || !fresh) continue;
    heard = new Date();
    update(old, fresh);
    document.title = page.title;
    // A large page must not keep the controller busy.
    pause = Math.max(SHORTEST_PAUSE_MS, 5 * (performance.now() - began));
  }
}

document.forms[0].addEventListener('submit', (event) => {
  event.preventDefault();
  const name = /** @type {HTMLInputElement} */ (document.getElementById('search')).value.trim();
  location.assign(document.forms[0].action + encodeURI(name).replace(/[#?]/g, encodeURIComponent));
});
void keepUpToDate();
