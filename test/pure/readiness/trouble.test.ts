import { describe, expect, test } from '@jest/globals';
import { troubleOf } from '../../../src/readiness/index.js';
import { blockedBy, condition, pod, running } from './support.js';

const at = (seconds) => new Date(seconds * 1000).toISOString();
const event = (reason, message, { uid = 'pod-uid', time = 0 } = {}) => ({
  involvedObject: { kind: 'Pod', name: 'db-2', uid, fieldPath: 'spec.containers{main}' },
  reason,
  message,
  lastTimestamp: at(time),
});

test.each([
  ['InvalidImageName', 'fatal', 'has an invalid image name'],
  ['ErrImagePull', 'persistent', 'cannot pull its image'],
  ['ImagePullBackOff', 'persistent', 'cannot pull its image'],
  ['CreateContainerConfigError', 'persistent', 'cannot start'],
])('%s is %s', (reason, severity, words) => {
  expect(troubleOf(blockedBy(reason, 'the cause'), [])).toEqual({
    severity,
    message: `db-2 ${words}: the cause`,
    pod: 'db-2',
    container: 'main',
  });
});

test.each(['ContainerCreating', 'PodInitializing'])('%s is no trouble', (reason) => {
  expect(troubleOf(blockedBy(reason), [])).toBeUndefined();
});

describe('a crash loop', () => {
  const terminated = { exitCode: 137, reason: 'OOMKilled', startedAt: at(0), finishedAt: at(5) };
  const looping = (state, spec) => running({ restartCount: 2, state, lastState: { terminated } }, spec);

  test.each([
    [{ waiting: { reason: 'CrashLoopBackOff' } }, true],
    [{ running: { startedAt: at(10) } }, true],
    [{ terminated }, false],
  ])('is the same trouble in the state %j', (state, previous) => {
    expect(troubleOf(looping(state), [])).toEqual({
      severity: 'persistent',
      message: 'db-2 is crash looping: container main exited with code 137 (OOMKilled), 2 restarts',
      pod: 'db-2',
      container: 'main',
      exitCode: 137,
      previous,
    });
  });

  test('is over once the container is ready', () => {
    expect(troubleOf(running({ ready: true, restartCount: 2, lastState: { terminated } }), [])).toBeUndefined();
  });

  test('is over once the container has run far longer than it did before', () => {
    const slow = looping({ running: { startedAt: at(10) } });
    const probe = (time) => [event('Unhealthy', 'Readiness probe failed: loading', { time })];
    expect(troubleOf(slow, probe(12)).severity).toBe('persistent');
    expect(troubleOf(slow, probe(60))).toMatchObject({
      severity: 'passing',
      message: expect.stringContaining('loading'),
    });
  });

  test('includes a server that keeps exiting with code 0, but not a finished task', () => {
    const done = { state: { terminated: { exitCode: 0 } } };
    expect(troubleOf(running(done), []).severity).toBe('persistent');
    expect(troubleOf(running(done, { restartPolicy: 'OnFailure' }), [])).toBeUndefined();
  });

  test('names the init container that crashes, and not one that has finished', () => {
    const initContainerStatuses = [
      { name: 'first', state: { terminated: { exitCode: 0 } } },
      { name: 'second', state: { terminated: { exitCode: 2 } } },
    ];
    const spec = { initContainers: [{ name: 'first' }, { name: 'second' }] };
    const trouble = troubleOf(pod({ phase: 'Pending', initContainerStatuses }, spec), []);
    expect(trouble).toMatchObject({ severity: 'persistent', container: 'second', exitCode: 2 });
  });
});

test('a failed pod is fatal only if no controller will replace it', () => {
  const status = { phase: 'Failed', containerStatuses: [{ name: 'main', state: { terminated: { exitCode: 4 } } }] };
  expect(troubleOf(pod(status), [])).toMatchObject({ severity: 'fatal', exitCode: 4, previous: false });
  expect(troubleOf(pod(status, {}, { ownerReferences: [{ controller: true }] }), []).severity).toBe('passing');
});

test('the worst of several troubles is told', () => {
  const containerStatuses = [
    { name: 'main', state: { waiting: { reason: 'ErrImagePull' } } },
    { name: 'proxy', state: { waiting: { reason: 'InvalidImageName' } } },
  ];
  expect(troubleOf(pod({ containerStatuses }), [])).toMatchObject({ severity: 'fatal', container: 'proxy' });
});

test('an unschedulable pod only explains the wait, since a node may be added', () => {
  const message =
    '0/3 nodes are available: 3 Insufficient memory. no new claims to deallocate, preemption: 0/3 nodes are available.';
  const conditions = [condition('PodScheduled', 'False', { reason: 'Unschedulable', message })];
  expect(troubleOf(pod({ phase: 'Pending', conditions }), [])).toMatchObject({
    severity: 'passing',
    message: 'db-2 is unschedulable: insufficient memory',
  });
});

describe('a volume', () => {
  const missing = 'MountVolume.SetUp failed for volume "tls" : secret "db-tls" not found';
  const creating = blockedBy('ContainerCreating');

  test('whose Secret is missing is a persistent trouble', () => {
    expect(troubleOf(creating, [event('FailedMount', missing)])).toMatchObject({
      severity: 'persistent',
      message: 'db-2 cannot mount a volume: secret "db-tls" not found',
    });
  });

  test('that is slow to attach is a passing one, told by the latest event', () => {
    const events = [event('FailedMount', 'old', { time: 1 }), event('FailedAttachVolume', 'new', { time: 2 })];
    expect(troubleOf(creating, events)).toMatchObject({ severity: 'passing', message: 'db-2 cannot start yet: new' });
  });

  test('is not blamed once the pod runs, nor for an earlier pod of the same name', () => {
    expect(troubleOf(running({ state: { running: {} } }), [event('FailedMount', missing)])).toBeUndefined();
    expect(troubleOf(creating, [event('FailedMount', missing, { uid: 'earlier' })])).toBeUndefined();
  });
});

describe('a sidecar', () => {
  const ended = (name, exitCode) => ({ name, state: { terminated: { exitCode } } });
  const spec = {
    restartPolicy: 'Never',
    initContainers: [{ name: 'proxy', restartPolicy: 'Always' }, { name: 'setup' }],
  };
  const blamed = (phase, setup, main) => {
    const initContainerStatuses = [ended('proxy', 143), ended('setup', setup)];
    return troubleOf(pod({ phase, initContainerStatuses, containerStatuses: [{ name: 'main', ...main }] }, spec), [])
      ?.container;
  };

  test.each([
    ['Failed', 0, ended('main', 7), 'main'],
    ['Running', 0, ended('main', 7), 'main'],
    ['Running', 0, ended('main', 0), undefined],
    ['Failed', 1, {}, 'setup'],
    ['Pending', 1, {}, 'setup'],
  ])('that was stopped with its pod is not blamed: %s, %j, %j', (phase, setup, main, container) => {
    expect(blamed(phase, setup, main)).toBe(container);
  });

  test('that crashes while the work goes on is blamed', () => {
    expect(blamed('Running', 0, { state: { running: {} } })).toBe('proxy');
  });
});
