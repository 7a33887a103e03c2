import type { Blueprint } from '../plan/blueprint.js';
import { curveCluster, curvefs } from './curve/index.js';

export const builtInBlueprints: Blueprint[] = [curveCluster, curvefs];
