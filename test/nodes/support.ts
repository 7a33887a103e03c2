import { findTool } from '../../src/sandbox/tools/find.js';
import { cli, fileWith, kube, launch } from '../support/index.js';
import { DISKS, IMAGES, NODES } from './lab/layout.js';

export const POD = { apiVersion: 'v1', kind: 'Pod' };
export const nodeNames = NODES.map(({ name }) => name);
export const onEachNode = (port) => NODES.map(({ address }) => `${address}:${port}`);

/** Runs the built CLI, and fails with all that it printed unless it succeeds. */
export async function falsework(...args) {
  const { code, stdout, stderr } = await cli(args);
  if (code !== 0) throw new Error(`falsework ${args.join(' ')} exited with ${code}:\n${stdout}${stderr}`);
  return stdout;
}

export const deploy = async (resource, ...flags) =>
  JSON.parse(await falsework('deploy', fileWith(resource), '--timeout=4m', '-o', 'json', ...flags));

/** Runs a command in the first container of the pod that a label selects, and gives `{ code, stdout, stderr }`. */
export async function execIn(namespace, labelSelector, command) {
  const [{ metadata, spec }] = await kube.list({ ...POD, namespace, labelSelector });
  const args = ['exec', '-n', namespace, metadata.name, '-c', spec.containers[0].name, '--', ...command];
  return launch(await findTool('kubectl'), args).ended;
}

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
