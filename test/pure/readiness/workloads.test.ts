import { describe, expect, test } from '@jest/globals';
import { condition, object, verdictOn } from './support.js';

const workload = (kind) => (spec, status) =>
  verdictOn(object('apps/v1', kind, { spec, status: { observedGeneration: 2, ...status } }));

const pods = (replicas, updatedReplicas, readyReplicas, availableReplicas = readyReplicas) => ({
  replicas,
  updatedReplicas,
  readyReplicas,
  availableReplicas,
});

describe.each(['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet'])('a %s', (kind) => {
  test.each([undefined, {}])('waits while its status is %j, even for no replicas', (status) => {
    expect(verdictOn(object('apps/v1', kind, { spec: { replicas: 0 }, status }))).toBe(
      'waiting: its controller has not yet written a status',
    );
  });

  test.each([1, undefined])('is not ready on the status of generation %j', (observedGeneration) => {
    expect(workload(kind)({ replicas: 1 }, { ...pods(1, 1, 1), observedGeneration })).toBe(
      'waiting: its controller has not yet seen generation 2',
    );
  });

  test('waits while it is being deleted, and names what holds it', () => {
    const metadata = { deletionTimestamp: '2025-01-01T00:00:00Z', finalizers: ['example.com/backup'] };
    const status = { observedGeneration: 2, ...pods(1, 1, 1) };
    expect(verdictOn(object('apps/v1', kind, { metadata, status }))).toBe(
      'waiting: being deleted, held by example.com/backup',
    );
  });
});

describe('a Deployment', () => {
  const deployment = workload('Deployment');
  const late = condition('Progressing', 'False', { reason: 'ProgressDeadlineExceeded' });
  const quota = condition('ReplicaFailure', 'True', { message: 'exceeded quota' });

  test.each([
    ['rolled out', { replicas: 3 }, pods(3, 3, 3), 'ready: 3 of 3 ready'],
    ['without spec.replicas', {}, pods(1, 1, 1), 'ready: 1 of 1 ready'],
    ['scaled to zero', { replicas: 0 }, {}, 'ready: 0 of 0 ready'],
    ['starting', { replicas: 3 }, pods(3, 3, 2), 'waiting: 2 of 3 ready'],
    ['within minReadySeconds', { replicas: 3 }, pods(3, 3, 3, 1), 'waiting: 1 of 3 available'],
    ['served by old pods', { replicas: 3 }, pods(4, 1, 3), 'waiting: 1 of 3 updated'],
    ['whose only ready pod is old', { replicas: 1 }, pods(2, 1, 1), 'waiting: 1 old pod still to stop'],
    ['scaling down', { replicas: 1 }, pods(3, 3, 3), 'waiting: 2 old pods still to stop'],
    ['held by a quota', { replicas: 2 }, { conditions: [quota] }, 'waiting: 0 of 2 ready: exceeded quota'],
    ['paused and rolled out', { replicas: 2, paused: true }, pods(2, 2, 2), 'ready: 2 of 2 ready'],
    ['paused and scaling up', { replicas: 3, paused: true }, pods(2, 2, 2), 'waiting: 2 of 3 ready'],
    ['complete after its deadline', {}, { ...pods(1, 1, 1), conditions: [late] }, 'ready: 1 of 1 ready'],
  ])('%s', (_, spec, status, verdict) => expect(deployment(spec, status)).toBe(verdict));

  test('needs every replica, although maxUnavailable makes it Available with none', () => {
    const spec = { replicas: 1, strategy: { rollingUpdate: { maxUnavailable: 1 } } };
    const status = { ...pods(1, 1, 0), conditions: [condition('Available', 'True')] };
    expect(deployment(spec, status)).toBe('waiting: 0 of 1 ready');
  });

  test.each([pods(2, 0, 2), pods(3, 1, 3), {}])('fails when paused short of its new revision: %j', (status) => {
    expect(deployment({ replicas: 2, paused: true }, status)).toMatch(/^failed: paused with \d of 2 updated/);
  });

  test('fails past its progress deadline, with the cause', () => {
    expect(deployment({ replicas: 2 }, { conditions: [late, quota] })).toBe(
      'failed: exceeded its progress deadline with 0 of 2 ready: exceeded quota',
    );
  });

  test("is not failed by an earlier generation's deadline", () => {
    expect(deployment({}, { observedGeneration: 1, conditions: [late] })).toMatch(/^waiting/);
  });

  test("is not failed by an earlier rollout's deadline while Recreate stops that rollout's pods", () => {
    const spec = { strategy: { type: 'Recreate' } };
    expect(deployment(spec, { ...pods(1, 0, 0), conditions: [late] })).toBe('waiting: 0 of 1 updated');
    expect(deployment(spec, { ...pods(1, 1, 0), conditions: [late] })).toMatch(/^failed/);
  });
});

describe('a StatefulSet', () => {
  const statefulSet = workload('StatefulSet');
  const settled = { currentRevision: 'a', updateRevision: 'a' };
  const moving = { currentRevision: 'a', updateRevision: 'b' };
  const onDelete = { replicas: 2, updateStrategy: { type: 'OnDelete' } };
  const partition = (partition) => ({ replicas: 3, updateStrategy: { rollingUpdate: { partition } } });

  test.each([
    ['rolled out', { replicas: 3 }, pods(3, 3, 3), settled, /^ready: 3 of 3 ready$/],
    ['starting in order', { replicas: 3 }, pods(2, 2, 1), settled, /^waiting: 1 of 3 ready$/],
    ['within minReadySeconds', { minReadySeconds: 5 }, pods(1, 1, 1, 0), settled, /^waiting: 0 of 1 available$/],
    ['scaling down', { replicas: 1 }, pods(2, 2, 2), settled, /^waiting: 1 old pod/],
    ['scaled to zero with a new template', { replicas: 0 }, {}, moving, /^ready/],
    ['between two pods of an update', { replicas: 3 }, pods(3, 1, 3), moving, /^waiting: 1 of 3 updated$/],
    ['updated but not yet current', { replicas: 3 }, pods(3, 3, 3), moving, /^waiting: .*b is not yet current$/],
    ['OnDelete, on first install', onDelete, pods(2, 2, 0), settled, /^waiting: 0 of 2 ready$/],
    ['OnDelete, after an update', onDelete, pods(2, 0, 2), moving, /^ready: .*until they are restarted$/],
    ['OnDelete, after the restarts', onDelete, pods(2, 2, 2), moving, /^ready: 2 of 2 ready$/],
    ['short of its partition', partition(2), pods(3, 0, 3), moving, /^waiting: 0 of 1 updated$/],
    ['at its partition', partition(2), pods(3, 1, 3), moving, /^ready: .*below partition 2 keep/],
    ['at its partition with a pod down', partition(2), pods(3, 1, 2), moving, /^waiting: 2 of 3 ready$/],
    ['updated beyond its partition', partition(3), pods(3, 3, 3), moving, /^ready/],
    ['partitioned above its replicas', partition(9), pods(3, 0, 3), moving, /^ready/],
  ])('%s', (_, spec, counts, revisions, verdict) => {
    expect(statefulSet(spec, { ...counts, ...revisions })).toMatch(verdict);
  });
});

describe('a DaemonSet', () => {
  const onDelete = { updateStrategy: { type: 'OnDelete' } };

  test.each([
    ['rolled out', {}, [3, 3, 3, 3], /^ready: 3 of 3 ready$/],
    ['that matches no node', {}, [0, 0, 0, 0], /^ready: .*no node matches$/],
    ['starting', {}, [3, 3, 2, 2], /^waiting: 2 of 3 ready$/],
    ['within minReadySeconds', {}, [3, 3, 3, 1], /^waiting: 1 of 3 available$/],
    ['between two nodes of an update', {}, [3, 1, 3, 3], /^waiting: 1 of 3 updated$/],
    ['OnDelete, on first install', onDelete, [3, 3, 0, 0], /^waiting: 0 of 3 ready$/],
    ['OnDelete, after an update', onDelete, [3, 0, 3, 3], /^ready: .*until they are restarted$/],
  ])('%s', (_, spec, [desiredNumberScheduled, updatedNumberScheduled, numberReady, numberAvailable], verdict) => {
    const status = { desiredNumberScheduled, updatedNumberScheduled, numberReady, numberAvailable };
    expect(workload('DaemonSet')(spec, status)).toMatch(verdict);
  });
});

test.each([
  [pods(2, 0, 2), 'ready: 2 of 2 ready'],
  [pods(2, 0, 1), 'waiting: 1 of 2 ready'],
  [pods(3, 0, 3), 'waiting: 1 old pod still to stop'],
  [
    { conditions: [condition('ReplicaFailure', 'True', { message: 'no account' })] },
    'waiting: 0 of 2 ready: no account',
  ],
])('a ReplicaSet with %j is %s', (status, verdict) => {
  expect(workload('ReplicaSet')({ replicas: 2 }, status)).toBe(verdict);
});
