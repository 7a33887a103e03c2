import { hasHookAnnotation, isDeletedWhen } from '../../plan/hooks.js';
import { isSecret } from '../../plan/late-values.js';
import type { Step } from '../../plan/schema.js';
import { keyOf, type KubeObject } from '../../protocol/objects.js';
import { markedBy } from '../../release/marks.js';
import type { ReleaseRecord, Revision } from '../../release/record.js';
import { outcomeOf } from '../model/jobs.js';
import { dataKindOf, isJob } from '../model/kinds.js';
import { isHelper } from '../model/plan-index.js';

/** What is applied whenever anything else is, and is never a reason to deploy: `always` Jobs, and hooks. */
export function isHook({ run, hook }: Step, object: KubeObject): boolean {
  return hook !== undefined || (run === 'always' && (isJob(object) || hasHookAnnotation(object)));
}

/** A hook of an install that is being resumed. If it has succeeded it is not redone, even with another spec. */
export function isResumed({ hook, run }: Step): boolean {
  return hook !== undefined && run !== 'always';
}

/** Whether a Pod succeeded in one of the failed revisions that this run follows. Jobs have marks of their own for that. */
export function hasPodRun({ revisions }: ReleaseRecord, key: string): boolean {
  const failed = revisions.slice(revisions.findLastIndex(({ outcome }) => outcome === 'succeeded') + 1);
  return failed.some(({ hookPods }) => hookPods?.includes(key));
}

export function succeededHookPods(helpers: KubeObject[]): string[] {
  return helpers.filter((each) => each.kind === 'Pod' && hasHookAnnotation(each) && hasSucceeded(each)).map(keyOf);
}

export function withHookPods(record: ReleaseRecord, runId: string, keys: string[]): ReleaseRecord {
  const noted = (revision: Revision): Revision => ({
    ...revision,
    hookPods: [...new Set([...(revision.hookPods ?? []), ...keys])],
  });
  const revisions = record.revisions.map((each) => (each.run.runId === runId && keys.length > 0 ? noted(each) : each));
  return { ...record, revisions };
}

/** A Job or Pod that is to be left for inspection unless it succeeds. */
export function outlivesFailure(object: KubeObject): boolean {
  return (isJob(object) || object.kind === 'Pod') && hasHookAnnotation(object) && !isDeletedWhen(object, 'failed');
}

export function hasSucceeded(object: KubeObject): boolean {
  return isJob(object)
    ? outcomeOf(object) === 'complete'
    : (object.status as { phase?: string } | undefined)?.phase === 'Succeeded';
}

/** What Helm or Argo CD left of a hook that we run as a helper. They too would delete it before the next run. */
export function isLeftoverHook(step: Step, live: KubeObject): boolean {
  const isDisposable = !isSecret(live) && !dataKindOf(live);
  return step.hook !== undefined && isHelper(step) && hasHookAnnotation(live) && !markedBy(live) && isDisposable;
}
