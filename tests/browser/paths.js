// The main paths through a report, which both browsers take.

const assert = require('node:assert/strict');
const {Tab} = require('./browser');
const {readCsv} = require('./fabrics');

async function readRepairList(tab, fabric) {
  const rows = readCsv(fabric.read('run1/repairs.csv'));
  assert.ok(rows.length >= 12);
  const shown = await tab.page.$$eval(
      '.place', (places) => places.map((place) => ({
                                         id: place.dataset.id,
                                         place: place.innerText,
                                         rack: place.closest('.rack').querySelector('h3').innerText,
                                         job: place.closest('.job').innerText,
                                       })));
  assert.deepEqual(shown.map(({id}) => id).sort(), rows.map(({id}) => id).sort());
  for (const row of rows) {
    const {place, rack, job} = shown.find(({id}) => id === row.id);
    assert.equal(rack, `Rack ${row.rack}`);
    for (const fact
             of [row.a_end, row.z_end, row.label, row.length, row.serial, `U${row.rack_unit}`,
                 row.id])
      assert.ok(place.includes(fact), `${fact} is not in ${place}`);
    assert.ok(job.includes(row.action.replaceAll('`', '')), `${row.action} is not in ${job}`);
  }
}

async function followEvidenceAndGoBack(tab) {
  const job = '.job:has([data-part="uplink:leaf015/swp13"])';
  await tab.click(`${job} a`, 'Evidence');
  await tab.untilSeen('.finding.spot');
  assert.match(await tab.text('.finding.spot'), /leaf015\/swp13 loses packets.*retest/);
  const address = await tab.page.evaluate(() => location.href);
  await tab.page.evaluate(() => history.back());
  await tab.untilSeen(job);
  await tab.until((job) => document.activeElement.matches(`${job} a`), job);

  const colleague = await Tab.open(tab.page.browser(), address);
  await colleague.untilSeen('.finding.spot');
  assert.match(await colleague.text('.finding.spot'), /leaf015\/swp13/);
  await colleague.closeQuietly();
  await tab.page.bringToFront();
}

async function openCellWithTwoFindings(tab) {
  await tab.click('.cell[data-part="port:gpu003/1"]');
  await tab.untilSeen('#panel-title');
  assert.match(await tab.text('#panel .finding h3'), /is slow.*ECN|ECN.*is slow/);
  assert.match(await tab.page.evaluate(() => location.href), /#part\/port:gpu003\/1$/);
  assert.deepEqual(await tab.texts('#tip'), []);
  await tab.page.evaluate(() => history.back());
  await tab.untilSeen('.cell[data-part="port:gpu003/1"]');
}

async function printRepairList(tab, fabric) {
  const paper = await tab.print(fabric.path('repairs.pdf'));
  let from = 0;
  for (const row of readCsv(fabric.read('run1/repairs.csv'))) {
    from = paper.indexOf(`Rack ${row.rack} `, from);
    assert.ok(
        from >= 0 && paper.includes(row.label, from) && paper.replace(/- /g, '-').includes(row.id),
        `${row.part} is not under its rack`);
  }
}

// Each table is on the paper whole, or the paper says that it is not, and where to find it.
async function printWithoutSilentLoss(tab, fabric) {
  const paper = await tab.print(fabric.path('signed.pdf'));
  const has = (text) => paper.replace(/ /g, '').includes(text.replace(/\s/g, ''));
  const folds = await tab.page.$$eval(
      'main .fold',
      (folds) => folds.map(
          (fold) => ({
            title: fold.firstChild.textContent,
            rows: [...fold.querySelectorAll('tbody tr')].map((row) => row.firstChild.textContent),
          })));
  assert.ok(folds.some(({rows}) => rows.length > 16) && folds.some(({rows}) => rows.length === 0));
  for (const {title, rows} of folds) {
    assert.ok(has(title), title);
    if (rows.length === 0)
      assert.ok(
          new RegExp(`${
                         title.replace(
                             /[()]/g,
                             '.')} (Page \\d+ of \\d+ )?Not printed here\\. See \\w+\\.(csv|json)`)
              .test(paper),
          title);
    for (const row of rows) assert.ok(has(row), `${row}, of ${title}`);
  }
  for (const text
           of ['What was not proved', 'gpu009', 'Rail 0: write bandwidth', 'Rail 1: write latency',
               'Accepted by'])
    assert.ok(has(text), text);
  assert.doesNotMatch(paper, /\bFAIL\b/);
}

async function findPart(tab, query, part) {
  assert.match((await tab.search(query))[0] ?? '', new RegExp(`^${part}( |$)`), query);
  await tab.page.keyboard.press('Enter');
  await tab.untilText('#panel[open] h2', part.replace('rack:', 'Rack '));
  const text = await tab.text('#panel');
  await tab.page.keyboard.press('Escape');
  await tab.until(() => !document.getElementById('panel').open && location.hash === '');
  return text;
}

module.exports = {
  findPart,
  followEvidenceAndGoBack,
  openCellWithTwoFindings,
  printRepairList,
  printWithoutSilentLoss,
  readRepairList
};
