import { expect } from '@jest/globals';
import {
  client,
  clientOf,
  deployment,
  eventually,
  list,
  names,
  plan,
  setPodRules,
  step,
  temporal,
  unique,
} from '../../support/index.js';

export const clientOn = (taskQueue) => clientOf({ taskQueue, temporal });
export const workflowOf = ({ info }) => temporal.workflow.getHandle(info.workflowId, info.runId);
export const helperStep = step('helper', [deployment('helper')], { temporary: true });

/** A helper, and then a Deployment that stays unready until `lift()`. */
export async function heldPlan(options = {}) {
  const namespace = unique();
  await setPodRules(namespace, [{ match: '^web', hold: true }]);
  return {
    namespace,
    input: plan(namespace, [helperStep, step('web', [deployment('web')], { needs: ['helper'], ...options })]),
    lift: () => setPodRules(namespace, []),
  };
}

/** Waits until a worker is in the middle of the wait for a step. It asks Temporal alone. */
export function waitingFor(run, name, client = temporal) {
  return eventually(async () => {
    const { raw } = await client.workflow.getHandle(run.info.workflowId, run.info.runId).describe();
    const beats = raw.pendingActivities.map(({ heartbeatDetails }) => heartbeatDetails?.payloads?.[0]?.data);
    expect(beats.map((data) => Buffer.from(data ?? '').toString()).join()).toContain(`"step":"${name}"`);
  });
}

/** No helper, no lock, and these outcomes on record. */
export async function expectTidy(namespace, ...outcomes) {
  expect(await names('Deployment', namespace)).not.toContain('helper');
  expect(await list('Lease', namespace)).toEqual([]);
  const history = (await client.history({ name: 'app', namespace })).toSorted((a, b) => a.number - b.number);
  expect(history.map(({ outcome }) => outcome)).toEqual(outcomes);
}
