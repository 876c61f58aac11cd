// Writes each dashboard to json/UID.json.

import {writeFileSync} from 'node:fs';

import {congestion} from './congestion';
import {host} from './host';
import {leaf} from './leaf';
import {optics} from './optics';
import {overview} from './overview';
import {sweeps} from './sweeps';
import {switches} from './switches';

for (const page of [overview, leaf, host, congestion, optics, switches, sweeps]) {
  writeFileSync(`json/${page.uid}.json`, JSON.stringify(page, null, 2) + '\n');
}
