// The main paths, and printing, in Firefox.

const assert = require('node:assert/strict');
const {after, before, describe, it} = require('node:test');
const {Tab, launchFirefox} = require('./browser');
const {acceptedPod, brokenPod} = require('./fabrics');
const paths = require('./paths');

describe('Firefox', () => {
  let browser;
  before(async () => browser = await launchFirefox());
  after(() => browser?.close());

  it('repairs', async () => {
    const {fabric, report} = brokenPod();
    const tab = await Tab.open(browser, report);
    await paths.readRepairList(tab, fabric);
    await paths.followEvidenceAndGoBack(tab);
    await paths.openCellWithTwoFindings(tab);
    await paths.printRepairList(tab, fabric);
    await tab.closeQuietly();
    const phone = await Tab.open(browser, report, {width: 390, height: 844});
    await phone.expectNoSidewaysScroll();
    await phone.closeQuietly();
  });

  it('signs', async () => {
    const {fabric, report} = acceptedPod('--hosts 40 --rails 4 --hosts-per-leaf 10 --spines 4');
    const tab = await Tab.open(browser, report);
    assert.match(await paths.findPart(tab, 'gpu009', 'host:gpu009'), /Excluded: its mainboard/);
    assert.match(await paths.findPart(tab, 'leaf015', 'switch:leaf015'), /rack L02/);
    await paths.printWithoutSilentLoss(tab, fabric);
    await tab.closeQuietly();
  });
});
