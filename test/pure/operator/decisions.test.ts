import { describe, expect, test } from '@jest/globals';
import { deployOptionsOf, destroyOptionsOf, inputOf } from '../../../src/operator/desired-state.js';
import { summarizeError } from '../../../src/operator/errors.js';
import { dueAt, holdingRevision, LAST_RUN, lastRunOf, nextRun, withOutcome } from '../../../src/operator/last-run.js';
import { statusOf, summarizeRun } from '../../../src/operator/status.js';
import { StepFailed } from '../../../src/protocol/failures.js';

const intervals = { intervalMs: 600_000, retryMs: 10_000 };
const fault = { reason: 'StepFailed', message: 'broken' };
const failure = (cause) => ({ fault, cause });
const desired = (digest, spec = 'spec') => ({ digest, spec });
const open = nextRun(undefined, desired('goal'), undefined, intervals, 0);
const annotated = (annotations) => ({ metadata: { name: 'app', annotations } });

describe('the last run', () => {
  test('an open one stays until the desired state changes', () => {
    expect(nextRun(open, desired('goal'), undefined, intervals, 1e12)).toBe(open);
    expect(nextRun(withOutcome(open, failure('a'), 0), desired('other'), undefined, intervals, 0)).toEqual({
      id: expect.any(String),
      goal: 'other',
      spec: 'spec',
      cause: 'change',
      failures: 0,
    });
  });

  test('failures double the wait up to the interval, and a success resets it', () => {
    let [lastRun, now] = [open, 0];
    const waits = [...[...'abababab'].map(failure), undefined, failure('a')].map((outcome) => {
      const finished = withOutcome(lastRun, outcome, now);
      const wait = dueAt(finished, intervals) - now;
      now += wait;
      expect(nextRun(finished, desired('goal'), undefined, intervals, now - 1)).toBe(finished);
      lastRun = nextRun(finished, desired('goal'), undefined, intervals, now);
      expect(lastRun.cause).toBe(outcome ? 'retry' : 'drift');
      return wait / 1000;
    });
    expect(waits).toEqual([10, 20, 40, 80, 160, 320, 600, 600, 600, 10]);
  });

  test('three failures of one cause end the retries, until the spec changes', () => {
    const spent = [...'baaa'].reduce(
      (last, cause) => withOutcome(nextRun(last, desired('goal'), undefined, intervals, 1e12), failure(cause), 0),
      open,
    );
    expect(spent.failures).toBe(4);
    expect(nextRun(spent, desired('goal'), undefined, intervals, 1e13)).toBe(spent);
    expect(nextRun(spent, desired('goal', 'resumed'), undefined, intervals, 0).cause).toBe('change');
  });

  test.each([
    ['its own deploy', 'shop.app.operator.1.2', {}, 'spec', false],
    ['its own rollback', 'shop.app.operator.1.2.rollback', { rollbackTo: 1 }, 'spec', true],
    ["someone's deploy", 'shop.app.deploy.1', {}, 'spec', true],
    ["someone's deploy from before the spec", 'before', {}, 'spec', false],
    ["someone's deploy, after a change of the spec", 'shop.app.deploy.1', {}, 'other', false],
  ])('%s holds a resource, or not', (_, id, more, spec, holds) => {
    const last = withOutcome({ ...open, follows: 'before' }, undefined, 0);
    expect(Boolean(holdingRevision(last, spec, { run: { workflowId: id, runId: id }, ...more }))).toBe(holds);
  });

  test('an annotation that is damaged, or names a workflow, counts as none', () => {
    expect(lastRunOf(annotated({ [LAST_RUN]: JSON.stringify(open) }))).toEqual(open);
    for (const text of ['{', 'null', JSON.stringify({ ...open, id: 'other.app.deploy.1' })])
      expect(lastRunOf(annotated({ [LAST_RUN]: text }))).toBeUndefined();
  });
});

describe('what a resource may say', () => {
  test('nothing but its spec and its identity reaches a run', () => {
    const identity = { name: 'app', namespace: 'shop', uid: '1' };
    const wanted = { apiVersion: 'falsework.dev/v1', kind: 'Plan', metadata: identity, spec: {} };
    expect(inputOf({ ...wanted, metadata: { ...identity, generation: 2 }, digest: 'abc', status: {} })).toEqual(wanted);
  });

  test('annotations set guards, and never the account or another release', () => {
    const resource = annotated({
      'falsework.dev/unfix': 'be-1, be-2',
      'falsework.dev/allow-mass-prune': 'true',
      'falsework.dev/delete': 'claims',
      'falsework.dev/service-account': 'admin',
      'falsework.dev/take-from': 'other',
    });
    expect(deployOptionsOf(resource)).toEqual({
      unfix: ['be-1', 'be-2'],
      allowMassPrune: true,
      alsoDelete: ['claims'],
    });
    expect(destroyOptionsOf(resource)).toEqual({ alsoDelete: ['claims'] });
    expect(() => destroyOptionsOf(annotated({ 'falsework.dev/delete': 'all' }))).toThrow('may list claims, volumes');
  });
});

describe('status', () => {
  const health = (unready = []) => ({
    revision: 3,
    notRolledOut: [],
    steps: [{ name: 'web', ready: 2 - unready.length, total: 2, unready }],
  });

  test.each([
    ['Progressing', open, health()],
    ['Ready', withOutcome(open, undefined, 0), health()],
    ['Ready', { ...open, cause: 'drift' }, health()],
    ['Degraded', withOutcome(open, undefined, 0), health([{ object: 'Deployment shop/web', message: '0 of 1 ready' }])],
    ['Degraded', withOutcome(open, undefined, 0), undefined],
    ['Degraded', withOutcome(open, undefined, 0), { ...health(), notRolledOut: ['StatefulSet shop/db'] }],
    ['Failed', { ...open, cause: 'retry', fault }, health()],
  ])('is %s (%#)', (phase, lastRun, found) => {
    const status = statusOf(summarizeRun(lastRun, found), found, 7);
    expect(status.phase).toBe(phase);
    expect(status.conditions[0]).toMatchObject({
      type: 'Ready',
      status: phase === 'Ready' ? 'True' : 'False',
      observedGeneration: 7,
    });
  });

  test('a failure is one short line, without secrets or log lines', () => {
    const failure = { step: 'db', cause: `bad key hunter22 ${'x'.repeat(2000)}`, logs: ['private'] };
    expect(summarizeError(new StepFailed(failure), ['hunter22']).message).toMatch(
      /^Step db failed: bad key \*\*\* x{900,970}\.\.\.$/,
    );
    expect(summarizeError(new StepFailed({ ...failure, cause: 'exited', pod: 'db-0' })).message).toBe(
      'Step db failed: exited; pod db-0',
    );
  });
});
