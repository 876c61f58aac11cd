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
  waiver?: Waiver;
  run?: string;
}

interface PortSummary {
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

interface UplinkSummary {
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
  status: string;
  summary: string;
  rows: {subject: string, figures: Figures, remark: string}[];
  events: {time: string, suspects: string[], summary: string}[];
  environment?: string;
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
  parts?: string[];
  findings: Finding[];
  gaps: string[];
  rails: {rail: number}[];
  ports: PortSummary[];
  uplinks: UplinkSummary[];
  uncovered_uplinks: {part: string, reason: string}[];
  grouped_uplinks: string[];
  checks: {check: string, status: string}[];
  workloads: Workload[];
  waivers: Waiver[];
  earlier_runs: (Run&{fixed: Finding[], accepted: Finding[], no_longer_checked: Finding[]})[];
  changes: {part: string, what: string, before: string, after: string}[];
}

interface Hardware {
  model: string;
  kernel: string;
  device: string;
  board_id: string;
  firmware: string;
  driver_version: string;
  module_type: string;
  module_serial: string;
  neighbour: string;
}

interface PortDetails {
  rack: string;
  leaf: string;
  limit_gbps: number;
  hardware?: Hardware;
}

interface Repair {
  finding: number;
  part: string;
  rack: string;
  a_end: string;
  z_end: string;
  z_rack: string;
  cable: string;
  serial: string;
}

interface RailMatrix {
  rail: number;
  hosts: string[];
  stride: number;
  line_gbps: number;
  bandwidth: string;
  latency: string;
}

interface ReportDetails {
  repairs: Repair[];
  ports: PortDetails[];
  matrices: RailMatrix[];
  limits: {name: string, value: string}[];
  write_latency_limit_us: number;
  read_latency_limit_us: number;
}

type Port = PortSummary&Partial<PortDetails>&{part: string};
type Content = Node|string|null|Content[];

declare class DecompressionStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(format: string);
}
