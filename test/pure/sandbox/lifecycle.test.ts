import { describe, expect, test } from '@jest/globals';
import { behaviourOf } from '../../../src/sandbox/nodes/behaviour.js';
import { Lifecycle } from '../../../src/sandbox/nodes/lifecycle.js';
import { podWith } from './pods.js';

function simulate(spec = {}) {
  const lifecycle = new Lifecycle();
  return (now, settings = {}, { mounts = [], environment = new Map(), container = 'main' } = {}) => {
    const pod = podWith(settings, spec);
    const behaviour = { ...behaviourOf(pod, undefined), container };
    const { status, warnings, wakeAt } = lifecycle.advance(pod, behaviour, { mounts, environment }, now);
    const ready = status.conditions.find(({ type }) => type === 'Ready').status === 'True';
    const [main, init] = [status.containerStatuses[0], status.initContainerStatuses[0]];
    return { phase: status.phase, ready, main, init, wakeAt, warnings: warnings.map(({ reason }) => reason) };
  };
}

const waiting = (reason) => ({ state: { waiting: { reason } } });
const exited = (exitCode) => ({ terminated: { exitCode } });

describe('a simulated pod', () => {
  test('is ready or complete at once, unless told otherwise', () => {
    expect(simulate()(0)).toMatchObject({ phase: 'Running', ready: true, wakeAt: Infinity });
    expect(simulate({ restartPolicy: 'Never' })(0)).toMatchObject({ phase: 'Succeeded', main: { state: exited(0) } });
  });

  test('takes as long as it is told', () => {
    const at = simulate({ restartPolicy: 'OnFailure' });
    expect(at(100, { 'ready-after': '2s' })).toMatchObject({ phase: 'Running', wakeAt: 2100 });
    expect(at(2099, { 'ready-after': '2s' }).phase).toBe('Running');
    expect(at(2100, { 'ready-after': '2s' }).phase).toBe('Succeeded');
  });

  test.each([{ hold: 'true' }, { fail: 'never-ready' }])('runs unready while it has %j', (settings) => {
    const at = simulate();
    expect(at(0, settings)).toMatchObject({ phase: 'Running', ready: false, wakeAt: Infinity });
    expect(at(1).ready).toBe(true);
  });

  test('crashes with a growing back-off, and keeps its count when it recovers', () => {
    const at = simulate();
    const crash = { fail: 'crash', 'exit-code': '7' };
    expect(at(0, crash)).toMatchObject({
      phase: 'Running',
      main: { ...waiting('CrashLoopBackOff'), lastState: exited(7), restartCount: 1 },
      warnings: ['BackOff'],
      wakeAt: 1000,
    });
    expect(at(500, crash).main.restartCount).toBe(1);
    expect(at(1000, crash)).toMatchObject({ main: { restartCount: 2 }, wakeAt: 3000 });
    expect(at(1500)).toMatchObject({ ready: true, main: { restartCount: 3 } });
  });

  test.each([
    ['Never', '3', { phase: 'Failed', main: { state: exited(3) } }],
    ['OnFailure', '3', { phase: 'Running', main: waiting('CrashLoopBackOff') }],
    ['OnFailure', '0', { phase: 'Succeeded' }],
    ['Always', '0', { phase: 'Running', main: waiting('CrashLoopBackOff') }],
  ])('follows the restart policy %s after an exit with %s', (restartPolicy, code, expected) => {
    expect(simulate({ restartPolicy })(0, { fail: 'exit', 'exit-code': code })).toMatchObject(expected);
  });

  test('fails a pull, then backs off', () => {
    const at = simulate();
    const first = at(0, { fail: 'pull' });
    expect(first).toMatchObject({ phase: 'Pending', main: waiting('ErrImagePull'), warnings: ['Failed'] });
    expect(at(first.wakeAt, { fail: 'pull' }).main).toMatchObject(waiting('ImagePullBackOff'));
  });

  test('waits for its volumes, then for its environment', () => {
    const at = simulate();
    expect(at(0, {}, { mounts: ['gone'] })).toMatchObject({
      main: waiting('ContainerCreating'),
      warnings: ['FailedMount'],
    });
    const environment = new Map([['main', 'gone']]);
    expect(at(1, {}, { environment }).main).toMatchObject(waiting('CreateContainerConfigError'));
    expect(at(2).ready).toBe(true);
  });

  test('starts nothing behind an init container that fails', () => {
    const at = simulate({ initContainers: [{ name: 'init', image: 'app:1' }] });
    expect(at(0, { fail: 'crash' }, { container: 'init' })).toMatchObject({
      phase: 'Pending',
      init: waiting('CrashLoopBackOff'),
      main: waiting('PodInitializing'),
    });
    expect(at(1)).toMatchObject({ ready: true, init: { state: exited(0) } });
  });

  test('keeps a sidecar running until the pod ends', () => {
    const at = simulate({
      restartPolicy: 'Never',
      initContainers: [{ name: 'proxy', image: 'app:1', restartPolicy: 'Always' }],
    });
    expect(at(0, { hold: 'true' }).init.state.running).toBeDefined();
    expect(at(1)).toMatchObject({ phase: 'Succeeded', init: { state: exited(0) } });
  });

  test('does not start with an annotation that cannot be read, and says which', () => {
    expect(simulate()(0, { 'ready-after': 'soon' }).main.state.waiting).toEqual({
      reason: 'CreateContainerConfigError',
      message: 'annotation sandbox.falsework.dev/ready-after: expected a duration such as 2s',
    });
  });
});
