// Finds hosts by name, rack or module serial.

const MOST_MATCHES = 8;

/** @param {string} query In lower case. */
function hostsMatching(query) {
  const found = [...portsByHost]
                    .filter(
                        ([, own]) => own.some(
                            (port) => [port.host, port.rack, port.hardware?.module_serial].some(
                                (text) => text?.toLowerCase().includes(query))))
                    .map(([host]) => host);
  const exact = found.find((host) => host.toLowerCase() === query);
  return exact === undefined ? found : [exact];
}

/** @param {string} host */
function hostCard(host) {
  const own = portsByHost.get(host) ?? [];
  const findings = findingsOn([`host:${host}`, ...own.map((port) => port.part)]);
  return [
    make('h3', host), portTable(own),
    findings.map(
        (i) => make(
            'p', badge(statusOf(report.findings[i])), ' ',
            link(
                report.findings[i].summary,
                () => {
                  byId('matches').hidden = true;
                  showFinding(i);
                },
                `finding-${i + 1}`)))
  ];
}

function enableSearch() {
  const input = /** @type {HTMLInputElement} */ (byId('search'));
  const box = byId('matches');
  const update = () => {
    const query = input.value.trim().toLowerCase();
    const hosts = query === '' ? [] : hostsMatching(query);
    box.hidden = query === '';
    box.replaceChildren();
    if (hosts.length === 1) {
      add(box, hostCard(hosts[0]));
      return spotlight(cellsOf(`host:${hosts[0]}`));
    }
    add(box,
        make(
            'p.suspects',
            hosts.slice(0, MOST_MATCHES)
                .map(
                    (host) => link(
                        host,
                        () => {
                          input.value = host;
                          update();
                        },
                        'ports')),
            make(
                'span.quiet',
                hosts.length === 0 ? 'No host of this report matches.' :
                                     count(hosts.length, 'host'))));
  };
  input.addEventListener('input', update);
  input.addEventListener('focus', update);
  document.addEventListener(
      'pointerdown',
      (event) => box.hidden ||=
          !event.composedPath().some((target) => target === box || target === input));
}
