import { randomUUID } from 'node:crypto';
import { ignoring } from '../kube/errors.js';
import { labelOf, refOf, type KubeObject } from '../protocol/objects.js';
import { refuse } from '../protocol/problems.js';
import { toMilliseconds } from '../protocol/text.js';
import { DEFAULT_TIMEOUT } from '../protocol/workflows.js';
import { runsOnce } from '../readiness/custom.js';
import { foreignMarksOn } from '../release/marks.js';
import type { ReleaseRecord } from '../release/record.js';
import { applyStep } from './actions/apply.js';
import { Attempt } from './actions/attempt.js';
import type { Abilities, RunContext } from './contract.js';
import { helpersOf } from './decide/ownership.js';
import { ActionFailure, StillWaiting } from './model/errors.js';
import { PlanIndex } from './model/plan-index.js';
import { readLive } from './observe/live.js';
import { ReleaseAccess } from './release-access.js';
import { RunCache } from './run-cache.js';

export interface TestOptions {
  /** For each test. `10m` by default. */
  timeout?: string;
}

export interface TestResult {
  /** Such as `Pod shop/web-test-connection`. */
  object: string;
  outcome: 'passed' | 'failed' | 'timed out';
}

/**
 * Runs a revision's test hooks one by one, each in place of what its last run left, and stops at the first that fails.
 * They are no part of the release, so this takes no lock and records nothing.
 */
export async function runTests(
  access: ReleaseAccess,
  record: ReleaseRecord,
  index: PlanIndex,
  { timeout = DEFAULT_TIMEOUT }: TestOptions,
  abilities: Abilities,
): Promise<TestResult[]> {
  const context: RunContext = {
    verb: 'test',
    release: access.release,
    runId: randomUUID(),
    revision: 0,
    unlocked: true,
  };
  const cache = new RunCache(context, { ...record, openedBy: context.runId, jobs: {} }, index);
  const results: TestResult[] = [];
  const spent: KubeObject[] = [];
  for (const step of index.steps.values()) {
    const attempt = new Attempt(
      access,
      { ticket: context, step: step.name, patienceMs: toMilliseconds(timeout) },
      cache,
      abilities,
    );
    const { parameters } = await attempt.masks();
    const outcome = await applyStep(attempt, step).then(
      () => 'passed' as const,
      (error: unknown): TestResult['outcome'] => {
        if (!(error instanceof ActionFailure)) throw error;
        if (!attempt.applied) refuse(parameters(`${error.detail.object}: ${error.detail.cause}`));
        return error instanceof StillWaiting ? 'timed out' : 'failed';
      },
    );
    const reported = step.objects.filter((object) => runsOnce(object) || outcome !== 'passed');
    results.push(...reported.map((object) => ({ object: parameters(labelOf(object)), outcome })));
    spent.push(
      ...step.objects.filter(
        (object) => foreignMarksOn(object).hook?.[outcome === 'passed' ? 'isDeletedIfSucceeded' : 'isDeletedIfFailed'],
      ),
    );
    if (outcome !== 'passed') break;
  }
  const live = await readLive(access.kube, spent.map(refOf));
  for (const each of helpersOf([...live.values()], { ...context, holdsLock: false }))
    await access.kube.delete(refOf(each), { uid: each.metadata.uid }).catch(ignoring(409));
  return results;
}
