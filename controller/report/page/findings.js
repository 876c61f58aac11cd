// Each finding, with its evidence.

/**
 * The numbers of the findings on a part, on what it belongs to, and on what belongs to it.
 * @param {string} name A part, or "rack:NAME".
 */
function findingsOn(name) {
  const part = wholePart(name);
  const cable = index.cables().get(part);
  const related = !cable ? [...nodesOf(part), ...cablesOf(part).map((one) => one.part)] :
      'host' in cable    ? [`host:${cable.host}`, `rail:${cable.rail}`, `switch:${cable.leaf}`] :
                           [`switch:${lowerEnd(cable)}`, `switch:${cable.upper}`];
  const suspects = [part, ...related].flatMap((one) => index.suspects().get(one) ?? []);
  // A GPU's fault is its host's, and none of the host's ports'.
  const own = suspects.filter(
      (suspect) => !suspect.part.startsWith('gpu:') ||
          (!cable && (!part.startsWith('gpu:') || suspect.part === part)));
  return [...new Set(own.map(({number}) => number))].sort((a, b) => a - b);
}

/** @param {number} number */
function findingHistory(number) {
  const {run} = report.findings[number];
  const ages =
      groupBy(index.repairs().get(String(number)) ?? [], ({age, since}) => `${age} ${since}`);
  return runs.length > 1 &&
      make('p.history', [...ages.values()].map(([repair]) => [ageOf(repair), '. ']),
           run && run !== report.run ? `Last found in ${sourceOf(run)}, and not tested since.` :
                                       'Found in the latest run.');
}

/**
 * @param {number} number
 * @param {string} prefix Of its ids, since a part's panel shows it too.
 */
function findingCard(number, prefix = 'finding') {
  const finding = report.findings[number];
  const suspects = () => make(
      'p.links', finding.suspects.map((part) => [partLink(part), ' ']),
      make('span.quiet', finding.kind));
  const id = `${prefix}-${number + 1}`;
  const rows = finding.suspects.length;
  return withAttributes(
      make(
          'article.finding',
          make('h3', badge(statusOf(finding)), ` ${number + 1}. `, prose(finding.summary)),
          rows <= ROWS_OPEN ?
              suspects() :
              fold(
                  {id: `${id}-parts`, title: count(rows, 'part'), rows, elsewhere: 'report.json'},
                  suspects),
          findingHistory(number),
          finding.evidence.length > 0 &&
              make('ul.evidence', finding.evidence.map((line) => make('li', line))),
          make('p', make('b', 'Action: '), prose(finding.action)),
          finding.waiver &&
              make(
                  'p', make('b', `Waived until ${finding.waiver.expires}: `),
                  finding.waiver.reason)),
      {id});
}

function findingsSection() {
  return report.findings.length > 0 &&
      [make('h2', 'Findings'), report.findings.map((_, number) => findingCard(number))];
}
