// The repair list: every part that someone must go to, by rack.

const PLACES_DRAWN = 2000;  // The racks after these are drawn when they are opened.

// Ticks are the reader's own, and stay in this browser. One that stores nothing forgets them.
const ticks = {
  /** @type {Set<string>} */
  done: new Set(),
  key: () => `railcheck ticks ${report.run}`,
  load() {
    try {
      this.done = new Set(JSON.parse(localStorage.getItem(this.key()) ?? '[]'));
    } catch {
    }
  },
  /** @param {string} place */
  toggle(place) {
    if (!this.done.delete(place)) this.done.add(place);
    try {
      localStorage.setItem(this.key(), JSON.stringify([...this.done]));
    } catch {
    }
  },
};

/** @param {Repair} repair */
function ageOf({age, since}) {
  const run = `run ${since + 1}, ${when(runs[since].started)}`;
  return age &&
      [badge(age), {new: ` in ${run}`, lasting: ` since ${run}`, came_back: ` in ${run}`}[age]];
}

/**
 * @param {Repair} repair
 * @param {number} number Among the report's.
 */
function placeLine(repair, number) {
  const name = repair.a_end || repair.part || 'The whole fabric';
  const key = `${repair.id} ${repair.a_end}`;
  const box = withAttributes(
      make('input'), {type: 'checkbox', id: `tick-${number}`, 'aria-label': `Done: ${name}`});
  box.toggleAttribute('checked', ticks.done.has(key));
  box.addEventListener('change', () => ticks.toggle(key));
  const unit = rackPlace('', repair.rack_unit);
  const far = rackPlace(repair.z_rack, repair.z_rack_unit);
  return withAttributes(
      make(
          'div.place', box,
          make(
              'div',
              make(
                  'p', make('b', repair.part ? link(`part/${repair.part}`, name) : name),
                  unit && ` (${unit})`),
              repair.z_end && make('p', `to ${repair.z_end}`, far && ` (${far})`),
              repair.label && make('p', 'Label ', make('b', repair.label)),
              make(
                  'p.quiet',
                  dotted(
                      repair.cable, repair.length && `length ${repair.length}`,
                      repair.serial && `serial ${repair.serial}`,
                      repair.z_serial && `far serial ${repair.z_serial}`, repair.id)),
              repair.age && make('p', ageOf(repair)))),
      {'data-id': repair.id, 'data-part': repair.part});
}

/** @param {[number, Repair][]} places Of one finding, in one rack. */
function jobCard(places) {
  const [, {finding: number, status}] = places[0];
  const finding = report.findings[number];
  const elsewhere = (index.repairs().get(String(number))?.length ?? 0) - places.length;
  return make(
      'div.job', make('div', places.map(([i, repair]) => placeLine(repair, i))),
      make(
          'div',
          make(
              'p', status !== 'failed' && [badge(status), ' '], prose(sentence(finding.summary)),
              finding.end && ` The faulty end is ${finding.end}.`),
          make('p', make('b', 'Action: '), prose(finding.action)),
          finding.waiver &&
              make(
                  'p',
                  sentence(`Not repaired. Waived until ${finding.waiver.expires}: ${
                      finding.waiver.reason}`)),
          make(
              'p', link(`finding-${number + 1}`, `Evidence: finding ${number + 1}`),
              elsewhere > 0 &&
                  make('span.quiet', ` It has ${count(elsewhere, 'more part')} in other racks.`))));
}

function rackLists() {
  const racks = groupBy(details.repairs.entries(), ([, repair]) => repair.rack);
  return [...racks].map(([rack, places]) => {
    const jobs =
        () => [...groupBy(places, ([, repair]) => String(repair.finding)).values()].map(jobCard);
    const isLate = places[places.length - 1][0] >= PLACES_DRAWN;
    const title = rack ? `Rack ${rack}` : racks.size > 1 && 'Without a rack';
    return make(
        'div.rack', title && make('h3', title),
        isLate ? fold(
                     {
                       id: `rack-${rack}`,
                       title: count(places.length, 'part'),
                       rows: Infinity,
                       elsewhere: 'repairs.csv'
                     },
                     jobs) :
                 jobs());
  });
}

/** @param {string} id Of a row of repairs.csv. */
function placesWithId(id) {
  const repair = details.repairs.find((one) => one.id === id);
  if (repair) unfold(document.getElementById(`rack-${repair.rack}`));
  return [...document.querySelectorAll(`.place[data-id="${CSS.escape(id)}"]`)];
}

function endedFaults() {
  return [
    ['fixed', 'Repaired and retested', 'Passed in'],
    ['accepted', 'Not repaired: accepted under a changed limit', 'Allowed since'],
    ['no_longer_checked', 'Not repaired: no longer checked', 'Unchecked since']
  ].map(([how, title, words]) => {
    const faults = details.ended.filter((fault) => fault.how === how);
    return faults.length > 0 &&
        make(`div.ended.${how}`, make('h3', title),
             fold(
                 {
                   id: `ended-${how}`,
                   title: count(faults.length, 'fault'),
                   rows: faults.length,
                   elsewhere: 'report.json'
                 },
                 () => table(
                     'cards', ['State', 'Parts', 'What was wrong', 'Last found in', words],
                     faults.map(
                         ({finding, run}) =>
                             [badge(how), make('div.links', finding.suspects.map(partLink)),
                              finding.summary, sourceOf(finding.run), `run ${run + 1}`]))));
  });
}

function printRepairs() {
  document.body.classList.add('only-repairs');
  addEventListener(
      'afterprint', () => document.body.classList.remove('only-repairs'), {once: true});
  print();
}

function repairsSection() {
  ticks.load();
  const statuses = groupBy(details.repairs, (repair) => repair.status);
  const totals =
      Object
          .entries({failed: 'to repair', not_tested: 'that could not be tested', waived: 'waived'})
          .flatMap(
              ([status, words]) => statuses.has(status) ?
                  `${count(statuses.get(status)?.length ?? 0, 'part')} ${words}` :
                  []);
  return [
    make('h2', 'Repair list'),
    totals.length === 0 ?
        make(
            'p.empty',
            report.verdict === 'pass' ? 'Nothing to repair.' : 'No fault is confirmed so far.') :
        [
          make(
              'div.tools',
              make(
                  'p', `${totals.join(', ')}.`,
                  make('span.on-paper', 'repairs.csv has the same list.')),
              downloadButton('repairs.csv'),
              button('print-repairs', 'Print this list', printRepairs)),
          rackLists()
        ],
    endedFaults(),
  ];
}
