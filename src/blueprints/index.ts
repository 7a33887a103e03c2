import type { Blueprint } from '../plan/blueprint.js';
import { curveCluster, curvefs } from './curve/index.js';
import { dorisCluster } from './doris/index.js';
import { yurtAppDaemon } from './node-pools/index.js';
import { operatorFleet } from './operator-fleet/index.js';
import { submarine } from './submarine/index.js';

export const builtInBlueprints: Blueprint[] = [
  curveCluster,
  curvefs,
  submarine,
  dorisCluster,
  yurtAppDaemon,
  operatorFleet,
];
