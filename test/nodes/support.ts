import { afterAll } from '@jest/globals';
import { Kube } from '../../src/kube/kube.js';
import { DISKS, IMAGES, NODES } from './lab/layout.js';

export const kubeconfig = process.env.LAB_KUBECONFIG;
if (!kubeconfig) throw new Error('These tests run only through test/nodes/run.js.');

/** The cluster with real nodes. */
export const kube = Kube.connect({ kubeconfig });
afterAll(() => kube.close());

export const POD = { apiVersion: 'v1', kind: 'Pod' };
export const nodeNames = NODES.map(({ name }) => name);

/** Repeats a check until it passes, and fails with its last complaint. */
export async function eventually(check, patienceMs = 120_000) {
  for (const deadline = Date.now() + patienceMs; ; await new Promise((resolve) => setTimeout(resolve, 250))) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

export function blockCluster(namespace, spec = {}) {
  return {
    apiVersion: 'operator.curve.io/v1',
    kind: 'CurveCluster',
    metadata: { name: 'block', namespace },
    spec: {
      curveVersion: { image: IMAGES.v1 },
      nodes: nodeNames,
      hostDataDir: `/var/lib/${namespace}`,
      storage: { nodes: nodeNames, devices: [{ name: `/dev/${DISKS.cluster}`, percentage: 30 }] },
      ...spec,
    },
  };
}
