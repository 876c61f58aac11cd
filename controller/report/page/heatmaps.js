// For each rail, the bandwidth and the latency of every pair. details.proto gives the packing.

const CANVAS_PIXELS = 768;
const [FIXED_CAUSE, ACCEPTED_CAUSE] = [65535, 65534];

// Shades by value would show a healthy fabric's noise as a pattern.
const PAIR_STATES = {
  good: {colour: [22, 99, 160], ink: '#fff', mark: '', words: 'within the limit'},
  shared: {
    colour: [206, 200, 226],
    ink: '#222',
    mark: '~',
    words: 'not judged: slow only on a shared path'
  },
  unconfirmed: {
    colour: [146, 136, 184],
    ink: '#000',
    mark: '?',
    words: 'not judged: bad once, and no fault was confirmed'
  },
  fail: {colour: [200, 68, 0], ink: '#fff', mark: '✕', words: 'beyond the limit, by a fault'},
  waived: {
    colour: [240, 180, 41],
    ink: '#222',
    mark: '!',
    words: 'beyond the limit, by a waived fault'
  },
  accepted: {
    colour: [128, 104, 56],
    ink: '#fff',
    mark: '=',
    words: 'beyond a limit that has since changed'
  },
  fixed: {colour: [90, 90, 90], ink: '#fff', mark: '–', words: 'before the repair'},
};

/** @type {Map<number, {panel: HTMLElement, tab: HTMLElement, drawn?: Promise<void>}>} */
const railViews = new Map();

class Heatmap {
  /**
   * @param {RailMatrix} matrix
   * @param {boolean} isRate
   * @param {Uint8Array} planes
   * @param {Uint8Array} causes
   */
  constructor(matrix, isRate, planes, causes) {
    this.matrix = matrix;
    this.isRate = isRate;
    this.planes = planes;
    this.causes = causes;
    this.cells = planes.length / 3;
    this.side = Math.sqrt(this.cells);
    this.ports = matrix.hosts.map(
        (host) => index.portsByHost().get(host)?.find((port) => port.rail === matrix.rail));
    /** @type {Set<PairState|undefined>} Those that it has. */
    this.states = new Set();
  }

  /** @param {number} cell */
  code(cell) {
    return this.planes[cell] << 8 | this.planes[this.cells + cell];
  }

  /** @param {number} cell */
  cause(cell) {
    return this.causes[cell] << 8 | this.causes[this.cells + cell];
  }

  /**
   * @param {number} cell
   * @return {PairState|undefined} Nothing if it was not tested.
   */
  state(cell) {
    const grade = this.planes[2 * this.cells + cell] & 3;
    if (grade < 3)
      return grade === 0 ? undefined : grade === 1 ? PAIR_STATES.good : PAIR_STATES.shared;
    const cause = this.cause(cell);
    if (cause === 0) return PAIR_STATES.unconfirmed;
    if (cause === FIXED_CAUSE) return PAIR_STATES.fixed;
    if (cause === ACCEPTED_CAUSE) return PAIR_STATES.accepted;
    return report.findings[cause - 1].waiver ? PAIR_STATES.waived : PAIR_STATES.fail;
  }

  /** @param {number} code */
  text(code) {
    if (code === 0) return 'nothing arrived';
    return this.isRate ? rate(code * this.matrix.line_gbps / 1000) :
                         time(Math.exp(code / 200) / 1000);
  }

  image() {
    const image = new ImageData(this.side, this.side);

    for (let cell = 0; cell < this.cells; ++cell) {
      const state = this.state(cell);
      if (state || cell % (this.side + 1) !== 0) this.states.add(state);
      if (!state) continue;
      for (let i = 0; i < 4; ++i) image.data[4 * cell + i] = state.colour[i] ?? 255;
    }

    return image;
  }

  canvas() {
    const small = /** @type {HTMLCanvasElement} */ (make('canvas.sharp'));
    small.width = small.height = this.side;
    small.getContext('2d')?.putImageData(this.image(), 0, 0);
    const size = Math.floor(CANVAS_PIXELS / this.side);
    if (size < 12) return small;
    const large = /** @type {HTMLCanvasElement} */ (make('canvas'));
    large.width = large.height = size * this.side;
    const pen = /** @type {CanvasRenderingContext2D} */ (large.getContext('2d'));
    pen.imageSmoothingEnabled = false;
    pen.drawImage(small, 0, 0, large.width, large.height);
    for (let cell = 0; cell < this.cells; ++cell) this.annotate(pen, cell, size);
    return large;
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {number} cell
   * @param {number} size
   */
  annotate(pen, cell, size) {
    const [x, y] = [cell % this.side * size, Math.floor(cell / this.side) * size];
    const state = this.state(cell);
    if (!state) return;
    pen.strokeStyle = '#fff6';
    pen.lineWidth = Math.max(1, size / 40);
    pen.strokeRect(x, y, size, size);
    pen.textAlign = 'center';
    pen.textBaseline = 'middle';
    pen.fillStyle = state.ink;
    const lines = [
      ...(size < 90 || this.code(cell) === 0 ? [] : this.text(this.code(cell)).split(' ')),
      state.mark
    ].filter(Boolean);
    const height = lines.length === 1 ? Math.min(40, size * 0.7) : Math.min(38, size / 4.8);
    pen.font = `${height}px sans-serif`;
    lines.forEach(
        (line, i) => pen.fillText(
            line, x + size / 2, y + size / 2 + 1.15 * height * (i - (lines.length - 1) / 2)));
  }

  // One port's row is a pixel high in a large matrix, and easily lost.
  portMarks() {
    return this.side > 16 &&
        this.ports.map(
            (port, place) => port && (port.verdict === 'fail' || isWaived(port)) &&
                ['row', 'column'].map((way) => {
                  const mark = make(`i.mark.${way}.${port.verdict}`);
                  mark.style.setProperty('--at', `${100 * (place + 0.5) / this.ports.length}%`);
                  return mark;
                }));
  }

  /** @param {number} place */
  name(place) {
    const {hosts, stride} = this.matrix;
    return stride === 1 ?
        hosts[place] :
        `${hosts[place * stride]} to ${hosts[Math.min(hosts.length, (place + 1) * stride) - 1]}`;
  }

  // By hosts, or where they are too many, by leaves.
  axes() {
    const groups =
        [...groupBy(this.ports, (port) => (this.side <= 16 ? port?.host : port?.leaf) ?? '')];
    const {names, note} = shortNames(groups.length <= 24 ? groups.map(([name]) => name) : []);
    const axes =
        ['across', 'down'].map((style) => make(`div.axis.${style}`, groups.map(([, members], i) => {
                                 const label = make('span', names[i]);
                                 label.style.flexGrow = String(members.length);
                                 return label;
                               })));
    return {axes, note};
  }

  limitText() {
    const {limit_gbps: alone, duplex_limit_gbps: duplex} = this.matrix;
    const limits = !this.isRate ?
        [details.write_latency_limit_us > 0 && time(details.write_latency_limit_us)] :
        [alone > 0 && rate(alone), duplex > 0 && `${rate(duplex)} with traffic both ways`];
    return limits.some(Boolean) && ` of ${limits.filter(Boolean).join(', or ')}`;
  }

  legend() {
    const keys =
        Object.entries(PAIR_STATES).filter(([, state]) => this.states.has(state)).map(([
                                                                                        name, state
                                                                                      ]) => {
          const swatch = make('i.cell', state.mark);
          swatch.style.background = `rgb(${state.colour})`;
          swatch.style.color = state.ink;
          const limit = state === PAIR_STATES.good && this.limitText();
          return withAttributes(make('span', swatch, state.words, limit), {'data-state': name});
        });
    return make(
        'p.legend', keys,
        this.states.has(undefined) && make('span', make('i.cell.untested'), 'not tested'));
  }

  /** @param {number} cell */
  lines(cell) {
    const state = this.state(cell);
    const ends = `${this.name(Math.floor(cell / this.side))} → ${this.name(cell % this.side)}`;
    return state ?
        [
          ends, this.text(this.code(cell)), state.words,
          sourceOf(runs[this.planes[2 * this.cells + cell] >> 2].run)
        ] :
        [ends, 'not tested'];
  }

  /**
   * A click, a tap or the arrow keys choose a pair.
   * @param {HTMLElement} canvas
   */
  selector(canvas) {
    const cursor = Object.assign(make('i.cursor'), {hidden: true});
    const readout = withAttributes(
        make('p.readout', make('span.quiet', 'Choose a pair with a click or the arrow keys.')),
        {'aria-live': 'polite'});
    let [row, column] = [0, 0];
    /** @param {number} place */
    const within = (place) => Math.max(0, Math.min(this.side - 1, Math.floor(place)));
    /** @param {MouseEvent} event */
    const placeOf = (event) =>
        [within(this.side * event.offsetY / canvas.clientHeight),
         within(this.side * event.offsetX / canvas.clientWidth)];
    /** @param {number[]} place */
    const choose = (place) => {
      [row, column] = place.map(within);
      const [cell, size] = [row * this.side + column, 100 / this.side];
      cursor.hidden = false;
      cursor.style.cssText =
          `top: ${row * size}%; left: ${column * size}%; width: ${size}%; height: ${size}%`;
      const finding = report.findings[this.cause(cell) - 1];
      fill(readout, dotted(...this.lines(cell)), finding && [
        ' ', link(`finding-${this.cause(cell)}`, `${this.cause(cell)}. ${finding.summary}`)
      ]);
    };
    canvas.addEventListener('click', (event) => choose(placeOf(event)));
    canvas.addEventListener('keydown', (event) => {
      const step = {ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [
                      0, 1
                    ]}[event.key];
      if (!step || event.altKey) return;
      event.preventDefault();
      const stride = event.shiftKey ? 16 : 1;
      choose([row + stride * step[0], column + stride * step[1]]);
    });
    addTips(canvas, (event) => this.lines(placeOf(event)[0] * this.side + placeOf(event)[1]));
    return {cursor, readout};
  }

  figure() {
    const title = `Rail ${this.matrix.rail}: write ${this.isRate ? 'bandwidth' : 'latency'}`;
    const canvas = withAttributes(this.canvas(), {
      id: `heatmap-${this.matrix.rail}-${this.isRate ? 'rate' : 'latency'}`,
      tabindex: 0,
      role: 'application',
      'aria-label': `${title}. The arrow keys choose a pair.`
    });
    const {cursor, readout} = this.selector(canvas);
    const {axes, note} = this.axes();
    return make(
        this.side <= 8 ? 'figure.heatmap.few' : 'figure.heatmap', make('figcaption', title),
        make('div.axes', make('span'), axes, make('div.plot', canvas, this.portMarks(), cursor)),
        note && make('p.quiet', note), this.legend(), readout);
  }
}

/** @param {RailMatrix} matrix */
function drawRail(matrix) {
  const view = railViews.get(matrix.rail);
  if (!view) return Promise.resolve();
  const shown = details;
  const texts = [matrix.bandwidth, matrix.bandwidth_causes, matrix.latency, matrix.latency_causes];
  return view.drawn ??=
             Promise
                 .all(texts.map(
                     async (text) => new Uint8Array(text ? await inflate(text).arrayBuffer() : [])))
                 .then((planes) => {
                   if (shown === details)
                     add(view.panel, [
                       0, 2
                     ].map((i) => new Heatmap(matrix, i === 0, planes[i], planes[i + 1]).figure()));
                 });
}

/** @type {number|undefined} */
let shownRail;

/** @param {number|undefined} rail By default the last that was shown, or the first with a fault. */
async function showRail(rail = shownRail) {
  const failed = new Set(ports.filter((port) => port.verdict === 'fail').map((port) => port.rail));
  const matrix = details.matrices.find((one) => one.rail === rail) ??
      details.matrices.find((one) => failed.has(one.rail)) ?? details.matrices[0];
  if (!matrix) return;
  shownRail = matrix.rail;
  await drawRail(matrix);
  for (const [number, {panel, tab}] of railViews) {
    panel.classList.toggle('shown', number === shownRail);
    tab.setAttribute('aria-current', String(number === shownRail));
  }
}

function pairsSection() {
  railViews.clear();
  for (const {rail} of details.matrices) {
    const failed = report.rails.some((one) => one.rail === rail && one.failed > 0);
    railViews.set(rail, {
      panel: make('div.rail'),
      tab: link(`rail/${rail}`, `Rail ${rail}`, failed && make('span.alarm', ' ✕'))
    });
  }
  const views = [...railViews.values()];
  return views.length > 0 && [
    make('h2', 'Pairs'),
    make(
        'p.quiet',
        'Each row sends to each column, in leaf order. In a large map, ticks at the edge mark failed and waived ports.',
        details.matrices.some(({stride}) => stride > 1) &&
            ' A cell stands for several pairs, and shows the worst.'),
    make('div.tools.on-screen', views.map((view) => view.tab)),
    views.map((view) => view.panel),
  ];
}
