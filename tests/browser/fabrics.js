// Simulated fabrics and their reports, in a folder that goes away.

const assert = require('node:assert/strict');
const {spawnSync} = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'railcheck-browser-'));
process.on('exit', () => fs.rmSync(scratch, {recursive: true, force: true}));

class Fabric {
  // `shape` has make-fabric's flags, and `keys` more lines of the fabric file.
  constructor(shape, keys = '') {
    this.folder = fs.mkdtempSync(path.join(scratch, 'fabric-'));
    this.run(0, 'make-fabric', '.', ...shape.split(' ').filter(Boolean));
    this.edit('fabric.yaml', (text) => `${text}\n${keys}\n`);
    this.edit('cabling.csv', withPlaces);
  }

  path(...names) {
    return path.join(this.folder, ...names);
  }

  read(name) {
    return fs.readFileSync(this.path(name), 'utf8');
  }

  write(name, text) {
    fs.mkdirSync(path.dirname(this.path(name)), {recursive: true});
    fs.writeFileSync(this.path(name), text);
  }

  edit(name, change) {
    this.write(name, change(this.read(name)));
  }

  run(status, program, ...words) {
    const result = spawnSync(
        program, words, {cwd: this.folder, encoding: 'utf8', timeout: 1200000, maxBuffer: 1 << 28});
    assert.equal(
        result.status, status, `${program} ${words.join(' ')}: ${result.stdout}${result.stderr}`);
    return result.stdout;
  }

  // A run and its retests, each as {faults, waivers}. Returns their reports' files.
  simulate(profile, ...runs) {
    const folders = runs.map(({faults = [], waivers}, i) => {
      this.write(`run${i + 1}/faults.yaml`, `[${faults}]`);
      if (waivers) this.write(`run${i + 1}/waivers.yaml`, `[${waivers}]`);
      return `run${i + 1}`;
    });
    this.run(0, 'simulated_retests', 'fabric.yaml', profile, ...folders);
    return folders.map((folder) => this.path(folder, 'report.html'));
  }
}

// Four hosts to a rack, and the switches in racks of their own. Each cable gets a label.
function withPlaces(sheet) {
  const place = (node) => {
    const number = /\d+/.exec(node)[0] - 1;
    return node.startsWith('gpu') ?
        `A${String((number >> 2) + 1).padStart(3, '0')},${2 + 8 * (number % 4)}` :
        `${node[0].toUpperCase()}${String((number >> 3) + 1).padStart(2, '0')},${30 + number % 8}`;
  };
  const [heading, ...rows] = sheet.trim().split('\n');
  return [
    `${heading},a_rack,a_rack_unit,z_rack,z_rack_unit,label,length`,
    ...rows.map(
        (row, i) => `${row},${place(row.split(',')[0])},${place(row.split(',')[3])},C-${
            String(i + 1).padStart(5, '0')},${5 + i % 3 * 5} m`),
    ''
  ].join('\n');
}

const fault = (part, what) => `{part: "${part}", fault: ${what}}`;
const waiver = (part, kind, reason = 'a new riser is on order') =>
    `{part: "${part}", kind: ${kind}, reason: '${reason}', expires: 2999-01-01}`;

const SLOW = 'slow, factor: 0.5';

// A dozen mixed faults. Five ports share one finding, and one port has two.
function brokenPod() {
  const fabric = new Fabric('--hosts 32 --rails 4 --hosts-per-leaf 8 --spines 8', 'name: pod-a');
  const [report] = fabric.simulate('acceptance', {
    faults: [
      fault('port:gpu003/1', SLOW),
      fault('port:gpu003/1', 'no_ecn'),
      fault('port:gpu006/0', 'loss, rate: 0.001'),
      fault('port:gpu010/2', 'down'),
      fault('port:gpu013/3', 'mtu, bytes: 1500'),
      fault('port:gpu017/3', 'narrow_pcie'),
      fault('port:gpu021/0', 'dim_optic'),
      fault('port:gpu024/1', 'delay, time: 40us'),
      fault('port:gpu025/2', 'old_firmware'),
      fault('port:gpu026/0', 'old_firmware'),
      fault('port:gpu028/3', 'old_firmware'),
      fault('port:gpu027/0', 'old_firmware'),
      fault('port:gpu027/1', 'old_firmware'),
      fault('host:gpu031', 'down'),
      fault('uplink:leaf002/swp11', SLOW),
      fault('uplink:leaf015/swp13', 'loss, rate: 0.001'),
    ]
  });
  return {fabric, report};
}

// A handover that passes with waivers, an exclusion, skipped checks, and uplinks that no trace
// shows.
function acceptedPod(shape = '--hosts 64 --rails 8 --hosts-per-leaf 32 --spines 8') {
  const fabric = new Fabric(shape, `name: pod-a
expect: {firmware: 28.39.1002}
load_balancing: adaptive
exclude: [{hosts: gpu009, reason: its mainboard is being replaced}]
skip_checks: [qos.ecn, pcie.acs, system.memlock, uplinks.each]`);
  fabric.write(
      'faults.yaml',
      `[${[fault('port:gpu007/1', 'slow, factor: 0.8'), fault('port:gpu012/0', 'old_firmware')]}]`);
  fabric.write(
      'waivers.yaml',
      `[${
              [waiver('port:gpu007/1', 'low_bandwidth'),
               waiver('port:gpu012/0', 'firmware', 'it is flashed in January')]}]`);
  fabric.run(
      0, 'railcheck', 'simulate', 'handover', '--fabric', 'fabric.yaml', '--faults', 'faults.yaml',
      '--waivers', 'waivers.yaml', '--duration', '20s', '--out', 'signed');
  return {fabric, report: fabric.path('signed/report.html')};
}

// Each row as an object. No field of these files has a line break.
function readCsv(text) {
  const [names, ...rows] = text.trimEnd().split('\n').map(
      (line) => [...`${line},`.matchAll(/("(?:[^"]|"")*"|[^,]*),/g)].map(
          ([, field]) => field.replace(/^"|"$/g, '').replaceAll('""', '"')));
  return rows.map((row) => Object.fromEntries(names.map((name, i) => [name, row[i]])));
}

module.exports = {
  Fabric,
  SLOW,
  acceptedPod,
  brokenPod,
  fault,
  readCsv,
  waiver
};
