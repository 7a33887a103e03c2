import { expect, test } from '@jest/globals';
import { compile, example, statusOf } from './support.js';

const resource = example('doris/cluster.yaml');
const plan = compile(resource);

function status(role, replicas, pods) {
  const { metadata, spec } = plan.get('StatefulSet', `sales-${role}`);
  const set = {
    kind: 'StatefulSet',
    metadata: { ...metadata, generation: 2, creationTimestamp: '2030-01-01T00:00:00Z' },
    spec: { replicas },
    status: { observedGeneration: 2, updateRevision: 'new' },
  };
  const own = pods.map(({ revision = 'new', ...status }, index) => ({
    metadata: { name: `p${index}`, labels: { ...spec.template.metadata.labels, 'controller-revision-hash': revision } },
    status,
  }));
  const stranger = { metadata: { name: 'stranger' }, status: ready };
  return statusOf(resource, { workloads: [set], pods: [...own, stranger] })[`${role}Status`];
}

const ready = { conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: '2030-01-02T00:00:00Z' }] };
const waiting = (reason) => [{ state: { waiting: { reason } } }];

test('pods are sorted into running, creating and failed, with crash loops among the failed', () => {
  const pods = [
    ready,
    { phase: 'Pending', containerStatuses: waiting('ContainerCreating') },
    { phase: 'Running', containerStatuses: waiting('CrashLoopBackOff') },
    { phase: 'Pending', initContainerStatuses: waiting('ImagePullBackOff') },
    { phase: 'Failed' },
  ];
  expect(status('be', 5, pods)).toEqual({
    accessService: 'sales-be-service',
    runningInstances: ['p0'],
    creatingInstances: ['p1'],
    failedInstances: ['p2', 'p3', 'p4'],
    componentCondition: {
      subResourceName: 'sales-be',
      phase: 'haveMemberFailed',
      reason: 'CrashLoopBackOff',
      message: '1 of 5 up to date and ready',
      lastTransitionTime: '2030-01-02T00:00:00Z',
    },
  });
});

test.each([
  ['available', 2, [ready, ready]],
  ['available', 0, []],
  ['reconciling', 2, [ready]],
  ['reconciling', 2, [ready, { ...ready, revision: 'old' }]],
])('the phase is %s with %i wanted, by the live count and only current pods', (phase, replicas, pods) => {
  expect(status('cn', replicas, pods)).toMatchObject({
    componentCondition: { phase },
    horizontalScaler: { name: 'sales-cn-autoscaler', version: 'v2' },
  });
});
