// A row of the overview: the last results of the tests of GPUs and storage.

import {number, Panel} from './panels';
import {metric} from './queries';

function figure(title: string, about: string, pattern: string, name: string): Panel {
  return number({
    title,
    about: `${about} It is of the last run of \`${pattern}\`, and unknown until there is one.`,
    query: metric(`workload_${name}_bytes_per_second`, `pattern="${pattern}"`),
    unit: 'bytesPerSecond',
  });
}

export const hostTests = [
  figure('NCCL between hosts', 'All-reduce\'s bus bandwidth in the largest group.', 'nccl', 'bus'),
  figure(
      'NCCL within a host', 'All-reduce\'s bus bandwidth in the slowest host.', 'nccl', 'host_bus'),
  figure('GPU to GPU', 'The slowest copy over NVLink or xGMI.', 'nvlink', 'peer'),
  figure('Host to GPU', 'The slowest copy from a host to its GPU.', 'host_copy', 'to_gpu'),
  figure('Storage reads', 'All hosts together, in the slowest folder.', 'storage', 'total_read'),
  figure('Storage writes', 'All hosts together, in the slowest folder.', 'storage', 'total_write'),
];
