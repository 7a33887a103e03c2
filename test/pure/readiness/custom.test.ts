import { describe, expect, test } from '@jest/globals';
import { checkExpression, isTakenOnTrust, judge, readinessOf } from '../../../src/readiness/index.js';
import { KNOWN_KINDS } from '../../../src/readiness/known-kinds.js';
import { condition, line, object, verdictOn } from './support.js';

/** Each condition is written as `Type=Status` or `Type=Status/Reason`. */
const having = (text, more = {}) => ({
  conditions: text.split(' ').map((each) => {
    const [type, status, reason] = each.split(/[=/]/);
    return condition(type, status, { reason, ...more });
  }),
});
const database = (status, more = {}) => object('example.com/v1', 'Database', { status, ...more });

test.each([
  [having('Available=True Healthy=False'), 'waiting: Healthy is False'],
  [having('Ready=True Synced=False/ReconcileError'), 'waiting: Synced is False: ReconcileError'],
  [having('Ready=True Degraded=True'), 'waiting: Degraded is True'],
  [having('Ready=True Degraded=False BackupReady=False'), 'ready: Ready is True'],
  [having('Ready=true'), 'ready'],
  [having('BackupReady=False'), 'waiting: BackupReady is False'],
  [having('NotReady=True'), 'waiting'],
  [having('Completed=Unknown'), 'waiting'],
  [having('SpecError=True'), 'waiting'],
  [having('Deployed=True NoError=True UpgradeAvailable=False Paused=False/NoErrors'), 'ready: Deployed is True'],
  [having('Available=True Progressing=False/ProgressDeadlineExceeded'), 'waiting'],
  [having('Available=True Progressing=True/NewReplicaSetAvailable'), 'ready'],
  [having('Available=True Progressing=True/ReplicaSetUpdated'), 'waiting'],
  [having('Accepted=True', { observedGeneration: 1 }), 'waiting: its controller has not yet seen generation 2'],
  [{ parents: [having('Accepted=True'), having('ResolvedRefs=False')] }, 'waiting: ResolvedRefs is False'],
  [
    {
      parents: [
        having('Accepted=False', { observedGeneration: 1 }),
        having('Accepted=True', { observedGeneration: 2 }),
      ],
    },
    'ready',
  ],
  [{ phase: 'Running' }, 'ready: phase is Running'],
  [{ phase: 'Failed', message: 'no disk' }, 'waiting: phase is Failed: no disk'],
  [{ ...having('Ready=True'), phase: 'Upgrading cluster' }, 'waiting'],
  [{ state: 'ConfigError' }, 'waiting'],
  [{ clusterStatus: 'DEPLOYED_NOT_READY' }, 'waiting'],
  [{ health: { status: 'Degraded' } }, 'waiting: health.status is Degraded'],
  [{ state: 'Configured', lastBackupStatus: 'Failed', desiredState: 'Stopping' }, 'ready'],
  [{ ready: false }, 'waiting: ready is false'],
  [{ failureMessage: 'no quota' }, 'waiting: reports an error: no quota'],
  [{ replicas: 3, readyReplicas: 2 }, 'waiting: 2 of 3 ready'],
  [{ replicas: 3, readyReplicas: 3, updatedReplicas: 3 }, 'ready: 3 of 3 ready'],
])('an unknown kind with the status %j is %s', (status, verdict) => {
  expect(verdictOn(database(status)).slice(0, verdict.length)).toBe(verdict);
});

describe('the table', () => {
  test('holds only valid expressions', () => {
    const expressions = KNOWN_KINDS.flatMap(({ ready, failed }) => [ready, failed]).filter(Boolean);
    expect(expressions.map(checkExpression).filter(Boolean)).toEqual([]);
  });

  const aborted = { phase: 'Degraded', ...having('Available=True Healthy=False/RolloutAborted') };
  const managed = { forProvider: {} };
  test.each([
    ['argoproj.io', 'Rollout', { ...aborted, observedGeneration: '2' }, 'failed: Healthy is False: RolloutAborted'],
    ['argoproj.io', 'Rollout', { ...aborted, observedGeneration: '1' }, 'waiting'],
    ['argoproj.io', 'Rollout', { ...having('Available=True'), phase: 'Paused' }, 'waiting'],
    ['argoproj.io', 'Rollout', { phase: 'Healthy' }, 'ready'],
    ['argoproj.io', 'Rollout', undefined, 'waiting: its controller has not yet written a status'],
    ['flagger.app', 'Canary', { phase: 'Failed' }, 'waiting: phase is Failed'],
    ['kafka.strimzi.io', 'Kafka', having('NotReady=True/TimeoutException'), 'waiting: NotReady is True'],
    ['kafka.strimzi.io', 'Kafka', having('Warning=True Ready=True'), 'ready'],
    ['gateway.networking.k8s.io', 'HTTPRoute', { parents: [] }, 'waiting', { parentRefs: [{}] }],
    [
      'gateway.networking.k8s.io',
      'HTTPRoute',
      { parents: [having('Accepted=False')] },
      'waiting',
      { parentRefs: [{}] },
    ],
    ['gateway.networking.k8s.io', 'HTTPRoute', { parents: [having('Accepted=True')] }, 'ready', { parentRefs: [{}] }],
    ['s3.aws.upbound.io', 'Bucket', undefined, 'waiting', managed],
    ['s3.aws.upbound.io', 'Bucket', having('Ready=True LastAsyncOperation=False'), 'waiting', managed],
    ['s3.aws.upbound.io', 'Bucket', having('Ready=True Synced=True'), 'ready', managed],
    ['aws.upbound.io', 'ProviderConfig', undefined, 'ready'],
    ['apiextensions.crossplane.io', 'Composition', undefined, 'ready'],
    ['opentelemetry.io', 'OpenTelemetryCollector', undefined, 'ready', { mode: 'sidecar' }],
    ['opentelemetry.io', 'OpenTelemetryCollector', { scale: { statusReplicas: '1/2' } }, 'waiting'],
    ['snapshot.storage.k8s.io', 'VolumeSnapshot', { readyToUse: false }, 'waiting'],
  ])('%s %s with %j is %s', (...[group, kind, status, verdict, spec = {}]) => {
    expect(verdictOn(object(`${group}/v1`, kind, { spec, status })).slice(0, verdict.length)).toBe(verdict);
  });

  test('believes a failure of the first generation, which cannot be an earlier one', () => {
    const canary = object('flagger.app/v1', 'Canary', { metadata: { generation: 1 }, status: { phase: 'Failed' } });
    expect(verdictOn(canary)).toBe('failed: phase is Failed');
  });

  test("gives way to a user's rule", () => {
    expect(judge(object('argoproj.io/v1', 'Rollout', { status: aborted }), { ready: 'true' }).state).toBe('ready');
  });
});

describe('a first status', () => {
  const metadata = { creationTimestamp: '2025-01-01T00:00:00Z' };
  const created = Date.parse(metadata.creationTimestamp);
  const verdictAt = (age, status, hasStatusSubresource) =>
    judge(database(status, { metadata }), undefined, { hasStatusSubresource, now: created + age });

  test.each([
    [undefined, true],
    [{}, true],
    [{ conditions: [] }, false],
  ])('is awaited for ten seconds, with the status %j and the subresource %j', (status, has) => {
    expect(verdictAt(9999, status, has)).toMatchObject({ state: 'waiting', expiresAt: created + 10_000 });
    expect(isTakenOnTrust(verdictAt(10_000, status, has))).toBe(true);
  });

  test.each([
    ['without the subresource', 0, undefined, false],
    ['once there is one', 0, { endpoint: 'db:5432' }, true],
    ['when the clocks disagree', -3_600_000, undefined, true],
  ])('is not awaited %s', (_, ...args) => expect(line(verdictAt(...args))).toMatch(/^ready: .*taken on trust/));
});

test.each([
  ['v1', 'ConfigMap', undefined, false],
  ['batch/v1', 'CronJob', {}, false],
  ['rbac.authorization.k8s.io/v1', 'Role', undefined, false],
  ['autoscaling.k8s.io/v1', 'VerticalPodAutoscaler', undefined, true],
  ['example.com/v1', 'Database', having('Launched=True'), true],
  ['example.com/v1', 'Database', { phase: 'Ready' }, false],
])('%s %s with %j is taken on trust: %j', (apiVersion, kind, status, expected) => {
  const verdict = readinessOf(object(apiVersion, kind, { status }));
  expect([verdict.state, isTakenOnTrust(verdict)]).toEqual(['ready', expected]);
});
