import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { readinessOf } from '../../../src/readiness/index.js';
import { blockedBy, condition, object, pod, running, verdictOn } from './support.js';

const having = (...conditions) => ({ status: { conditions } });
const cases = (apiVersion, kind, rows) =>
  test.each(rows)(`${kind}: %j is %s`, (fields, verdict) => {
    expect(verdictOn(object(apiVersion, kind, fields))).toMatch(verdict);
  });

cases('batch/v1', 'Job', [
  [{}, 'waiting: 0 of 1 completed'],
  [
    { spec: { completions: 3 }, status: { succeeded: 1, active: 1, failed: 2 } },
    'waiting: 1 of 3 completed, 1 running, 2 failed attempts',
  ],
  [having(condition('SuccessCriteriaMet', 'True')), 'waiting'],
  [having(condition('Complete', 'True')), 'ready: completed'],
  [having(condition('Failed', 'False')), 'waiting'],
  [having(condition('Failed', 'True', { reason: 'DeadlineExceeded' })), 'failed: failed: DeadlineExceeded'],
  [having(condition('FailureTarget', 'True', { message: 'backoff limit' })), 'failed: failed: backoff limit'],
  [{ spec: { suspend: true } }, 'failed: suspended'],
  [{ spec: { suspend: false }, ...having(condition('Suspended', 'True')) }, 'waiting'],
  [{ spec: { suspend: true }, metadata: { labels: { 'kueue.x-k8s.io/queue-name': 'q' } } }, 'waiting: suspended'],
  [{ spec: { suspend: true, managedBy: 'example.com/queue' } }, 'waiting: suspended'],
]);

cases('batch/v1', 'CronJob', [[{ spec: { suspend: true } }, 'ready']]);

const balancer = { spec: { type: 'LoadBalancer', externalIPs: ['192.0.2.1'] } };
const address = (entry) => ({ status: { loadBalancer: { ingress: [entry] } } });

cases('v1', 'Service', [
  [{ spec: { type: 'ClusterIP' } }, 'ready'],
  [{ spec: { type: 'NodePort' } }, 'ready'],
  [{ spec: { type: 'ExternalName' } }, 'ready'],
  [{ ...balancer, status: { loadBalancer: {} } }, 'waiting: no address yet: status.loadBalancer.ingress is empty'],
  [{ ...balancer, ...address({ ip: '192.0.2.7' }) }, 'ready: has address 192.0.2.7'],
]);

cases('networking.k8s.io/v1', 'Ingress', [
  [{}, 'waiting: no address yet'],
  [address({ hostname: 'lb.example.com' }), 'ready: has address lb.example.com'],
  [address({}), 'ready'],
]);

cases('v1', 'PersistentVolumeClaim', [
  [{}, 'waiting: not yet bound'],
  [{ status: { phase: 'Pending' } }, 'waiting: not yet bound'],
  [{ status: { phase: 'Bound' } }, 'ready: bound'],
  [{ status: { phase: 'Lost' } }, 'failed'],
]);

test.each([
  ['WaitForFirstConsumer', {}, 'ready'],
  ['WaitForFirstConsumer', { volumeName: 'disk' }, 'waiting'],
  ['Immediate', {}, 'waiting'],
])('a pending claim of a %s class with %j is %s', (volumeBindingMode, spec, state) => {
  const claim = object('v1', 'PersistentVolumeClaim', { spec, status: { phase: 'Pending' } });
  const storageClass = object('storage.k8s.io/v1', 'StorageClass', { volumeBindingMode });
  expect(readinessOf(claim, { storageClass }).state).toBe(state);
});

cases('v1', 'PersistentVolume', [
  [{ status: { phase: 'Pending' } }, 'waiting'],
  [{ status: { phase: 'Available' } }, 'ready'],
  [{ status: { phase: 'Failed', message: 'cannot recycle' } }, 'failed: failed: cannot recycle'],
]);

cases('v1', 'Namespace', [
  [{}, 'waiting'],
  [{ status: { phase: 'Active' } }, 'ready'],
  [{ status: { phase: 'Terminating' } }, 'waiting: being deleted'],
]);

cases('apiextensions.k8s.io/v1', 'CustomResourceDefinition', [
  [{ status: { conditions: null } }, 'waiting'],
  [having(condition('NamesAccepted', 'True'), condition('Established', 'False')), 'waiting'],
  [having(condition('Established', 'True')), 'ready'],
  [having(condition('NamesAccepted', 'False', { message: '"dbs" is in use' })), /^failed: .*"dbs" is in use/],
]);

cases('apiregistration.k8s.io/v1', 'APIService', [
  [{}, 'waiting'],
  [having(condition('Available', 'False', { reason: 'MissingEndpoints' })), /^waiting: .*MissingEndpoints/],
  [having(condition('Available', 'True')), 'ready'],
]);

cases('policy/v1', 'PodDisruptionBudget', [
  [{ status: { observedGeneration: 1 } }, 'waiting'],
  [{ status: { observedGeneration: 2, disruptionsAllowed: 0 } }, 'ready'],
]);

const able = condition('AbleToScale', 'True');
const annotated = (text) => ({ metadata: { annotations: { 'autoscaling.alpha.kubernetes.io/conditions': text } } });

cases('autoscaling/v2', 'HorizontalPodAutoscaler', [
  [{ status: { desiredReplicas: 0 } }, 'waiting: its controller has not yet written'],
  [{ status: { observedGeneration: 1, conditions: [able] } }, 'waiting: its controller has not yet seen'],
  [having(able), 'ready: able to scale'],
  [having(condition('AbleToScale', 'False', { reason: 'FailedGetScale' })), 'waiting: cannot scale'],
  [having(condition('AbleToScale', 'False', { reason: 'BackoffBoth' })), 'ready'],
  [having(able, condition('ScalingActive', 'False', { message: 'no metrics' })), 'ready: not scaling yet: no metrics'],
]);

cases('autoscaling/v1', 'HorizontalPodAutoscaler', [
  [annotated(JSON.stringify([able])), 'ready'],
  [annotated('[{'), 'waiting'],
]);

cases('example.com/v1', 'Database', [
  [{}, 'ready: exists'],
  [{ status: { observedGeneration: 1 } }, 'waiting: its controller has not yet seen'],
  [{ status: { observedGeneration: '1' } }, 'waiting: its controller has not yet seen'],
  [{ status: { observedGeneration: '7d9f8c6b5' } }, 'ready'],
  [having(condition('Ready', 'True')), 'ready: Ready is True'],
  [having(condition('Ready', 'True', { observedGeneration: 1 })), 'waiting'],
  [having(condition('Ready', 'False', { message: 'restoring' })), 'waiting: Ready is False: restoring'],
  [having(condition('Available', 'True'), condition('Ready', 'Unknown')), 'waiting: Ready is Unknown'],
  [having(condition('Ready', 'True'), condition('Reconciling', 'True')), 'waiting: reconciling'],
  [having(condition('Stalled', 'True', { message: 'bad version' })), 'failed: stalled: bad version'],
  [having(condition('Stalled', 'True', { observedGeneration: 1 })), 'waiting'],
  [having(condition('Failed', 'True')), 'failed'],
  [having(condition('Failed', 'True'), condition('Ready', 'True')), 'ready'],
  [having(condition('Succeeded', 'Unknown')), 'waiting'],
  [having(condition('Succeeded', 'False')), 'failed'],
]);

cases('serving.knative.dev/v1', 'Service', [[having(condition('Ready', 'False')), 'waiting']]);

cases('cert-manager.io/v1', 'Certificate', [
  [{}, 'waiting: has no Ready condition yet'],
  [having(condition('Ready', 'True')), 'ready'],
]);

test('a custom resource gets a verdict whatever its status holds', () => {
  const conditions = fc.array(fc.record({ type: fc.constantFrom('Ready', 'Stalled'), status: fc.jsonValue() }));
  const status = fc.oneof(fc.jsonValue(), fc.record({ conditions: fc.oneof(conditions, fc.jsonValue()) }));
  const property = fc.property(status, (status) => {
    expect(verdictOn(object('example.com/v1', 'Database', { status }))).toMatch(/^(ready|waiting|failed): \S/);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

describe('a Pod', () => {
  const serving = { phase: 'Running', conditions: [condition('Ready', 'True')] };
  const gated = [condition('ContainersReady', 'True'), condition('Ready', 'False', { message: 'gate is closed' })];
  const exited = { name: 'main', state: { terminated: { exitCode: 3 } } };

  test.each([
    ['without a status', pod(undefined), 'waiting: 0 of 1 containers ready'],
    ['serving', pod(serving), 'ready: 1 of 1 containers ready'],
    ['running but not ready', running({ state: { running: {} } }), 'waiting: 0 of 1 containers ready'],
    ['behind a readiness gate', pod({ phase: 'Running', conditions: gated }), /^waiting: .*gate is closed/],
    ['that is meant to end', pod(serving, { restartPolicy: 'Never' }), 'waiting: running, not yet completed'],
    ['completed', pod({ phase: 'Succeeded' }), 'ready: completed'],
    ['failed', pod({ phase: 'Failed', containerStatuses: [exited] }), /^failed: .*main exited with code 3/],
    ['evicted', pod({ phase: 'Failed', reason: 'Evicted' }), 'failed: db-2 failed: Evicted'],
    ['with an invalid image name', blockedBy('InvalidImageName'), 'failed: db-2 has an invalid image name'],
    ['in a crash loop', blockedBy('CrashLoopBackOff'), 'waiting: db-2 is crash looping'],
  ])('%s', (_, subject, verdict) => expect(verdictOn(subject)).toMatch(verdict));
});
