import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { startCluster, startTemporal } from '../../../src/sandbox/index.js';
import {
  client,
  clientOf,
  configMap,
  failureOf,
  folderWith,
  kube,
  launchWorker,
  plan,
  ref,
  step,
} from '../../support/index.js';
import { expectTidy, heldPlan, waitingFor } from './support.js';

const { Client, Connection } = await globalThis.importNatively('@temporalio/client');

const stops = [];
afterAll(() => Promise.all(stops.map((stop) => stop())));

/** A second Temporal, with a worker on the shared cluster. */
async function ownTemporal(options = {}) {
  const server = await startTemporal({ ui: false, ...options });
  const temporal = new Client({ connection: Connection.lazy({ address: server.address }) });
  stops.push(server.stop, () => temporal.connection.close());
  const worker = await launchWorker({ env: { TEMPORAL_ADDRESS: server.address } });
  return { server, temporal, worker, client: clientOf({ temporal, taskQueue: worker.taskQueue }) };
}

test.concurrent('a deploy, and the client that waits for it, outlast a restart of Temporal', async () => {
  const own = await ownTemporal({ dbFile: join(folderWith(), 'temporal.db') });
  const { namespace, input, lift } = await heldPlan();
  const run = await own.client.startDeploy(input);
  await waitingFor(run, 'web', own.temporal);
  const [result] = await Promise.all([run.result(), own.server.restart(), lift()]);
  expect(result).toMatchObject({ revision: 1 });
  await expectTidy(namespace, 'succeeded');
});

test.concurrent('a run on another Temporal holds the release until its lock expires, and then stops', async () => {
  const other = await ownTemporal();
  const { namespace, input, lift } = await heldPlan();
  const run = await other.client.startDeploy(input);
  await waitingFor(run, 'web', other.temporal);
  expect(await failureOf(client.deploy(input))).toMatchObject({ name: 'Busy', holder: { runId: run.info.runId } });

  await other.worker.kill('SIGKILL');
  const longAgo = { spec: { renewTime: '2000-01-01T00:00:00.000000Z' } };
  await kube.patch(ref('Lease', namespace, 'falsework.app'), 'merge', longAgo);
  await lift();
  await client.deploy(input);
  await launchWorker({ taskQueue: other.worker.taskQueue, env: { TEMPORAL_ADDRESS: other.server.address } });
  expect(await failureOf(run.result())).toMatchObject({ name: 'Superseded' });
  await expectTidy(namespace, 'interrupted', 'succeeded');
});

test.concurrent('a deploy by an account with few rights outlasts a restart of the API server', async () => {
  const cluster = await startCluster({ controllers: false });
  stops.push(cluster.stop);
  const namespace = 'default';
  const rbac = (kind, fields) => ({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind,
    metadata: { name: 'deployer', namespace },
    ...fields,
  });
  const rules = [
    { apiGroups: ['', 'coordination.k8s.io'], resources: ['configmaps', 'secrets', 'leases'], verbs: ['*'] },
  ];
  await cluster.kube.create(rbac('Role', { rules }));
  const subjects = [{ kind: 'ServiceAccount', name: 'deployer', namespace }];
  await cluster.kube.create(rbac('RoleBinding', { subjects, roleRef: { kind: 'Role', name: 'deployer' } }));

  const { taskQueue } = await launchWorker({ env: { KUBECONFIG: cluster.kubeconfig } });
  const gated = step('app', [configMap('app')], { waitFor: [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'gate' }] });
  const run = await clientOf({ taskQueue, kubeconfig: cluster.kubeconfig }).startDeploy(plan(namespace, [gated]), {
    serviceAccount: 'deployer',
  });
  await waitingFor(run, 'app');
  await cluster.restartApiServer();
  await cluster.kube.create(configMap('gate', {}, { namespace }));
  expect(await run.result()).toMatchObject({ revision: 1 });
  expect(await cluster.kube.get(ref('ConfigMap', namespace, 'app'))).toBeDefined();
  expect(await cluster.kube.list(ref('Lease', namespace))).toEqual([]);
});
