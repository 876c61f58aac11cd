// How the ports' figures are spread, beside their limits.

const BINS = 60;
const [CHART_WIDTH, CHART_HEIGHT, CHART_TOP, CHART_BASE] = [480, 170, 22, 146];

/**
 * @param {string} tag
 * @param {Record<string, string|number>} attributes
 * @param {Content[]} content
 */
function shape(tag, attributes, ...content) {
  return add(
      withAttributes(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes),
      content);
}

/**
 * Heights are logarithmic, so that one port shows beside thousands.
 * @param {string} title
 * @param {(port: Port) => number|undefined} figureOf
 * @param {(port: Port) => number|undefined} limitOf
 * @param {boolean} isRate
 */
function histogram(title, figureOf, limitOf, isRate) {
  const format = isRate ? rate : time;
  const points = ports
                     .flatMap((port) => {
                       const value = figureOf(port);
                       return value === undefined ?
                           [] :
                           {value, limit: limitOf(port) ?? 0, verdict: port.verdict};
                     })
                     .sort((a, b) => a.value - b.value);
  if (points.length === 0) return null;
  const limits = [...new Set(points.map((point) => point.limit))].filter((limit) => limit > 0);
  const [least, most] = [points[0].value, points[points.length - 1].value];
  const from = isRate ? 0.95 * Math.min(least, ...limits) : 0;
  const to = (isRate ? 1.02 : 1.1) * Math.max(most, ...limits);
  /** @param {number} value */
  const x = (value) => CHART_WIDTH * (value - from) / (to - from);
  const bins =
      [...groupBy(points, (point) => String(Math.floor(BINS * x(point.value) / CHART_WIDTH)))];
  const tallest = Math.log(1 + Math.max(...bins.map(([, members]) => members.length)));
  const bars = bins.map(([bin, members]) => {
    const height = (CHART_BASE - CHART_TOP) * Math.log(1 + members.length) / tallest;
    const beyond =
        members.filter(({value, limit}) => limit > 0 && (isRate ? value < limit : value > limit));
    return shape(
        'rect', {
          class: ['fail', 'warn'].find((worst) => beyond.some(({verdict}) => verdict === worst)) ??
              'pass',
          x: Number(bin) * CHART_WIDTH / BINS,
          y: CHART_BASE - height,
          width: CHART_WIDTH / BINS - 1,
          height
        },
        shape('title', {}, `${count(members.length, 'port')} near ${format(members[0].value)}`));
  });
  const lines = limits.map(
      (limit) =>
          [shape('line', {class: 'limit', x1: x(limit), x2: x(limit), y1: 4, y2: CHART_BASE}),
           shape('text', {x: x(limit) - 5, y: 14, 'text-anchor': 'end'}, `limit ${format(limit)}`),
  ]);
  const ticks = ['start', 'middle', 'end'].map(
      (anchor, i) => shape(
          'text', {x: i * CHART_WIDTH / 2, y: CHART_HEIGHT - 6, 'text-anchor': anchor},
          format(from + i * (to - from) / 2)));
  return make(
      'figure', make('figcaption', title),
      make(
          'p.quiet',
          `${count(points.length, 'port')}: median ${
              format(points[points.length >> 1].value)}, worst ${format(isRate ? least : most)}`),
      shape(
          'svg', {viewBox: `0 0 ${CHART_WIDTH} ${CHART_HEIGHT}`, role: 'img', 'aria-label': title},
          bars, shape('line', {x1: 0, x2: CHART_WIDTH, y1: CHART_BASE, y2: CHART_BASE}), lines,
          ticks));
}

function spreadSection() {
  const charts = [
    histogram(
        'Write bandwidth', (port) => lower(port.write_send_gbps, port.write_receive_gbps),
        (port) => port.limit_gbps, true),
    histogram(
        'Read bandwidth', (port) => lower(port.read_send_gbps, port.read_receive_gbps),
        (port) => port.limit_gbps, true),
    histogram(
        'Write latency', (port) => port.write_latency_us, () => details.write_latency_limit_us,
        false),
    histogram(
        'Read latency', (port) => port.read_latency_us, () => details.read_latency_limit_us, false),
  ];
  if (charts.every((chart) => chart === null)) return null;
  return [
    make('h2', 'Distributions'),
    make(
        'p.quiet',
        `Each port's best result, in its slower direction. Heights are logarithmic, so that a single port shows.`),
    make('div.charts', charts)
  ];
}
