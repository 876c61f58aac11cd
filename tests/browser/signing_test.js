// A customer reads, searches and prints the report of a handover that passed.

const assert = require('node:assert/strict');
const {after, before, describe, it} = require('node:test');
const {DESK, PHONE, Tab, launchChromium} = require('./browser');
const {Fabric, SLOW, acceptedPod, fault, readCsv} = require('./fabrics');
const paths = require('./paths');

const PAPER = {
  width: 688,
  height: 1000
};  // A4 within its margins.

describe('signing', () => {
  let browser, fabric, report, tab;
  before(async () => {
    ({fabric, report} = acceptedPod());
    browser = await launchChromium();
    tab = await Tab.open(browser, report);
  });
  after(() => browser?.close());

  it('says on the first screen what was proved, how, and by name what was not', async () => {
    const [proved, unproved] = await tab.texts('#coverage > div');
    assert.match(
        proved,
        /502 ports passed, with RDMA traffic in both directions\. The slowest carried [\d.]+ Gb\/s, and the limit is/);
    assert.match(proved, /load tests passed: all-reduce rings.*a long run under full load/);
    for (
        const name of
            [/gpu007\/1 is slow.*It is not repaired, and is accepted until 2999-01-01: a new riser is on order/,
             /gpu009: excluded, and not tested.*its mainboard is being replaced/,
             /No single uplink of leaf\[001-016\] was proved.*may be dead, slow or lossy/,
             /whether ECN is on at the NICs \(qos\.ecn\)/,
             /PCIe ACS between NICs and GPUs/,
             /locked memory/,
             /Not part of this test: storage/,
    ])
      assert.match(unproved, name);
    assert.ok(
        await tab.page.$eval('#coverage', (section) => section.getBoundingClientRect().bottom) <
        DESK.height);
  });

  it('finds switches, racks, ports, labels, serials and excluded hosts', async () => {
    const row =
        readCsv(fabric.read('signed/inventory.csv')).find(({part}) => part === 'port:gpu040/5');
    assert.match(await paths.findPart(tab, 'leaf015', 'switch:leaf015'), /rack L02, U36/);
    assert.match(await paths.findPart(tab, 'SPINE03', 'switch:spine03'), /not proved/);
    assert.match(await paths.findPart(tab, 'A002', 'rack:A002'), /gpu007\/1 is slow.*host:gpu005/);
    assert.match(
        await paths.findPart(tab, 'gpu017/3', 'port:gpu017/3'), /PASS.*firmware 28\.39\.1002/);
    assert.match(await paths.findPart(tab, 'gpu009', 'host:gpu009'), /Excluded: its mainboard/);
    for (const name of [row.label, row.z_end, row.a_end, row.serial])
      assert.match(await paths.findPart(tab, name, row.part), / dBm received/);
    assert.deepEqual(
        await tab.page.$$eval('.cell.spot', (cells) => cells.map((cell) => cell.dataset.part)),
        [row.part]);
    assert.deepEqual(await tab.search('gpu999'), []);
  });

  it('finds every word that it prints, and text in tables that are closed', async () => {
    const paper = await tab.print(fabric.path('words.pdf'));
    const shown = await tab.page.$eval('main', (main) => main.innerText);
    // The paper breaks some words, and has lines of its own.
    const words =
        [...new Set(paper.match(/[a-z][\w./]{4,}\w/gi))].filter((word) => shown.includes(word));
    assert.ok(words.length > 300);
    const lost = await tab.page.evaluate(
        (words) => words.filter((word) => {
          const input = Object.assign(document.getElementById('search'), {value: word});
          input.dispatchEvent(new Event('input'));
          return !document.querySelector('#matches a');
        }),
        words);
    assert.deepEqual(lost, []);
    const other = await Tab.open(browser, report);
    await other.search('port:gpu063/7 pass');
    await other.page.keyboard.press('Enter');
    await other.untilSeen('tr.spot');
    assert.match(await other.text('tr.spot'), /^port:gpu063\/7 pass A016/);
    await other.closeQuietly();
    await tab.page.bringToFront();
    await tab.page.$eval(
        '#search',
        (input) =>
            input.dispatchEvent(new KeyboardEvent('keydown', {key: 'Escape', bubbles: true})));
  });

  it('loses nothing in silence when it is printed', async () => {
    await paths.printWithoutSilentLoss(tab, fabric);
    await tab.click('#cables');
    const serials = (await tab.print(fabric.path('opened.pdf'))).match(/SIM\d{6}/g);
    assert.equal(new Set(serials).size, 504);
    await tab.page.setViewport(PAPER);
    await tab.page.emulateMediaType('print');
    await tab.expectNoSidewaysScroll();
    await tab.page.emulateMediaType();
    await tab.page.setViewport(DESK);
    await tab.click('#cables');
  });

  it('has no colour or mark of failure, since it passed', async () => {
    assert.equal(
        await tab.page.$$eval('.fail, .failed, [data-state="fail"]', (all) => all.length), 0);
    assert.match(await tab.text('#checks tr:has(.waived)'), /firmware\.nic/);
    assert.ok(await tab.page.$('figure:has(#heatmap-1-rate) [data-state="waived"]'));
    assert.ok(await tab.page.$('svg .warn'));
  });

  it('colours no pair as good that is below the limit in the legend', async () => {
    const lines =
        await tab.page.$eval('#heatmap-0-rate', (canvas) => Array.from({length: 62}, () => {
          canvas.dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowRight'}));
          return canvas.closest('figure').querySelector('.readout').textContent;
        }));
    const ratesIn = (text) => text.match(/[\d.]+(?= Gb\/s)/g).map(Number);
    const limits = ratesIn(await tab.page.$eval(
        'figure:has(#heatmap-0-rate) [data-state="good"]', (key) => key.textContent));
    const good = lines.filter((line) => line.includes('within the limit')).flatMap(ratesIn);
    // Rates are rounded to 0.4 Gb/s.
    assert.ok(
        good.length > 50 && Math.min(...good) >= Math.min(...limits) - 0.2, `${good} ${limits}`);
  });

  it('is accessible at a desk and on a phone', async () => {
    await tab.expectAccessible();
    await tab.closeQuietly();
    const phone = await Tab.open(browser, report, PHONE);
    await phone.expectNoSidewaysScroll();
    await phone.search('gpu00');
    await phone.expectAccessible();
    await phone.closeQuietly();
  });

  it('takes neither a failed soak nor the soak of a repair for a long run that passed',
     async () => {
       for (const [profile, what, unproved] of [
                ['acceptance', SLOW, /Not part of this test: a long run/],
                ['soaked', 'outage, at: 5s, time: 2s', /Not passed in full: a long run/]]) {
         const pod = new Fabric(
             '--hosts 8 --rails 2 --hosts-per-leaf 4 --spines 4',
             'profiles: {soaked: [{pattern: line_rate}, {pattern: soak, duration: 20s}]}');
         const [, file] = pod.simulate(profile, {faults: [fault('port:gpu002/1', what)]}, {});
         const retest = await Tab.open(browser, file);
         const texts = await retest.texts('#coverage > div');
         assert.doesNotMatch(texts[0], /a long run/);
         assert.match(texts[0], /Repaired parts also passed/);
         assert.match(texts[1], unproved);
         await retest.closeQuietly();
       }
     });

  it('gives each red pair a finding, and tells long names apart', async () => {
    const pod = new Fabric('--hosts 8 --rails 2 --hosts-per-leaf 4 --spines 4');
    const long = (text) => text.replace(/gpu(?=[[\d])/g, 'hall-b-pod-seven-accelerator-node-');
    for (const file of ['fabric.yaml', 'cabling.csv']) pod.edit(file, long);
    const [file] = pod.simulate('acceptance', {
      faults: [
        fault('uplink:leaf001/swp5', 'loss, rate: 0.01'),
        long(fault('port:gpu002/1', 'slow, factor: 0.5'))
      ]
    });
    const named = await Tab.open(browser, file, PHONE);
    for (const labels
             of ['.rail.shown figure:first-child .down span',
                 '.rail.shown figure:first-child .across span',
                 '#ports .block div:not(.heading) span']) {
      assert.deepEqual(
          await named.texts(labels), ['001', '002', '003', '004', '005', '006', '007', '008']);
    }
    await named.expectNoSidewaysScroll();
    const pairs = await named.page.$$eval(
        'canvas', (canvases) => canvases.flatMap((canvas) => Array.from({length: 64}, (_, cell) => {
          const press = (key, times) => Array.from(
              {length: times}, () => canvas.dispatchEvent(new KeyboardEvent('keydown', {key})));
          [['ArrowUp', 8], ['ArrowLeft', 8], ['ArrowDown', cell >> 3], ['ArrowRight', cell % 8]]
              .forEach((step) => press(...step));
          const [red, green] = canvas.getContext('2d')
                                   .getImageData(96 * (cell % 8) + 6, 96 * (cell >> 3) + 6, 1, 1)
                                   .data;
          const readout = canvas.closest('figure').querySelector('.readout');
          return {
            isRed: red > 180 && green < 100,
            finding: readout.querySelector('a')?.textContent
          };
        })));
    assert.ok(pairs.every(({isRed, finding}) => isRed === (finding !== undefined)));
    assert.equal(new Set(pairs.flatMap(({finding}) => finding ?? [])).size, 2);
    await named.page.close();
  });
});
