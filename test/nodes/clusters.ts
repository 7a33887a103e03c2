import { afterAll } from '@jest/globals';
import { Kube } from '../../src/kube/kube.js';
import { env, kube } from '../support/index.js';

if (!process.env.TEST_SIMULATED) throw new Error('These tests run only through test/nodes/run.js.');

const simulatedEnv = JSON.parse(process.env.TEST_SIMULATED);

/** Two clusters with a worker each. The helpers of test/support act on the real one. */
export const real = { env, kube };
export const simulated = { env: simulatedEnv, kube: Kube.connect({ kubeconfig: simulatedEnv.KUBECONFIG }) };
afterAll(() => simulated.kube.close());
