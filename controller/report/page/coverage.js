// The verdict, and in plain words what was proved and what was not.

const MOST_NAMED = 8;

/**
 * @param {string[]} names
 * @param {string} address Where the rest are.
 */
function someNames(names, address) {
  const more = names.length - MOST_NAMED;
  return [
    names.slice(0, MOST_NAMED).join(', '),
    more > 0 && [' ', link(address, `and ${thousands(more)} more`)]
  ];
}

function scopeFacts() {
  const {hosts, parts, rails} = report;
  if (parts.length > 0)
    return [`only ${parts.length > MOST_NAMED ? count(parts.length, 'part') : parts.join(', ')}`];
  /**
   * @param {number} some
   * @param {number} all
   * @param {string} noun
   */
  const share = (some, all, noun) =>
      (some < all ? `${thousands(some)} of ` : '') + count(Math.max(some, all), noun);
  return [
    hosts && share(hosts.selected, hosts.total, 'host'),
    rails.length > 0 && share(rails.length, details.rails, 'rail')
  ];
}

function verdictHeader() {
  const statuses = groupBy(report.findings, statusOf);
  /** @param {string} status */
  const tally = (status) => statuses.get(status)?.length ?? 0;
  const meaning = {
    pass: 'All that was planned was measured, and ' +
        (tally('waived') > 0 ? `nothing fails but ${count(tally('waived'), 'waived fault')}.` :
                               'nothing fails.'),
    fail: `${count(tally('fail'), 'fault')} must be repaired.`,
    incomplete: 'Some of what was planned was not measured, so this is no pass.',
  }[report.verdict];
  byId('verdict').className = report.verdict;
  return [
    make('div.word', report.verdict),
    make(
        'div', make('h1', [report.fabric, report.profile].filter(Boolean).join(': ')),
        make('p', meaning),
        make(
            'p.quiet',
            dotted(
                ...scopeFacts(), when(report.started),
                runs.length > 1 && `after ${count(runs.length - 1, 'retest')}`,
                tally('warn') > 0 && count(tally('warn'), 'warning')))),
    make(
        'div.flags', report.simulated && make('span.flag', 'Simulated: no packet was sent'),
        report.state !== 'finished' && make('span.flag', `Incomplete: the run is ${report.state}`)),
  ];
}

/**
 * @param {string} title
 * @param {Counted} counted
 */
function meter(title, {planned, measured}) {
  const bar = make('i');
  bar.style.width = `${100 * measured / planned}%`;
  return planned > 0 &&
      make('div.meter', make('span', title),
           make('b', `${thousands(measured)} of ${thousands(planned)}`), make('div.bar', bar));
}

/** @param {{verdict: string}} cable */
function hasPassed({verdict}) {
  return verdict === 'pass' || verdict === 'warn';
}

/** @param {{part: string, verdict: string}} cable */
function isWaived({part, verdict}) {
  return verdict === 'warn' && findingsOn(part).some((number) => report.findings[number].waiver);
}

function provedPorts() {
  const good = ports.filter((port) => hasPassed(port) && !isWaived(port));
  /** @type {Port|undefined} */
  let slowest;
  let [least, latest] = [Infinity, 0];
  for (const port of good) {
    const gbps = lower(port.write_send_gbps, port.write_receive_gbps) ?? Infinity;
    if (gbps < least) [slowest, least] = [port, gbps];
    latest = Math.max(latest, port.write_latency_us ?? 0);
  }
  return good.length > 0 && [
    link('ports', `${count(good.length, 'port')} passed`),
    ', with RDMA traffic in both directions.',
    slowest &&
        ` The slowest carried ${rate(least)}${
            slowest.limit_gbps ? `, and the limit is ${rate(slowest.limit_gbps)}` : ''}.`,
    latest > 0 &&
        ` The highest latency was ${time(latest)}${
            details.write_latency_limit_us ?
                `, and the limit is ${time(details.write_latency_limit_us)}` :
                ''}.`,
  ];
}

function provedUplinks() {
  const good = uplinks.filter((uplink) => hasPassed(uplink) && !isWaived(uplink));
  const ways = Object
                   .entries({
                     pinned_flows: 'test traffic that was steered over each',
                     switch_counters: 'the switches\' own counters'
                   })
                   .filter(([way]) => good.some((uplink) => uplink.proved_by.includes(way)))
                   .map(([, words]) => words);
  return good.length > 0 && [
    link('uplinks', `${count(good.length, 'link')} between switches passed`), ', one by one',
    ways.length > 0 && `, as shown by ${ways.join(' and by ')}`, '.'
  ];
}

// Without the soaks that retests add for what was repaired.
function ownWorkloads() {
  return report.workloads.filter(({stage}) => stage <= details.stages);
}

function provedList() {
  const workloads =
      new Set(ownWorkloads().filter(({status}) => status === 'pass').map(({pattern}) => pattern));
  for (const {pattern, status} of ownWorkloads()) {
    if (status !== 'pass' && status !== 'not_applicable') workloads.delete(pattern);
  }
  const checks = report.checks.filter(({status}) => status === 'pass')
                     .map(({check}) => index.titles.get(check) ?? check);
  return [
    provedPorts(),
    provedUplinks(),
    workloads.size > 0 &&
        [
          link('workloads', `${count(workloads.size, 'load test')} passed`),
          `: ${[...workloads].map((name) => index.titles.get(name) ?? name).join('; ')}.`
        ],
    report.workloads.some(({stage, status}) => stage > details.stages && status === 'pass') &&
        'Repaired parts also passed a run under load of their own.',
    checks.length > 0 &&
        [
          link(
              'checks', `${count(checks.length, 'check')} of the hardware and its settings passed`),
          `${checks.length > 3 ? ', among them' : ':'} ${checks.slice(0, 3).join('; ')}.`
        ],
  ];
}

function hostsNotProved() {
  const {hosts} = report;
  if (!hosts) return [];
  return [
    ...hosts.excluded.map(
        (one) =>
            [make('b', one.hosts),
             sentence(`: excluded, and not tested${
                 one.reason && `. The reason given: ${one.reason}`}`)]),
    report.parts.length > 0 && ['Any part but ', someNames(report.parts, 'runs'), '.'],
    report.parts.length === 0 && details.unselected_hosts &&
        `${details.unselected_hosts}: not selected for this run.`,
    hosts.borrowed && `${hosts.borrowed}: used as partners, and not judged.`,
    report.parts.length === 0 && report.rails.length < details.rails &&
        `Any rail but ${report.rails.map(({rail}) => rail).join(', ')}.`,
  ];
}

function waivedFaults() {
  const waived = report.findings.flatMap(
      (finding, number) => finding.waiver ? {...finding, ...finding.waiver, number} : []);
  return [
    ...waived.slice(0, MOST_NAMED)
        .map(
            ({number, summary, expires, reason}) =>
                [badge('waived'), ' ', link(`finding-${number + 1}`, prose(summary)),
                 sentence(`. It is not repaired, and is accepted until ${expires}: ${reason}`)]),
    waived.length > MOST_NAMED &&
        link('repairs', count(waived.length - MOST_NAMED, 'more waived fault')),
  ];
}

function linksNotProved() {
  const {coverage} = report;
  const unjudged = coverage?.pairs.rate_not_judged ?? 0;
  const [leftUplinks, leftPorts] = [coverage?.uplinks.left_out ?? 0, coverage?.ports.left_out ?? 0];
  return [
    report.grouped_uplinks.length > 0 &&
        `No single uplink of ${
            details.grouped_leaves ||
            'the leaves'} was proved. Each switch's uplinks were only loaded together, so any one of the ${
            thousands(report.grouped_uplinks.length)} may be dead, slow or lossy.`,
    report.thinned ? 'Retention has dropped the results for each part and each check.' :
                     uplinks.length === 0 && 'No link between switches was tested.',
    leftUplinks > 0 && `No test crossed ${count(leftUplinks, 'uplink')} of these hosts' leaves.`,
    leftPorts > 0 && `The load tests left out ${count(leftPorts, 'waived port')}.`,
    unjudged > 0 &&
        `The rate of ${
            count(
                unjudged,
                'pair')} of ports was not judged. They connect, and were slow only while the test itself crowded their path.`,
  ];
}

function testsNotDone() {
  const checks = Object
                     .entries({
                       skipped: 'Not checked, since the fabric file skips it',
                       unknown: 'Not checked everywhere, since it could not be read',
                       beyond_hardware: 'Not checked everywhere, since the hardware cannot show it',
                     })
                     .map(([status, words]) => {
                       const names = report.checks.filter((check) => check.status === status)
                                         .map(({check}) => titleOf(check));
                       return names.length > 0 && `${words}: ${names.join('; ')}.`;
                     });
  /** @param {string} pattern */
  const stagesOf = (pattern) => ownWorkloads().filter((one) => one.pattern === pattern);
  const inapplicable = ownWorkloads().filter(
      ({pattern}) => stagesOf(pattern).every(({status}) => status === 'not_applicable'));
  const absent =
      Object
          .entries(
              {soak: 'a long run under load', nccl: 'NCCL', nvlink: 'NVLink', storage: 'storage'})
          .filter(([pattern]) => stagesOf(pattern).length === 0);
  return [
    ...checks,
    ...ownWorkloads()
        .filter(({status}) => status === 'warn')
        .map(({pattern,
               summary}) => sentence(`Not passed in full: ${titleOf(pattern)}; ${summary}`)),
    ...inapplicable.map(
        ({pattern, summary}) => sentence(`Not tested: ${titleOf(pattern)}; ${summary}`)),
    absent.length > 0 && `Not part of this test: ${absent.map(([, name]) => name).join(', ')}.`,
    !report.thinned && !report.checks.some(({check}) => check.startsWith('switch.')) &&
        'The switches\' own counters, optics and software were not read.',
  ];
}

function coverageSection() {
  const {coverage} = report;
  /** @param {Content[]} items */
  const list = (items) => items.filter(Boolean).map((item) => make('li', item));
  const proved = list(provedList());
  return [
    make(
        'div', make('h2', 'What was proved'),
        proved.length > 0 ? make('ul', proved) : !report.thinned && make('p', 'Nothing so far.'),
        coverage &&
            [
              meter('Ports measured', coverage.ports),
              meter('Pairs of ports measured', coverage.pairs),
              meter('Uplinks measured one by one', coverage.uplinks)
            ]),
    make(
        'div', make('h2', 'What was not proved'),
        make('ul', report.gaps.map((gap) => make('li.gap', prose(sentence(capital(gap))))), list([
               ...waivedFaults(), ...hostsNotProved(), ...linksNotProved(), ...testsNotDone()
             ]))),
  ];
}
