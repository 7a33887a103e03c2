import { randomBytes } from 'node:crypto';
import { afterAll } from '@jest/globals';
import { Kube } from '../../src/kube/kube.js';
import { ANNOTATIONS } from '../../src/sandbox/nodes/behaviour.js';

if (!process.env.TEST_SANDBOX) throw new Error('These tests need the sandbox that jest starts for them.');

const { Client, Connection } = await globalThis.importNatively('@temporalio/client');
const { createClient } = await globalThis.importNatively('falsework');

/** KUBECONFIG, TEMPORAL_ADDRESS and TEMPORAL_UI_URL of the shared sandbox. */
export const env = JSON.parse(process.env.TEST_SANDBOX);
export const kube = Kube.connect({ kubeconfig: env.KUBECONFIG });
// A history may be larger than gRPC's default of 4 MB.
const channelArgs = { 'grpc.max_receive_message_length': -1 };
export const temporal = new Client({ connection: Connection.lazy({ address: env.TEMPORAL_ADDRESS, channelArgs }) });

const clients = [];

export function clientOf(options = {}) {
  clients.push(createClient({ kubeconfig: env.KUBECONFIG, address: env.TEMPORAL_ADDRESS, ...options }));
  return clients.at(-1);
}

/** Deploys through the shared worker. */
export const client = clientOf();

afterAll(async () => {
  kube.close();
  await Promise.all([temporal.connection.close(), ...clients.map((each) => each.close())]);
});

/** A name that no other test has, for a namespace or a task queue. */
export function unique(stem = 'test') {
  return `${stem}-${randomBytes(4).toString('hex')}`;
}

/** Tells the simulated pods of a namespace how to behave, and creates the namespace if need be. */
export function setPodRules(name, rules) {
  const metadata = { name, annotations: { [ANNOTATIONS.pods]: JSON.stringify(rules) } };
  return kube.apply({ apiVersion: 'v1', kind: 'Namespace', metadata }, { fieldManager: 'test' });
}

const API_VERSIONS = {
  Deployment: 'apps/v1',
  StatefulSet: 'apps/v1',
  DaemonSet: 'apps/v1',
  ReplicaSet: 'apps/v1',
  Job: 'batch/v1',
  Lease: 'coordination.k8s.io/v1',
  HorizontalPodAutoscaler: 'autoscaling/v2',
  CustomResourceDefinition: 'apiextensions.k8s.io/v1',
  Role: 'rbac.authorization.k8s.io/v1',
  RoleBinding: 'rbac.authorization.k8s.io/v1',
  ClusterRole: 'rbac.authorization.k8s.io/v1',
  ClusterRoleBinding: 'rbac.authorization.k8s.io/v1',
};

export const ref = (kind, namespace, name?) => ({ apiVersion: API_VERSIONS[kind] ?? 'v1', kind, namespace, name });
export const get = (kind, namespace, name) => kube.get(ref(kind, namespace, name));
export const list = (kind, namespace) => kube.list(ref(kind, namespace));

export async function names(kind, namespace) {
  const all = (await list(kind, namespace)).map(({ metadata }) => metadata.name);
  return all.filter((name) => name !== 'kube-root-ca.crt' && !name.startsWith('falsework.')).sort();
}

export const isSummary = ({ metadata }) => metadata.labels?.['falsework.dev/summary'] !== undefined;

/** Every change to these kinds in a namespace from now on, but for releases' summaries. `events()` gives them in the server's own order. */
export async function observe(namespace, kinds) {
  const seen = [];
  const subscriptions = kinds.map((kind) =>
    kube.watch(ref(kind, namespace), (change) => change && !isSummary(change.object) && seen.push(change)),
  );
  while (!subscriptions.every(({ watch }) => watch.synced)) await new Promise((resolve) => setTimeout(resolve, 10));
  const versionOf = ({ object }) => Number(object.metadata.resourceVersion);
  return {
    /** Waits until the watches have caught up with the cluster. */
    async events() {
      for (const [index, kind] of kinds.entries()) {
        const slots = (objects) =>
          [...objects]
            .map(({ metadata }) => `${metadata.name}@${metadata.resourceVersion}`)
            .sort()
            .join();
        while (slots(await list(kind, namespace)) !== slots(subscriptions[index].watch.objects.values())) {
          await new Promise((resolve) => setTimeout(resolve, 25));
        }
      }
      return seen
        .toSorted((a, b) => versionOf(a) - versionOf(b))
        .map(({ type, object }) => ({ type, kind: object.kind, name: object.metadata.name, object }));
    },
  };
}
