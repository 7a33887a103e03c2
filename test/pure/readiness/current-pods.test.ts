import { expect, test } from '@jest/globals';
import { currentPodsOf } from '../../../src/readiness/index.js';
import { object } from './support.js';

const observed = { observedGeneration: 2 };
const podOf = (uid, name, metadata = {}) =>
  object('v1', 'Pod', { metadata: { name, ownerReferences: [{ uid }], ...metadata } });
const namesOf = (workload, pods, replicaSets = []) =>
  currentPodsOf(workload, { pods, replicaSets }).map(({ metadata }) => metadata.name);

const template = (image, labels) => ({
  metadata: { labels: { app: 'db', ...labels } },
  spec: { containers: [{ image }] },
});
const replicaSet = (image) =>
  object('apps/v1', 'ReplicaSet', {
    metadata: { uid: image, ownerReferences: [{ uid: 'db-uid' }] },
    spec: { template: template(image, { 'pod-template-hash': image }) },
  });
const deployment = (image, status = observed) =>
  object('apps/v1', 'Deployment', { spec: { template: template(image) }, status });
const pods = [podOf('v1', 'old'), podOf('v2', 'new'), podOf('v2', 'leaving', { deletionTimestamp: 'now' })];
const sets = [replicaSet('v1'), replicaSet('v2')];

test("a Deployment's pods are those of its present template, also after a rollback", () => {
  expect(namesOf(deployment('v2'), pods, sets)).toEqual(['new']);
  expect(namesOf(deployment('v1'), pods, sets)).toEqual(['old']);
});

test('a Deployment has none until its controller has seen the change and made a ReplicaSet', () => {
  expect(namesOf(deployment('v2', { observedGeneration: 1 }), pods, sets)).toEqual([]);
  expect(namesOf(deployment('v3'), pods, sets)).toEqual([]);
});

test("a StatefulSet's are those of its update revision", () => {
  const set = object('apps/v1', 'StatefulSet', { status: { ...observed, updateRevision: 'b' } });
  const of = (revision) => podOf('db-uid', revision, { labels: { 'controller-revision-hash': revision } });
  expect(namesOf(set, [of('a'), of('b')])).toEqual(['b']);
});

test("a DaemonSet's are those of its template's generation", () => {
  const metadata = { annotations: { 'deprecated.daemonset.template.generation': '5' } };
  const of = (generation) => podOf('db-uid', generation, { labels: { 'pod-template-generation': generation } });
  expect(namesOf(object('apps/v1', 'DaemonSet', { metadata, status: observed }), [of('4'), of('5')])).toEqual(['5']);
});

test("a Job's are its own, and not those of an earlier Job of its name", () => {
  expect(namesOf(object('batch/v1', 'Job'), [podOf('earlier', 'db-a'), podOf('db-uid', 'db-b')])).toEqual(['db-b']);
});
