// Pieces of PromQL. Metrics are named without their prefix.

export const PORT = ['host', 'rail'];
export const PORT_LEGEND = '{{host}}/{{rail}}';
export const UPLINK = ['leaf', 'port', 'upper'];

// A page shows one controller, because two fabrics may use the same names for their parts.
export const CONTROLLER = 'job="$job", instance="$instance"';
export const RAILS = 'rail=~"$rail"';
export const LEAVES = 'leaf=~"$leaf"';

const MOST_LINES = 10;
const MOST_ROWS = 20;

export function metric(name: string, ...matchers: string[]): string {
  return `railcheck_${name}{${[CONTROLLER, ...matchers].join(', ')}}`;
}

export function rate(counter: string): string {
  return `rate(${counter}[$__rate_interval])`;
}

/** One value for the whole time range, which is the same at every step of a graph. */
function overRange(fn: string, selector: string): string {
  return `${fn}(${selector}[$__range] @ end())`;
}

export function rise(counter: string): string {
  return overRange('increase', counter);
}

/** A figure of many parts: its value at each moment, and one for the time range to rank them by. */
export interface Figure {
  moment: string;
  overall: string;
}

export function counter(name: string, ...matchers: string[]): Figure {
  const selector = metric(name, ...matchers);
  return {moment: rate(selector), overall: rise(selector)};
}

export function gauge(name: string, summary: 'min'|'avg'|'max'): Figure {
  return {moment: metric(name), overall: overRange(`${summary}_over_time`, metric(name))};
}

export function mapFigure(figure: Figure, change: (query: string) => string): Figure {
  return {moment: change(figure.moment), overall: change(figure.overall)};
}

/** The share of the watch's packets that was lost. Parts that had none have no value. */
export function watchLoss(part: 'port'|'uplink', ...matchers: string[]): Figure {
  const lost = counter(`${part}_watch_lost_packets_total`, ...matchers);
  const sent = counter(`${part}_watch_packets_total`, ...matchers);
  return {
    moment: `${lost.moment} / (${sent.moment} > 0)`,
    overall: `${lost.overall} / (${sent.overall} > 0)`,
  };
}

export function dbm(watts: string): string {
  return `10 * log10(1000 * (${watts}))`;
}

function portInfo(...matchers: string[]): string {
  return overRange('last_over_time', metric('port_info', ...matchers));
}

/** Keeps the ports on the chosen rails and leaves, and gives each its `leaf`. */
export function chosenPorts(query: string): string {
  // A port that was recabled has two leaves in the time range, and a join needs one.
  const ports = `topk by (host, rail) (1, ${portInfo(RAILS, LEAVES)})`;
  return `(${query}) * on (host, rail) group_left (leaf) ${ports}`;
}

/** Drops what belongs to leaves whose ports are all on other rails. */
export function onChosenRails(query: string): string {
  const elsewhere = `${portInfo('rail!~"$rail"')} unless on (leaf) ${portInfo(RAILS)}`;
  return `(${query} unless on (leaf) (${elsewhere}))`;
}

export function chosenLeaves(name: string, ...matchers: string[]): string {
  return onChosenRails(metric(name, LEAVES, ...matchers));
}

/**
 * The lines of the parts that were worst over the time range. A plain topk would choose anew at
 * each step, and so draw nearly every part.
 */
function worstLines(
    moment: string, overall: string, pick: 'topk'|'bottomk', labels: string[]): string {
  return `(${moment}) and on (${labels.join(', ')}) ${pick}(${MOST_LINES}, ${overall})`;
}

export function worstPorts(figure: Figure, pick: 'topk'|'bottomk' = 'topk'): string {
  return worstLines(figure.moment, chosenPorts(figure.overall), pick, PORT);
}

export function worstUplinks(figure: Figure): string {
  return worstLines(figure.moment, onChosenRails(figure.overall), 'topk', UPLINK);
}

export function worstSwitches(figure: Figure): string {
  return worstLines(figure.moment, figure.overall, 'topk', ['switch']);
}

export function highest(query: string): string {
  return `topk(${MOST_ROWS}, ${query})`;
}

export function lowest(query: string): string {
  return `bottomk(${MOST_ROWS}, ${query})`;
}

/** Several queries as one, told apart by a new label. */
export function union(label: string, queries: Record<string, string>): string {
  return Object.entries(queries)
      .map(([value, query]) => `label_replace(${query}, "${label}", "${value}", "", "")`)
      .join(' or ');
}
