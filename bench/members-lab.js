// Runs inside the lab: upgrades each example under load, with Falsework, kubectl and Helm.

import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { Kube } from '../dist/kube/kube.js';
import { bareEnvironment, Daemon } from '../dist/sandbox/daemon.js';
import { findTool, startTemporal } from '../dist/sandbox/index.js';
import { startRealCluster } from '../test/nodes/lab/cluster.js';
import { IMAGES, LAB } from '../test/nodes/lab/layout.js';
import { Load, provideVolumes } from '../test/nodes/stateful/load.js';
import { SYSTEMS } from '../test/nodes/stateful/systems.js';
import { CLI } from './contenders.js';

const [{ kubeconfig }, temporal] = await Promise.all([
  startRealCluster({ names: [], size: '1M', folder: LAB }),
  startTemporal({ ui: false }),
]);
const env = { ...bareEnvironment(), HOME: LAB, KUBECONFIG: kubeconfig, TEMPORAL_ADDRESS: temporal.address };
const worker = new Daemon(process.execPath, [CLI, 'worker'], { env });
await worker.until(() => worker.output.includes('Worker ready'));
const kube = Kube.connect({ kubeconfig });

const run = async (program, ...args) => (await promisify(execFile)(program, args, { env })).stdout;
const falsework = (command, name, namespace, image) =>
  run(process.execPath, CLI, command, `examples/${name}/plan.yaml`, '-n', namespace, '--set', `image=${image}`);

/** The example's objects, as a chart whose one template is also a plain manifest. */
async function chartOf(name, namespace, image) {
  const folder = `${LAB}/${namespace}`;
  mkdirSync(`${folder}/templates`, { recursive: true });
  writeFileSync(`${folder}/Chart.yaml`, JSON.stringify({ apiVersion: 'v2', name, version: '1.0.0' }));
  writeFileSync(`${folder}/templates/all.yaml`, await falsework('render', name, namespace, image));
  return folder;
}

const [kubectl, helm] = [await findTool('kubectl'), await findTool('helm')];
const TOOLS = {
  Falsework: (...subject) => falsework('deploy', ...subject),
  async kubectl(name, namespace, image) {
    await run(kubectl, 'apply', '-n', namespace, '-f', `${await chartOf(name, namespace, image)}/templates`);
    await run(kubectl, 'rollout', 'status', '-n', namespace, `statefulset/${name}`);
  },
  Helm: async (name, namespace, image) =>
    run(helm, 'upgrade', '--install', '--wait', '-n', namespace, name, await chartOf(name, namespace, image)),
};

const rows = [];
for (const [name, system] of Object.entries(SYSTEMS)) {
  for (const [tool, deploy] of Object.entries(TOOLS)) {
    const namespace = `${name}-${tool.toLowerCase()}`;
    await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
    await provideVolumes(kube, 3);
    await deploy(name, namespace, IMAGES.v1);
    const load = new Load(kube, system, namespace);
    rows.push({ system: name, tool, ...(await load.during(() => deploy(name, namespace, IMAGES.v2))) });
    load.close();
    await run(kubectl, 'delete', 'statefulset', '-n', namespace, name, '--cascade=foreground');
  }
}

const meets = (ours) =>
  ours.lost === 0 &&
  ours.leaderChanges === 1 &&
  rows.every((other) => other === ours || other.system !== ours.system || ours.failed < other.failed);
console.table(rows.map((each) => (each.tool === 'Falsework' ? { ...each, met: meets(each) } : each)));
process.exit(rows.filter(({ tool }) => tool === 'Falsework').every(meets) ? 0 : 1);
