// Drives Chromium or Firefox, on files and on loopback only.

const assert = require('node:assert/strict');
const {execFileSync} = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const {pathToFileURL} = require('node:url');
const puppeteer = require('puppeteer-core');

const DESK = {
  width: 1400,
  height: 900
};
const PHONE = {
  width: 390,
  height: 844,
  hasTouch: true,
  isMobile: true
};
const PATIENCE_MS = 120000;

function onPath(name) {
  const found = process.env.PATH.split(':')
                    .map((folder) => path.join(folder, name))
                    .find((file) => fs.existsSync(file));
  return found ?? assert.fail(`${name} is not installed`);
}

function launchChromium() {
  const args =
      ['--disable-gpu', '--disable-quic', '--disable-component-update', '--no-proxy-server'];
  if (process.getuid() === 0) args.push('--no-sandbox');
  return puppeteer.launch({executablePath: onPath('chromium'), args, timeout: PATIENCE_MS});
}

function launchFirefox() {
  return puppeteer.launch(
      {browser: 'firefox', executablePath: onPath('firefox-esr'), timeout: PATIENCE_MS});
}

class Tab {
  static async open(browser, place, viewport = DESK) {
    const tab = new Tab();
    tab.page = await browser.newPage();
    tab.complaints = [];
    tab.requests = [];
    tab.page.setDefaultTimeout(PATIENCE_MS);
    tab.page.on('pageerror', (error) => tab.complaints.push(error.message));
    tab.page.on('console', (message) => tab.complaints.push(message.text()));
    tab.page.on('request', (request) => tab.requests.push(request.url()));
    await tab.page.setViewport(viewport);
    await tab.page.goto(/^(http|file):/.test(place) ? place : pathToFileURL(place).href);
    await tab.drawn();
    return tab;
  }

  drawn() {
    return this.until(
        () => document.readyState === 'complete' &&
            (!document.getElementById('data') ||
             performance.getEntriesByName('complete').length > 0));
  }

  until(condition, ...values) {
    return this.page.waitForFunction(condition, {polling: 50}, ...values);
  }

  untilText(selector, text) {
    return this.until(
        (selector, text) => [...document.querySelectorAll(selector)].some(
            (element) => element.innerText.includes(text)),
        selector, text);
  }

  // As a reader sees it: without what is hidden, and with single spaces.
  texts(selector) {
    return this.page.$$eval(
        selector,
        (elements) => elements.filter((element) => element.getClientRects().length > 0)
                          .map((element) => element.innerText.replace(/\s+/g, ' ').trim()));
  }

  async text(selector) {
    return (await this.texts(selector)).join(' ');
  }

  async click(selector, text = '') {
    const element = await this.page.evaluateHandle((selector, text) => {
      const found = [...document.querySelectorAll(selector)].find(
          (one) => one.getClientRects().length > 0 && one.textContent.includes(text));
      found.scrollIntoView({block: 'center', inline: 'center'});
      return found;
    }, selector, text);
    await element.click();
  }

  async search(query) {
    await this.page.focus('#search');
    await this.page.$eval('#search', (input) => input.select());
    await this.page.keyboard.type(query);
    return this.texts('#matches a');
  }

  async tabTo(selector, text = '') {
    for (let presses = 0; presses < 300; ++presses) {
      await this.page.keyboard.press('Tab');
      if (await this.page.evaluate(
              (selector, text) => document.activeElement.matches(selector) &&
                  document.activeElement.textContent.includes(text),
              selector, text))
        return;
    }
    assert.fail(`the Tab key does not reach ${selector} ${text}`);
  }

  // Until its top is on the screen, with nothing over it.
  untilSeen(selector) {
    return this.until((selector) => {
      const element = document.querySelector(selector);
      const box = element?.getBoundingClientRect();
      return box && element.contains(document.elementFromPoint(box.left + 3, box.top + 3));
    }, selector);
  }

  // The paper's text, with single spaces.
  async print(file) {
    await this.page.pdf({path: file, format: 'A4', timeout: PATIENCE_MS});
    return execFileSync('pdftotext', ['-raw', file, '-'], {encoding: 'utf8'}).replace(/\s+/g, ' ');
  }

  async emulate(features) {
    this.session ??= await this.page.createCDPSession();
    await this.session.send(
        'Emulation.setEmulatedMedia',
        {features: Object.entries(features).map(([name, value]) => ({name, value}))});
  }

  async expectAccessible() {
    await this.page.evaluate(require('axe-core').source);
    for (const features of [{'prefers-color-scheme': 'dark'}, {'forced-colors': 'active'}, {}]) {
      await this.emulate(features);
      // axe-core reads the page's own colours even where the browser replaces them.
      const rules = {'color-contrast': {enabled: !features['forced-colors']}};
      const {violations} =
          await this.page.evaluate((rules) => axe.run({rules, resultTypes: ['violations']}), rules);
      const serious =
          violations.filter(({impact}) => impact === 'serious' || impact === 'critical');
      assert.deepEqual(
          serious.map(({id, nodes}) => `${id}: ${nodes[0].target} ${nodes[0].failureSummary}`), [],
          JSON.stringify(features));
    }
  }

  async expectNoSidewaysScroll() {
    assert.ok(
        await this.page.evaluate(() => document.documentElement.scrollWidth) <=
        this.page.viewport().width);
  }

  // A report asks for nothing but itself, and the browser has no complaint.
  async closeQuietly() {
    assert.deepEqual(this.complaints, []);
    assert.deepEqual(
        this.requests.filter((url) => !/^(data|blob):|\/report\.html(#|$)/.test(url)), []);
    await this.page.close();
  }
}

module.exports = {
  DESK,
  PHONE,
  Tab,
  launchChromium,
  launchFirefox
};
