// An operator watches the pages of a real controller, whose agents are simulated.

const assert = require('node:assert/strict');
const {spawn} = require('node:child_process');
const {once} = require('node:events');
const {after, before, describe, it} = require('node:test');
const {DESK, PHONE, Tab, launchChromium} = require('./browser');
const {Fabric, SLOW, fault} = require('./fabrics');

const MARKUP = '<img src=x onerror=alert(1)>';

describe('the controller\'s pages', () => {
  const fabric = new Fabric('--hosts 6 --rails 2 --hosts-per-leaf 3 --spines 3', `name: '${MARKUP}'
probe: {duration: 20ms}
exclude: [{hosts: gpu006, reason: on loan}]
drain_command: ['true', '{host}']
resume_command: ['true', '{host}']
profiles: {endless: [{pattern: line_rate}, {pattern: per_rail, duration: 1m}]}`);
  const children = new Set();
  const hosts = new Map();
  let browser, controller, home, grpc = '127.0.0.1:0', http = '127.0.0.1:0';

  function start(program, ...words) {
    const child = spawn(program, words, {
      cwd: fabric.folder,
      stdio: ['ignore', 'ignore', 'pipe'],
      timeout: 600000,
      killSignal: 'SIGKILL'
    });
    children.add(child.on('exit', () => children.delete(child)));
    child.log = '';
    child.stderr.on('data', (text) => child.log += text);
    return child;
  }

  async function stop(child) {
    child.kill();
    child.kill('SIGCONT');
    await once(child, 'exit');
  }

  async function startController() {
    controller = start(
        'railcheck-controller', '--fabric', 'fabric.yaml', '--state-dir', 'state', '--listen', grpc,
        '--http', http);
    await new Promise((listens, fails) => {
      controller.stderr.on('data', () => /HTTP on port \d+/.test(controller.log) && listens());
      controller.on('close', () => fails(new Error(controller.log)));
    });
    [grpc, http] = [/listens on port (\d+)/, /HTTP on port (\d+)/].map(
        (pattern) => `127.0.0.1:${pattern.exec(controller.log)[1]}`);
    process.env.RAILCHECK_CONTROLLER = grpc;
  }

  const open = (path, viewport) => Tab.open(browser, `http://${http}/${path}`, viewport);

  before(async () => {
    await startController();
    fabric.write('faults.yaml', `[${fault('port:gpu002/1', SLOW)}]`);
    for (const host of ['gpu001', 'gpu002', 'gpu003', 'gpu004', 'gpu005'])
      hosts.set(host, start('simulated_hosts', grpc, 'fabric.yaml', 'faults.yaml', host));
    browser = await launchChromium();
    home = await open('');
  });
  after(() => Promise.all([browser?.close(), ...[...children].map(stop)]));

  it('updates in place, and keeps the focus and what was typed', async () => {
    await home.untilText('.totals', '5 of 5');
    await home.page.type('#search', 'gpu002/1');
    await home.tabTo('main a', 'gpu002');
    await home.page.evaluate(() => window.focused = document.activeElement);
    fabric.run(1, 'railcheck', 'run', 'quick');
    fabric.run(0, 'railcheck', 'hold', 'switch:spine03', '--reason', MARKUP);
    await home.untilText('[data-key="Holds and drains"]', 'spine03');
    await home.untilText('[data-key="Holds and drains"]', 'DRAINED');
    assert.ok(await home.page.evaluate(() => window.focused === document.activeElement));
    assert.match(
        await home.text('[data-key="Open findings"]'),
        /FAIL port:gpu002\/1 gpu002\/1 is slow.*replace the cable/);
    assert.match(
        await home.text('[data-key="Hosts that are not healthy"]'),
        /CRITICAL gpu002 .*EXCLUDED gpu006 on loan/);
    assert.match(await home.text('[data-key="Latest runs"]'), /FAIL 2\d+-\d+-\w+ quick/);
    assert.ok(
        (await home.text('h1')).includes(MARKUP) &&
        await home.page.evaluate(() => document.images.length === 0));
  });

  it('has a page for each part, with its history', async () => {
    await home.page.focus('#search');
    await Promise.all([home.page.waitForNavigation(), home.page.keyboard.press('Enter')]);
    assert.match(
        await home.text('main'),
        /^port:gpu002\/1 gpu002 mlx5_1 \(rack A001\) <-> leaf003 swp2.*is slow.*History.*FAIL .* quick [\d.]+ Gb\/s.* dBm low_bandwidth/);
    await Promise.all([home.page.waitForNavigation(), home.click('[data-key="History"] a')]);
    await home.untilText('#panel', 'gpu002/1 is slow');
    await Promise.all([home.page.waitForNavigation(), home.click('#panel a', 'Its history')]);
    await Promise.all([home.page.waitForNavigation(), home.click('main a', 'switch:leaf003')]);
    assert.match(await home.text('main'), /^switch:leaf003.*gpu002\/1 is slow/);
    await Promise.all([home.page.waitForNavigation(), home.click('nav a', 'Home')]);
    assert.deepEqual(home.complaints, []);
  });

  it('outlives a restart', async () => {
    await stop(controller);
    await home.untilText('#connection', 'does not answer');
    assert.match(await home.text('main'), /gpu002\/1 is slow/);
    await startController();
    await home.until(() => document.getElementById('connection').textContent === '');
    await home.untilText('.totals', '5 of 5');
  });

  it('shows a run\'s progress, and its report refreshes and links back', async () => {
    fabric.run(0, 'railcheck', 'release', 'switch:spine03');
    const command = start('railcheck', 'run', 'endless');
    await home.untilText('[data-key="In progress"]', 'endless');
    await home.expectAccessible();
    await Promise.all([home.page.waitForNavigation(), home.click('[data-key="In progress"] a')]);
    await home.untilText('#repairs', 'gpu002/1 is slow');
    assert.match(await home.text('#verdict'), /the run is running/);
    await home.tabTo('#repairs a', 'Evidence');
    await stop(command);
    await home.untilText('#verdict', 'the run is cancelled');
    await home.until(() => document.activeElement.textContent.startsWith('Evidence'));
    await Promise.all([home.page.waitForNavigation(), home.click('#home a')]);
    assert.match(await home.text('[data-key="Latest runs"]'), /endless.*cancelled/);
  });

  it('lists unresponsive agents first, and misses no excluded host', async () => {
    await stop(hosts.get('gpu003'));
    hosts.get('gpu005').kill('SIGSTOP');
    const agents = await open('agents');
    const command = start('railcheck', 'probe', 'gpu004/0', 'gpu005/0');
    await agents.untilText('tbody tr:first-child', 'UNRESPONSIVE');
    assert.deepEqual(
        (await agents.texts('tbody td:nth-child(2)')),
        ['gpu005', 'gpu003', 'gpu001', 'gpu002', 'gpu004', 'gpu006']);
    assert.match(
        await agents.text('main'), /3 of 5 are connected\. The fabric file excludes 1 more host/);
    if (children.has(command)) await stop(command);
    await agents.page.close();
  });

  it('is accessible on every page, at a desk and on a phone', async () => {
    for (const path
             of ['', 'findings', 'hosts', 'runs', 'agents', 'parts/host:gpu002',
                 'parts/port:gpu002/1', `parts/${encodeURIComponent(MARKUP)}`]) {
      for (const viewport of [DESK, PHONE]) {
        const tab = await open(path, viewport);
        await tab.expectNoSidewaysScroll();
        await tab.expectAccessible();
        assert.equal(await tab.page.evaluate(() => document.images.length), 0);
        await tab.page.close();
      }
    }
  });
});
