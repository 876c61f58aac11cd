// The fields of report.proto and details.proto that the page reads.

interface Waiver {
  part: string;
  kind: string;
  reason: string;
  expires: string;
  expired: boolean;
  at_worst?: Record<string, number>;
}

interface Finding {
  severity: string;
  kind: string;
  suspects: string[];
  summary: string;
  evidence: string[];
  action: string;
  end?: string;
  waiver?: Waiver;
  run?: string;
}

interface Port {
  part: string;
  leaf?: string;
  limit_gbps?: number;
  host: string;
  rail: number;
  verdict: string;
  write_send_gbps?: number;
  write_receive_gbps?: number;
  read_send_gbps?: number;
  read_receive_gbps?: number;
  write_latency_us?: number;
  read_latency_us?: number;
  run?: string;
}

interface Uplink {
  proved_by: string;
  part: string;
  upper: string;
  verdict: string;
  up_gbps?: number;
  down_gbps?: number;
  run?: string;
}

type Figures = Record<string, number>;

interface Workload {
  pattern: string;
  stage: number;
  status: string;
  summary: string;
  rows: {subject: string, figures: Figures, remark: string}[];
  events: {time: string, suspects: string[], summary: string}[];
  environment?: string;
  waived?: boolean;
  run?: string;
}

interface Run {
  run: string;
  started: string;
  duration_seconds: number;
  state: string;
  verdict: string;
  rounds: number;
  notes: string[];
}

interface Counted {
  planned: number;
  measured: number;
  left_out?: number;
}

interface RunReport extends Run {
  simulated: boolean;
  headline: string;
  profile: string;
  fabric: string;
  seed: string;
  version: string;
  coverage?: {
    ports: Counted,
    uplinks: Counted,
    pairs:
        Counted&{
          rate_not_judged: number
        }
  };
  hosts?: {
    total: number,
    selected: number,
    list: string,
    borrowed: string,
    excluded: {hosts: string, reason: string}[]
  };
  parts: string[];
  findings: Finding[];
  gaps: string[];
  rails: {rail: number, failed: number}[];
  uncovered_uplinks: {part: string, reason: string}[];
  grouped_uplinks: string[];
  thinned?: boolean;
  checks: {check: string, status: string, waived?: boolean}[];
  workloads: Workload[];
  waivers: Waiver[];
  earlier_runs: Run[];
  changes: {part: string, what: string, before: string, after: string}[];
}

interface Place {
  part: string;
  rack: string;
  rack_unit: string;
  a_end: string;
  z_end: string;
  z_rack: string;
  z_rack_unit: string;
  cable: string;
  label: string;
  length: string;
  serial: string;
  z_serial: string;
}

interface InventoryEntry extends Place {
  verdict: string;
  server: string;
  kernel: string;
  board_id: string;
  firmware: string;
  driver_version: string;
  module_type: string;
  rx_dbm?: number;
  tx_dbm?: number;
  z_rx_dbm?: number;
}

interface Repair extends Place {
  finding: number;
  id: string;
  status: string;
  age: string;
  since: number;
}

interface RailMatrix {
  rail: number;
  hosts: string[];
  stride: number;
  line_gbps: number;
  limit_gbps: number;
  duplex_limit_gbps: number;
  bandwidth: string;
  latency: string;
  bandwidth_causes: string;
  latency_causes: string;
}

interface ReportDetails {
  repairs: Repair[];
  ended: {finding: Finding, how: string, run: number}[];
  nodes: {part: string, rack: string, rack_unit: string, left_out: string}[];
  titles: {name: string, value: string}[];
  grouped_leaves: string;
  unselected_hosts: string;
  stages: number;
  rails: number;
  matrices: RailMatrix[];
  limits: {name: string, value: string}[];
  write_latency_limit_us: number;
  read_latency_limit_us: number;
}

interface PairState {
  colour: number[];
  ink: string;
  mark: string;
  words: string;
}

// What is false, empty or missing adds nothing.
type Content = Node|string|false|null|undefined|Content[];

declare class DecompressionStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(format: string);
}
