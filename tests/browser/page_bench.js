// The size of report.html, and how soon it is usable. It leaves its files in the folder that it is
// given.

const fs = require('node:fs');
const {Tab, launchChromium} = require('./browser');
const {Fabric, SLOW, fault} = require('./fabrics');
const {findPart} = require('./paths');

const KINDS = [
  SLOW, 'loss, rate: 0.001', 'down', 'mtu, bytes: 1500', 'delay, time: 40us', 'narrow_pcie',
  'dim_optic', 'old_firmware', 'crc_errors', 'no_pfc'
];

function row(name, value, most) {
  console.log(`${name.padEnd(60)} ${value.toFixed(2).padStart(8)}  at most ${most}${
      value > most ? ' MISSED' : ''}`);
  if (value > most) process.exitCode = 1;
}

async function measure(name, shape, profile, {megabytes, seconds}) {
  const fabric = new Fabric(shape, 'name: pod-a');
  const cables = fabric.read('cabling.csv').split('\n').slice(1, -1).map((line) => line.split(','));
  const spread = (all, some) =>
      Array.from({length: some}, (_, i) => all[Math.floor((i + 0.43) * all.length / some)]);
  const ports = spread(cables.filter(([node]) => node.startsWith('gpu')), 14)
                    .map(([host, device]) => `port:${host}/${device.at(-1)}`);
  const uplinks = spread(cables.filter(([node]) => node.startsWith('leaf')), 6)
                      .map(([leaf, port]) => `uplink:${leaf}/${port}`);
  const [made] = fabric.simulate(profile, {
    faults: [
      ...ports.map((part, i) => fault(part, KINDS[i % 10])),
      ...uplinks.map((part, i) => fault(part, KINDS[i % 2]))
    ]
  });
  const kept = `${process.argv[2]}/${name}`;
  fs.copyFileSync(made, `${kept}.html`);
  const browser = await launchChromium();
  try {
    const times = [];
    for (let i = 0; i < 3; ++i) {
      const tab = await Tab.open(browser, made);
      times.push(await tab.page.evaluate(
          () => performance.getEntriesByName('usable')[0].startTime / 1000));
      if (i === 0) await tab.page.screenshot({path: `${kept}.png`});
      await findPart(tab, ports[0].slice('port:'.length), ports[0]);
      await tab.closeQuietly();
    }
    console.log(`A simulated ${profile} of the ${name} fabric, with 20 faults`);
    row('  report.html, MB', fs.statSync(made).size / 1e6, megabytes);
    row('  usable after, s (the median of three)', times.sort((a, b) => a - b)[1], seconds);
  } finally {
    await browser.close();
  }
}

(async () => {
  fs.mkdirSync(process.argv[2], {recursive: true});
  await measure('reference', '', 'acceptance', {megabytes: 10, seconds: 2});
  await measure(
      'largest', '--hosts 8192 --leaves-per-pod 32 --cores-per-spine 32', 'quick',
      {megabytes: 20, seconds: 3});
})();
