// The panel that shows all that the report has of one part or rack.

/** @param {string} part */
function partLink(part) {
  return link(`part/${part}`, part);
}

/**
 * The hosts and switches that a rack holds, or that a GPU is in.
 * @param {string} part
 */
function nodesOf(part) {
  if (part.startsWith('gpu:')) return [part.replace(/^gpu(:.*)\/\d+$/, 'host$1')];
  if (!part.startsWith('rack:')) return [];
  return details.nodes.filter((node) => `rack:${node.rack}` === part).map((node) => node.part);
}

/**
 * @param {string} part
 * @return {(Port|Uplink)[]} The ports and uplinks that it is, or has.
 */
function cablesOf(part) {
  const [kind, name] = [part.slice(0, part.indexOf(':')), part.slice(part.indexOf(':') + 1)];
  if (kind === 'host') return index.portsByHost().get(name) ?? [];
  if (kind === 'rail') return ports.filter((port) => String(port.rail) === name);
  if (kind === 'rack') return [...new Set(nodesOf(part).flatMap(cablesOf))];
  if (kind === 'switch')
    return [
      ...ports.filter((port) => port.leaf === name),
      ...uplinks.filter((uplink) => uplink.upper === name || lowerEnd(uplink) === name)
    ];
  const cable = index.cables().get(wholePart(part));
  return cable ? [cable] : [];
}

/** @param {Port|Uplink} cable */
function figuresOf(cable) {
  if ('host' in cable) {
    return [
      ['Write', `${rate(cable.write_send_gbps)} out, ${rate(cable.write_receive_gbps)} in`],
      ['Read', `${rate(cable.read_send_gbps)} out, ${rate(cable.read_receive_gbps)} in`],
      ['Latency', `${time(cable.write_latency_us)} write, ${time(cable.read_latency_us)} read`],
      ['Measured in', sourceOf(cable.run)],
    ];
  }
  return [
    [
      'Carried',
      index.grouped().has(cable.part) ? 'tested only together with its switch\'s other uplinks' :
                                        `${rate(cable.up_gbps)} up, ${rate(cable.down_gbps)} down`
    ],
    ['Not proved', index.uncovered().get(cable.part) ?? ''],
    ['Measured in', sourceOf(cable.run)],
  ];
}

/** @param {Content[][]} rows Those without a value are left out. */
function factTable(rows) {
  const known = rows.filter(([, value]) => value);
  return known.length > 0 && table('facts', [], known);
}

/** @param {InventoryEntry} entry */
function hardwareFacts(entry) {
  return factTable([
    ['Near end', dotted(entry.a_end, rackPlace(entry.rack, entry.rack_unit))],
    ['Far end', dotted(entry.z_end, rackPlace(entry.z_rack, entry.z_rack_unit))],
    [
      'Cable',
      dotted(
          entry.label && `label ${entry.label}`, entry.cable,
          entry.length && `length ${entry.length}`)
    ],
    ['Module', dotted(entry.module_type, entry.serial && `serial ${entry.serial}`)],
    [
      'Light',
      dotted(
          light(entry.rx_dbm) && `${light(entry.rx_dbm)} received`,
          light(entry.tx_dbm) && `${light(entry.tx_dbm)} sent`)
    ],
    [
      'Far module',
      dotted(
          entry.z_serial && `serial ${entry.z_serial}`,
          light(entry.z_rx_dbm) && `${light(entry.z_rx_dbm)} received`)
    ],
    [
      'NIC',
      dotted(
          entry.board_id, entry.firmware && `firmware ${entry.firmware}`,
          entry.driver_version && `driver ${entry.driver_version}`)
    ],
    ['Server', dotted(entry.server, entry.kernel && `kernel ${entry.kernel}`)],
  ]);
}

/** @param {Port|Uplink} cable */
function cableFacts(cable) {
  const owners = 'host' in cable ?
      [`host:${cable.host}`, cable.leaf ? `switch:${cable.leaf}` : '', `rail:${cable.rail}`] :
                                          [`switch:${lowerEnd(cable)}`, `switch:${cable.upper}`];
  return [
    factTable([
      ['Verdict', badge(isWaived(cable) ? 'waived' : cable.verdict)], ...figuresOf(cable),
      ['Belongs to', make('div.links', owners.filter(Boolean).map(partLink))]
    ]),
    index.inventory().get(cable.part)?.map(hardwareFacts),
  ];
}

/** @param {string} part A host, a switch, a rail, a GPU or a rack. */
function groupFacts(part) {
  const node = index.nodes().get(part);
  const cables = cablesOf(part);
  const nodes = nodesOf(part);
  const verdicts = [...groupBy(cables, (cable) => cable.verdict)].map(
      ([verdict, some]) => `${thousands(some.length)} ${VERDICT_WORDS.get(verdict)}`);
  return [
    factTable([
      ['Not judged', node?.left_out],
      ['Place', node?.rack && link(`part/rack:${node.rack}`, rackPlace(node.rack, node.rack_unit))],
      [
        part.startsWith('gpu:') ? 'Belongs to' : 'Holds',
        nodes.length > 0 && make('div.links', nodes.map(partLink))
      ],
      ['Cables', verdicts.join(', ')],
    ]),
    cables.length > 0 &&
        fold(
            {
              id: 'panel-cables',
              title: count(cables.length, 'cable'),
              rows: cables.length,
              elsewhere: 'report.json'
            },
            () => knownTable(
                'figures', ['Part', 'Verdict', 'Rate', 'Far end'],
                cables.map(
                    (cable) =>
                        [partLink(cable.part), badge(isWaived(cable) ? 'waived' : cable.verdict),
                         rate(
                             'host' in cable ?
                                 lower(cable.write_send_gbps, cable.write_receive_gbps) :
                                 lower(cable.up_gbps, cable.down_gbps)),
                         index.inventory().get(cable.part)?.[0].z_end ??
                             ('upper' in cable && cable.upper)]))),
  ];
}

/** @param {string} part */
function partPanel(part) {
  const cable = index.cables().get(wholePart(part));
  const findings = findingsOn(part);
  const facts = (cable ? cableFacts(cable) : groupFacts(part)).filter(Boolean);
  const repair = details.repairs.find((one) => wholePart(one.part) === wholePart(part));
  const history =
      controllerRoot !== undefined && !part.startsWith('rack:') &&
      withAttributes(
          make('a', 'Its history'),
          {href: `${controllerRoot}parts/${encodeURI(part).replace(/[#?]/g, encodeURIComponent)}`});
  return [
    make(
        'p.links', cellsOf(part).length > 0 && link(`map/${part}`, 'Show on the map'),
        repair && link(repair.id, 'Show in the repair list'), history),
    findings.length > 0 ?
        findings.map((number) => findingCard(number, 'panel-finding')) :
        make('p', facts.length > 0 ? 'No finding names it.' : 'This report has no result for it.'),
    facts,
  ];
}
