// For each rail, the bandwidth and the latency of every pair. details.proto gives the packing.

const [UNTESTED, GOOD, SHARED, BAD, SUPERSEDED] = [0, 1, 2, 3, 4];
const STATE_WORDS = [
  'not tested', 'within the limit', 'shared its path, so the rate is not judged',
  'beyond the limit', 'before the repair'
];
const CANVAS_PIXELS = 768;

// By state. Shades by value would show a healthy fabric's noise as a pattern.
const COLOURS =
    [[0, 0, 0, 0], [22, 99, 160, 255], [206, 200, 226, 255], [213, 74, 0, 255], [70, 70, 70, 255]];

/** @type {Map<number, {panel: HTMLElement, tab: HTMLElement, drawn?: Promise<void>}>} */
const railViews = new Map();

/** @param {string} base64 */
async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; ++i) bytes[i] = text.charCodeAt(i);
  const stream = new Response(bytes).body?.pipeThrough(new DecompressionStream('deflate'));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

class Heatmap {
  /**
   * @param {RailMatrix} matrix
   * @param {boolean} isRate
   * @param {Uint8Array} planes
   */
  constructor(matrix, isRate, planes) {
    this.matrix = matrix;
    this.isRate = isRate;
    this.planes = planes;
    this.cells = planes.length / 3;
    this.side = Math.sqrt(this.cells);
    this.ports = matrix.hosts.map(
        (host) => portsByHost.get(host)?.find((port) => port.rail === matrix.rail));
  }

  /** @param {number} cell */
  code(cell) {
    return this.planes[cell] << 8 | this.planes[this.cells + cell];
  }

  /** @param {number} cell */
  run(cell) {
    return this.planes[2 * this.cells + cell] >> 2;
  }

  /** @param {number} cell */
  state(cell) {
    const state = this.planes[2 * this.cells + cell] & 3;
    if (state !== BAD || this.run(cell) === runs.length - 1) return state;
    const ends = [Math.floor(cell / this.side), cell % this.side].map(
        (place) => this.ports[place * this.matrix.stride]);
    return ends.some((port) => port?.verdict === 'fail') ? BAD : SUPERSEDED;
  }

  /** @param {number} code */
  text(code) {
    if (code === 0) return 'nothing arrived';
    return this.isRate ? rate(code * this.matrix.line_gbps / 1000) :
                         time(Math.exp(code / 200) / 1000);
  }

  image() {
    const image = new ImageData(this.side, this.side);
    for (let cell = 0; cell < this.cells; ++cell)
      image.data.set(COLOURS[this.state(cell)], 4 * cell);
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
    const [row, column] = [Math.floor(cell / this.side), cell % this.side];
    const [x, y] = [column * size, row * size];
    pen.fillStyle = pen.strokeStyle = '#fff';
    if (row === column) pen.fillRect(x, y, size, size);
    pen.lineWidth = Math.max(1, size / 40);
    pen.strokeRect(x, y, size, size);
    const state = this.state(cell);
    if (state === UNTESTED || (size < 90 && state !== BAD)) return;
    pen.textAlign = 'center';
    pen.textBaseline = 'middle';
    pen.fillStyle = state === SHARED ? '#2b2545' : '#fff';
    const lines = size < 90 || this.code(cell) === 0 ? ['✕'] : [
      ...this.text(this.code(cell)).split(' '),
      ...(state > GOOD ? [['shared', '✕', 'before'][state - SHARED]] : [])
    ];
    const height = lines.length === 1 ? Math.min(40, size * 0.7) : Math.min(38, size / 4.8);
    pen.font = `${height}px sans-serif`;
    lines.forEach(
        (line, i) => pen.fillText(
            line, x + size / 2, y + size / 2 + 1.15 * height * (i - (lines.length - 1) / 2)));
  }

  // One port's row is a pixel high in a large matrix, and easily lost.
  failureMarks() {
    return this.ports.map(
        (port, place) =>
            port?.verdict !== 'fail' || this.side <= 16 ? null : ['row', 'column'].map((way) => {
              const mark = make(`i.mark.${way}`);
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

  /**
   * Hosts, or where they are too many, leaves.
   * @param {string} style
   */
  axis(style) {
    const byHost = this.side <= 16;
    const groups = [...groupBy(this.ports, (port) => (byHost ? port?.host : port?.leaf) ?? '')];
    return make(`div.axis.${style}`, groups.map(([name, members]) => {
      const label = make('span', groups.length <= 32 ? name : '');
      label.style.flexGrow = String(members.length);
      return label;
    }));
  }

  legend() {
    /**
     * @param {number} state
     * @param {string} words
     */
    const key = (state, words) => {
      const swatch = make('i.cell');
      swatch.style.background = `rgb(${COLOURS[state].slice(0, 3)})`;
      return make('span', swatch, words);
    };
    return make(
        'p.legend', key(GOOD, 'within the limit'),
        this.isRate ? key(SHARED, 'shared round, not judged') : null, key(BAD, 'bad'),
        runs.length > 1 ? key(SUPERSEDED, 'before the repair') : null,
        make('span', make('i.cell.untested'), 'not tested'));
  }

  figure() {
    const canvas = this.canvas();
    addTips(canvas, (event) => {
      /** @param {number} share */
      const place = (share) => Math.max(0, Math.min(this.side - 1, Math.floor(share * this.side)));
      const [row, column] =
          [place(event.offsetY / canvas.clientHeight), place(event.offsetX / canvas.clientWidth)];
      const cell = row * this.side + column;
      const state = this.state(cell);
      if (row === column && state === UNTESTED) return [];
      return [
        `${this.name(row)} → ${this.name(column)}`,
        state === UNTESTED ? '' : this.text(this.code(cell)), STATE_WORDS[state],
        state === UNTESTED ? '' : sourceOf(runs[this.run(cell)].run)
      ];
    });
    return make(
        this.side <= 8 ? 'figure.heatmap.few' : 'figure.heatmap',
        make(
            'figcaption',
            `Rail ${this.matrix.rail}: write ${this.isRate ? 'bandwidth' : 'latency'}`),
        make(
            'div.axes', make('span'), this.axis('across'), this.axis('down'),
            make(
                'div.plot', canvas, this.failureMarks(), make('i.pointer.row'),
                make('i.pointer.column'))),
        this.legend());
  }
}

/** @param {RailMatrix} matrix */
function drawRail(matrix) {
  const view = railViews.get(matrix.rail);
  if (!view) return Promise.resolve();
  return view.drawn ??=
             Promise.all([inflate(matrix.bandwidth), inflate(matrix.latency)]).then((planes) => {
               add(view.panel, planes.map((one, i) => new Heatmap(matrix, i === 0, one).figure()));
             });
}

/**
 * @param {number} rail
 * @param {string} host To point at, if any.
 */
async function showRail(rail, host = '') {
  const matrix = details.matrices.find((one) => one.rail === rail);
  if (!matrix) return;
  await drawRail(matrix);
  const place = matrix.hosts.indexOf(host);
  for (const [number, {panel, tab}] of railViews) {
    panel.classList.toggle('shown', number === rail);
    panel.classList.toggle('pointing', number === rail && place >= 0);
    panel.style.setProperty('--at', `${100 * (place + 0.5) / matrix.hosts.length}%`);
    tab.setAttribute('aria-pressed', String(number === rail));
  }
}

function pairsSection() {
  if (details.matrices.length === 0) return null;
  for (const {rail} of details.matrices) {
    const failed = ports.some((port) => port.rail === rail && port.verdict === 'fail');
    const tab = make('button', `Rail ${rail}`, failed ? make('span.failed', ' ✕') : null);
    tab.addEventListener('click', () => void showRail(rail));
    railViews.set(rail, {panel: make('div.rail'), tab});
  }
  const views = [...railViews.values()];
  return [
    make('h2', 'Pairs'),
    make(
        'p.quiet',
        'Each row sends to each column, in leaf order. When all send at once, flows meet on the uplinks of any healthy fabric. Such a round proves that the pair works, and its ports and uplinks are judged alone.'),
    make('div.tabs', views.map((view) => view.tab)),
    views.map((view) => view.panel),
  ];
}
