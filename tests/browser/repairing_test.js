// A technician works from the report of a failed run, and of its retests.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const {after, before, describe, it} = require('node:test');
const {PHONE, Tab, launchChromium} = require('./browser');
const {Fabric, SLOW, brokenPod, fault, readCsv, waiver} = require('./fabrics');
const paths = require('./paths');

const SMALL = '--hosts 8 --rails 2 --hosts-per-leaf 4 --spines 4';

describe('repairing', () => {
  let browser, fabric, report;
  before(async () => {
    ({fabric, report} = brokenPod());
    browser = await launchChromium();
  });
  after(() => browser?.close());

  it('lists every part with its place, label and action, and saves the CSV', async () => {
    const tab = await Tab.open(browser, report);
    await paths.readRepairList(tab, fabric);
    assert.match(
        await tab.text('.job:has([data-part="host:gpu031"])'), /NOT TESTED gpu031: no agent/);
    const session = await browser.target().createCDPSession();
    await session.send(
        'Browser.setDownloadBehavior',
        {behavior: 'allow', downloadPath: fabric.path('saved'), eventsEnabled: true});
    for (const name of ['repairs.csv', 'inventory.csv']) {
      const saved = new Promise(
          (done) =>
              session.on('Browser.downloadProgress', ({state}) => state === 'completed' && done()));
      await tab.click('button', `Save ${name}`);
      await saved;
      assert.equal(fabric.read(`saved/${name}`), fabric.read(`run1/${name}`));
    }
    await tab.closeQuietly();
  });

  it('works on a phone', async () => {
    const tab = await Tab.open(browser, report, PHONE);
    await paths.readRepairList(tab, fabric);
    await tab.expectNoSidewaysScroll();
    await tab.untilSeen('#repairs h2');
    assert.deepEqual(
        await tab.page.$$eval(
            '#opening *',
            (all) => all.filter(
                            (one) => getComputedStyle(one).overflowY !== 'visible' &&
                                one.scrollHeight > one.clientHeight)
                         .map((one) => one.className)),
        []);
    const heights = await tab.page.$$eval(
        '#repairs :is(a, button)', (all) => all.map((one) => one.getBoundingClientRect().height));
    assert.ok(Math.min(...heights) >= 40, `a link is ${Math.min(...heights)} px high`);
    await tab.page.tap('#menu');
    await tab.page.tap('#links a[href="#findings"]');
    await tab.untilSeen('#findings h2');
    await tab.page.$eval(
        '.cell[data-part="port:gpu003/1"]', (cell) => cell.scrollIntoView({block: 'center'}));
    await tab.page.tap('.cell[data-part="port:gpu003/1"]');
    await tab.untilSeen('#panel .evidence');
    assert.deepEqual(await tab.texts('#tip'), []);
    await tab.expectAccessible();
    await tab.closeQuietly();
  });

  it('prints by rack, with tick boxes that are remembered', async () => {
    const tab = await Tab.open(browser, report);
    await tab.click('[data-part="port:gpu010/2"] input');
    await tab.page.reload();
    await tab.drawn();
    assert.deepEqual(
        await tab.page.$$eval('.place:has(:checked)', (all) => all.map((one) => one.dataset.part)),
        ['port:gpu010/2']);
    await paths.printRepairList(tab, fabric);
    await tab.page.evaluate(() => window.print = () => {});
    await tab.click('button', 'Print this list');
    assert.match(
        await tab.print(fabric.path('list.pdf')),
        /^(?!.*(Sign-off|What was proved)).*Repair list.*Rack L02/);
    await tab.page.emulateMediaType('print');
    assert.equal(
        (await tab.texts('.place input')).length, readCsv(fabric.read('run1/repairs.csv')).length);
    await tab.closeQuietly();
  });

  it('has addresses that Back and a colleague can follow', async () => {
    const tab = await Tab.open(browser, report);
    await paths.followEvidenceAndGoBack(tab);
    await paths.openCellWithTwoFindings(tab);
    await tab.closeQuietly();
    const {id} =
        readCsv(fabric.read('run1/repairs.csv')).find(({part}) => part === 'port:gpu027/1');
    const byId = await Tab.open(browser, `file://${report}#${id}`);
    await byId.untilSeen('.place.spot[data-part="port:gpu027/1"]');
    await byId.closeQuietly();
  });

  it('works by keyboard alone', async () => {
    const tab = await Tab.open(browser, report);
    await tab.tabTo('[data-part="port:gpu003/1"] input');
    await tab.page.keyboard.press('Space');
    await tab.tabTo('a', 'gpu003');
    await tab.page.keyboard.press('Enter');
    await tab.untilSeen('#panel-title');
    await tab.tabTo('#panel a', 'Show on the map');
    await tab.page.keyboard.press('Enter');
    await tab.untilSeen('.cell.spot[data-part="port:gpu003/1"]');
    await tab.tabTo('#pairs a', 'Rail 1');
    await tab.page.keyboard.press('Enter');
    await tab.untilText('.rail.shown', 'Rail 1');
    await tab.tabTo('.rail.shown canvas');
    for (const key of ['ArrowDown', 'ArrowDown']) await tab.page.keyboard.press(key);
    assert.match(
        await tab.text('.rail.shown .readout'),
        /gpu003 → gpu001 · [\d.]+ Gb\/s · beyond the limit, by a fault \d+\. gpu003\/1 is slow/);
    await tab.expectAccessible();
    await tab.closeQuietly();
  });

  it('tells new, lasting, fixed and returned faults apart', async () => {
    const pod = new Fabric(SMALL);
    const slow = (...hosts) =>
        ({faults: hosts.map((host) => fault(`port:gpu00${host}/${host % 2}`, SLOW))});
    const reports = pod.simulate(
        'quick', slow(1, 2, 3, 4), slow(1, 4, 5),
        {faults: [...slow(1, 2, 4, 5).faults, fault('port:gpu007/0', 'old_firmware')]});
    const tab = await Tab.open(browser, reports[2]);
    const ageOf = (part) => tab.text(`.place[data-part="${part}"] p:has(.badge)`);
    assert.match(await ageOf('port:gpu001/1'), /^LASTING since run 1, 20\d\d-/);
    assert.match(await ageOf('port:gpu002/0'), /^CAME BACK in run 3/);
    assert.match(await ageOf('port:gpu007/0'), /^NEW in run 3/);
    assert.deepEqual(await tab.texts('.ended.fixed a'), ['port:gpu003/1']);
    const idOf = (run) =>
        readCsv(pod.read(`run${run}/repairs.csv`)).find(({part}) => part === 'port:gpu002/0').id;
    assert.equal(idOf(3), idOf(1));
    await tab.expectAccessible();
    await tab.closeQuietly();
  });

  it('shows nothing as repaired that was only waived', async () => {
    const pod = new Fabric(SMALL);
    const [kept, mended] = [fault('port:gpu002/1', SLOW), fault('port:gpu006/0', SLOW)];
    const reports = pod.simulate(
        'acceptance', {faults: [kept, mended]},
        {faults: [kept], waivers: [waiver('port:gpu002/1', 'low_bandwidth')]});
    const tab = await Tab.open(browser, reports[1]);
    const statesOf = (rail) => tab.page.$$eval(
        `figure:has(#heatmap-${rail}-rate) [data-state]`,
        (keys) => keys.map((key) => key.dataset.state));
    assert.deepEqual(
        [await statesOf(0), await statesOf(1)], [['good', 'fixed'], ['good', 'waived']]);
    assert.deepEqual(await tab.texts('.ended.fixed a'), ['port:gpu006/0']);
    assert.match(
        await tab.text('.job'),
        /gpu002 mlx5_1.*LASTING since run 1.*WAIVED.*Not repaired\. Waived until 2999-01-01/);
    await tab.closeQuietly();
  });

  it('keeps outside text as text', async () => {
    const text = '</script><img src=x onerror=alert(1)>';
    const pod = new Fabric(SMALL, `name: '${text}'\nexclude: [{hosts: gpu006, reason: '${text}'}]`);
    pod.edit(
        'cabling.csv', (sheet) => sheet.replaceAll('A001', text).replaceAll('C-0', `${text}#%`));
    const [hostile] = pod.simulate('quick', {
      faults: [fault('port:gpu002/1', SLOW)],
      waivers: [waiver('host:gpu002', 'low_bandwidth', text)]
    });
    pod.run(0, 'xmllint', '--noout', 'run1/junit.xml');
    const tab = await Tab.open(browser, hostile);
    for (const section of ['h1', '#coverage', '#repairs', '#findings', '#inventory'])
      assert.ok((await tab.text(section)).includes(text), section);
    await tab.search(`rack ${text}`);
    await tab.page.keyboard.press('Enter');
    await tab.untilText('#panel', 'host:gpu004');
    assert.equal(await tab.page.evaluate(() => document.images.length), 0);
    await tab.closeQuietly();
  });

  it('says what a partial run left out', async () => {
    const pod = new Fabric(SMALL);
    pod.write('down.yaml', `[${fault('host:gpu001', 'down')}]`);
    for (const [status, flags, expected] of [
             [0, '--parts port:gpu002/1', /only port:gpu002\/1 .*Any part but port:gpu002\/1/],
             [
               0, '--hosts gpu[001-004] --rails 1',
               /4 of 8 hosts · 1 of 2 rails.*gpu\[005-008\]: not selected.*Any rail but 1/
             ],
             [
               3, '--hosts gpu001 --faults down.yaml',
               /INCOMPLETE.*Not measured: 2 ports.*1 part that could not be tested/
             ],
    ]) {
      fs.rmSync(pod.path('part'), {recursive: true, force: true});
      pod.run(
          status, 'railcheck', 'simulate', 'quick', '--fabric', 'fabric.yaml', '--out', 'part',
          ...flags.split(' '));
      const tab = await Tab.open(browser, pod.path('part/report.html'));
      assert.match(await tab.text('#verdict, #opening'), expected);
      await tab.closeQuietly();
    }
  });
});
