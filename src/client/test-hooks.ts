import { maskOf } from '../engine/model/mask.js';
import type { StoredPlan } from '../engine/model/plan-index.js';
import type { ReleaseAccess } from '../engine/release-access.js';
import { ignoring } from '../kube/errors.js';
import type { Kube } from '../kube/kube.js';
import { hasHookAnnotation, isDeletedWhen } from '../plan/phases.js';
import { labelOf, refOf, type KubeObject } from '../protocol/objects.js';
import { InvalidInput } from '../protocol/problems.js';
import { toMilliseconds } from '../protocol/text.js';
import { DEFAULT_TIMEOUT } from '../protocol/workflows.js';
import { markedBy } from '../release/marks.js';

export interface TestOptions {
  /** For each test. `10m` by default. */
  timeout?: string;
}

export interface TestResult {
  /** Such as `Pod shop/web-test-connection`. */
  object: string;
  outcome: 'passed' | 'failed' | 'timed out';
}

type Test = KubeObject<unknown, { phase?: string; conditions?: { type: string; status: string }[] }>;

const POLL_MS = 250;

/** Runs test hooks as Helm does: one by one, each in place of what its last run left. They are not part of the release. */
export async function runTests(
  access: ReleaseAccess,
  { plan, secretParameters = [] }: StoredPlan,
  { timeout = DEFAULT_TIMEOUT }: TestOptions,
): Promise<TestResult[]> {
  const { kube } = access;
  const mask = maskOf(secretParameters);
  const results: TestResult[] = [];
  const spent: KubeObject[] = [];
  for (const hook of plan.spec.steps.filter(({ hook }) => hook === 'test').flatMap(({ objects }) => objects)) {
    const deadline = Date.now() + toMilliseconds(timeout);
    const until = async (isOver: (live: Test | undefined) => boolean): Promise<Test | undefined> => {
      for (;;) {
        const live = await kube.get<Test>(refOf(hook));
        if (isOver(live) || Date.now() > deadline) return live;
        await access.sleep(POLL_MS);
      }
    };
    await deleteLeftover(kube, hook);
    await until((live) => !live);
    const created = await kube.create(hook);
    const runs = hook.kind === 'Pod' || hook.kind === 'Job';
    const outcome = runs ? (outcomeOf(await until((live) => outcomeOf(live) !== undefined)) ?? 'timed out') : 'passed';
    if (runs) results.push({ object: mask(labelOf(hook)), outcome });
    if (isDeletedWhen(hook, outcome === 'passed' ? 'succeeded' : 'failed')) spent.push(created);
    if (outcome !== 'passed') break;
  }
  for (const each of spent.reverse()) await kube.delete(refOf(each), { uid: each.metadata.uid }).catch(ignoring(409));
  return results;
}

async function deleteLeftover(kube: Kube, hook: KubeObject): Promise<void> {
  const live = await kube.get(refOf(hook));
  if (!live) return;
  const holdsData = ['PersistentVolumeClaim', 'PersistentVolume', 'Namespace', 'CustomResourceDefinition'].includes(
    live.kind,
  );
  if (!hasHookAnnotation(live) || markedBy(live) || holdsData)
    throw new InvalidInput([{ message: `${labelOf(live)} exists already, and a test may not replace it` }]);
  await kube.delete(refOf(live), { uid: live.metadata.uid });
}

function outcomeOf(test: Test | undefined): 'passed' | 'failed' | undefined {
  const { phase, conditions = [] } = test?.status ?? {};
  const signs = [phase, ...conditions.filter(({ status }) => status === 'True').map(({ type }) => type)];
  if (signs.includes('Succeeded') || signs.includes('Complete')) return 'passed';
  return !test || signs.includes('Failed') ? 'failed' : undefined;
}
