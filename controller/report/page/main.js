// Fills the page's sections, and drops those that have nothing to show.

/**
 * The maps come first, since findings link to their cells.
 * @type {[string, () => Content][]}
 */
const SECTIONS = [
  ['ports', portsSection],
  ['uplinks', uplinksSection],
  ['verdict', verdictHeader],
  ['coverage', coverageSection],
  ['repairs', repairsSection],
  ['findings', findingsSection],
  ['pairs', pairsSection],
  ['spread', spreadSection],
  ['workloads', workloadsSection],
  ['inventory', inventorySection],
  ['terms', termsSection],
  ['sign-off', signOffSection],
];

async function main() {
  for (const [id, build] of SECTIONS) {
    const content = build();
    if (content === null)
      byId(id).remove();
    else
      add(byId(id), content);
  }
  for (const section of document.querySelectorAll('section')) {
    byId('search').before(
        link(section.dataset.title ?? '', () => section.scrollIntoView(), section.id));
  }
  enableSearch();
  const first =
      details.matrices.find(
          ({rail}) => ports.some((port) => port.rail === rail && port.verdict === 'fail')) ??
      details.matrices[0];
  if (first) await showRail(first.rail);
  await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
  performance.mark('usable');
  // Printing cannot wait for the other rails, so they are drawn now, between the reader's clicks.
  for (const matrix of details.matrices) await drawRail(matrix);
  performance.mark('complete');
}

void main();
