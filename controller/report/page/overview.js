// The verdict, what was covered, the repair list and the findings.

const MOST_SUSPECTS = 8;

/** What the verdict is about. */
function scopeFacts() {
  const {hosts, parts, rails} = report;
  if (parts && parts.length > 0) {
    const more = parts.length - MOST_SUSPECTS;
    const listed = parts.slice(0, MOST_SUSPECTS).join(', ');
    return [`only ${listed}` + (more > 0 ? ` and ${thousands(more)} more` : '')];
  }
  const share = hosts && hosts.selected !== hosts.total ? `${thousands(hosts.selected)} of ` : '';
  return [
    hosts ? share + count(hosts.total, 'host') : '',
    rails.length > 0 ? count(rails.length, 'rail') : '',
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
  const facts = [
    ...scopeFacts(),
    when(report.started),
    runs.length > 1 && `after ${count(runs.length - 1, 'retest')}`,
    tally('warn') > 0 && count(tally('warn'), 'warning'),
  ];
  byId('verdict').className = report.verdict;
  return [
    make('div.word', report.verdict),
    make(
        'div', make('h1', [report.fabric, report.profile].filter(Boolean).join(': ')),
        make('p', meaning ?? ''), make('p.quiet', facts.filter(Boolean).join(' · '))),
    make(
        'div.flags', report.simulated ? make('span.flag', 'Simulated: no packet was sent') : null,
        report.state === 'finished' ? null :
                                      make('span.flag', `Incomplete: the run is ${report.state}`)),
  ];
}

/**
 * @param {string} title
 * @param {Counted} counted
 */
function meter(title, {planned, measured}) {
  const bar = make('i');
  bar.style.width = `${planned === 0 ? 0 : 100 * measured / planned}%`;
  return make(
      'div.meter', make('span', title),
      make('b', planned === 0 ? 'none planned' : `${thousands(measured)} of ${thousands(planned)}`),
      make('div.bar', bar));
}

function coverageSection() {
  const {coverage, hosts} = report;
  const skipped = report.checks.filter((check) => check.status === 'skipped').length;
  const unknown = report.checks.filter((check) => check.status === 'unknown').length;
  const beyond = report.checks.filter((check) => check.status === 'beyond_hardware').length;
  const unjudged = coverage?.pairs.rate_not_judged ?? 0;
  const limits = [
    ...(hosts?.excluded ?? [])
        .map((one) => `Excluded: ${one.hosts}${one.reason && `, ${one.reason}`}`),
    hosts?.borrowed && `Partners only, not judged: ${hosts.borrowed}`,
    unjudged > 0 &&
        `The rate of ${
            count(
                unjudged,
                'pair')}. They are reachable, and were slow only while the test itself crowded their path`,
    report.grouped_uplinks.length > 0 &&
        `${
            count(
                report.grouped_uplinks.length,
                'uplink')} one by one. Each leaf's were tested together`,
    report.uplinks.length === 0 && 'Links between switches',
    coverage?.uplinks.left_out &&
        `${
            count(
                coverage.uplinks.left_out,
                'uplink')} of these hosts' leaves, which no path between the chosen ports crosses`,
    coverage?.ports.left_out &&
        count(coverage.ports.left_out, 'waived port') + ' in the workloads and any soak',
    skipped > 0 && `${count(skipped, 'host check')}, skipped`,
    unknown > 0 && `${count(unknown, 'host check')}, for want of facts`,
    beyond > 0 && `${count(beyond, 'host check')}, which the hardware cannot show`,
    ...Object.entries({nccl: 'NCCL', nvlink: 'NVLink', storage: 'Storage'})
        .filter(
            ([pattern]) => !report.workloads.some(
                (one) => one.pattern === pattern && one.status !== 'not_applicable'))
        .map(([, name]) => name),
    'The insides of switches. The fabric is seen from its hosts',
  ];
  return [
    make('h2', 'Covered'),
    coverage ?
        [
          meter('Ports', coverage.ports), meter('Pairs of ports', coverage.pairs),
          meter('Uplinks', coverage.uplinks)
        ] :
        null,
    make('h3', 'Not covered'),
    make(
        'ul.limits',
        report.gaps.map((gap) => make('li.gap', sentence(gap[0].toUpperCase() + gap.slice(1)))),
        limits.map((limit) => limit ? make('li', sentence(limit)) : null)),
  ];
}

/** @param {number} index */
function showFinding(index) {
  spotlight([byId(`finding-${index + 1}`)]);
}

/** @param {string} part */
function partLink(part) {
  return cellsOf(part).length === 0 ? make('span.part', part) :
                                      link(make('span.part', part), () => showPart(part), 'ports');
}

/** @param {Repair[]} repairs Of one finding, in one rack. */
function repairRow(repairs) {
  const index = repairs[0].finding;
  const finding = report.findings[index];
  const places = repairs.slice(0, 3).map(
      (repair) => make(
          'div', link(repair.a_end || repair.part, () => showPart(repair.part), 'ports'),
          repair.z_end && ` ↔ ${repair.z_end}`,
          make(
              'span.quiet',
              repair.z_rack && repair.z_rack !== repair.rack ? ` (${repair.z_rack})` : ''),
          repair.serial && make('div.quiet', `serial ${repair.serial}`)));
  return make(
      'tr', make('td.rack', repairs[0].rack || '–'),
      make(
          'td.place', places,
          repairs.length > 3 ? make('div.quiet', `and ${thousands(repairs.length - 3)} more`) :
                               null),
      make(
          'td', link(`${index + 1}.`, () => showFinding(index), `finding-${index + 1}`),
          ` ${finding?.summary ?? ''}`));
}

/**
 * The faults of earlier runs that a retest ended in one way.
 * @param {'fixed'|'accepted'|'no_longer_checked'} way
 * @param {string} title
 * @param {string} outcome
 */
function endedFaults(way, title, outcome) {
  const rows = report.earlier_runs.flatMap(
      (run, i) => run[way].map(
          (finding) =>
              [finding.summary, `failed in ${sourceOf(finding.run)}, ${outcome} in run ${i + 2}`]));
  return rows.length === 0 ? null : [make('h3', title), make('div.scroll', table([], rows))];
}

function repairsSection() {
  const groups = groupBy(details.repairs, (repair) => `${repair.finding} ${repair.rack}`);
  const list = table(['Rack', 'Where', 'What is wrong'], []);
  add(/** @type {Element} */ (list.lastElementChild), [...groups.values()].map(repairRow));
  return [
    make('h2', 'Repair list'),
    groups.size === 0 ?
        make(
            'p.empty',
            report.verdict === 'pass' ? 'Nothing to repair.' : 'No fault is confirmed so far.') :
        make('div.scroll', list),
    endedFaults('fixed', 'Repaired and retested', 'good'),
    endedFaults('accepted', 'Accepted under a changed limit', 'allowed'),
    endedFaults('no_longer_checked', 'No longer checked', 'skipped'),
  ];
}

/**
 * @param {Finding} finding
 * @param {number} index
 */
function findingCard(finding, index) {
  const more = finding.suspects.length - MOST_SUSPECTS;
  const card = make(
      'article.finding', make('h3', badge(statusOf(finding)), ` ${index + 1}. ${finding.summary}`),
      make(
          'p.suspects', finding.suspects.slice(0, MOST_SUSPECTS).map(partLink),
          more > 0 ? `and ${thousands(more)} more` : null, make('span.quiet', finding.kind),
          make('span.quiet', sourceOf(finding.run))),
      make('ul.evidence', finding.evidence.map((line) => make('li', line))),
      make('p', make('b', 'Action: '), finding.action),
      finding.waiver ?
          make('p', make('b', `Waived until ${finding.waiver.expires}: `), finding.waiver.reason) :
          null);
  card.id = `finding-${index + 1}`;
  return card;
}

function findingsSection() {
  return report.findings.length === 0 ? null :
                                        [make('h2', 'Findings'), report.findings.map(findingCard)];
}
