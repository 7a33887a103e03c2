import { afterAll } from '@jest/globals';
import { Kube } from '../../src/kube/kube.js';
import { cli, env, fileWith, kube } from '../support/index.js';
import { DISKS, IMAGES, NODES } from './lab/layout.js';

if (!process.env.TEST_SIMULATED) throw new Error('These tests run only through test/nodes/run.js.');

const simulatedEnv = JSON.parse(process.env.TEST_SIMULATED);

/** Two clusters with a worker each. The helpers of test/support act on the real one. */
export const real = { env, kube };
export const simulated = { env: simulatedEnv, kube: Kube.connect({ kubeconfig: simulatedEnv.KUBECONFIG }) };
afterAll(() => simulated.kube.close());

export const POD = { apiVersion: 'v1', kind: 'Pod' };
export const nodeNames = NODES.map(({ name }) => name);
export const onEachNode = (port) => NODES.map(({ address }) => `${address}:${port}`);

/** Runs the built CLI, and fails with all that it printed unless it succeeds. */
export async function falsework(...args) {
  const { code, stdout, stderr } = await cli(args);
  if (code !== 0) throw new Error(`falsework ${args.join(' ')} exited with ${code}:\n${stdout}${stderr}`);
  return stdout;
}

export const deploy = async (resource) =>
  JSON.parse(await falsework('deploy', fileWith(resource), '--timeout=4m', '-o', 'json'));

/** The stand-ins and these tests speak to etcd in JSON. */
export const ETCD_GATEWAY = { 'enable-grpc-gateway': 'true' };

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
