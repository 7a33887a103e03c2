import { scryptSync } from 'node:crypto';
import { asStored, isSecret } from '../../plan/late-values.js';
import { mapObjects, withSteps } from '../../plan/phases.js';
import type { Step } from '../../plan/schema.js';
import type { KubeObject } from '../../protocol/objects.js';
import type { Reviewed } from '../../protocol/options.js';
import type { Problem } from '../../protocol/problems.js';
import { releaseLabel } from '../../protocol/workflows.js';
import { digestOf } from '../../release/record.js';
import { changedFields, contentOf } from '../model/fields.js';
import { isHelper } from '../model/plan-index.js';
import { writes, type Change } from './compare.js';
import type { Goal } from './goal.js';
import type { Decision } from './index.js';
import { isPreexisting } from './ownership.js';
import type { Snapshot } from './snapshot.js';

/** A digest that anyone may see, with its salt. It is slow to make, so that a password cannot be guessed from it. */
export function slowDigestOf(salt: string, data: unknown): string {
  return scryptSync(digestOf(salt, data), salt, 16).toString('hex');
}

/**
 * Names a change: the revision that it follows, the Plan with its known values, what is done to each object, and the live
 * values that it overwrites. What the reviewer saw as unknown counts as the Plan writes it.
 */
export function reviewOf(goal: Goal, { history }: Snapshot, decision: Decision, salt: string): Reviewed {
  const last = history.at(-1);
  const { index } = goal;
  const unknownOutputs = [...index.outputIds.keys()].filter((id) => !Object.hasOwn(index.outputs, id));
  const objects = decision.steps
    .flatMap(({ changes }) => changes)
    // Storing a first input creates its namespace, and the cluster then adds the default account.
    .filter(({ object }) => last !== undefined || !isPreexisting(object))
    .map(effectOf);
  const deletions = decision.pruning.map(({ key, live, keptBecause }) => [
    key,
    live?.metadata.uid,
    Boolean(keptBecause),
  ]);
  const plan = withSteps(index.plan, index.plan.spec.steps.map(asReviewed));
  const change = [last?.run.runId, plan, objects, deletions.sort(), ...[...decision.unknowns.steps.keys()].sort()];
  return {
    revision: last?.number ?? 0,
    salt,
    digest: slowDigestOf(salt, change),
    ...(unknownOutputs.length > 0 && { unknownOutputs }),
  };
}

/** A chart may make up the values of its Secrets, so its files and values stand for those. */
export function asReviewed({ rendering, ...step }: Step): Step {
  if (!rendering) return step;
  const keysOnly = (object: KubeObject): KubeObject =>
    isSecret(object) ? { ...asStored(object), data: Object.keys(asStored(object).data ?? {}) } : object;
  const { phases } = mapObjects(step, (objects) => objects.map(keysOnly));
  return {
    ...step,
    phases,
    chart: step.chart && { ...step.chart, files: undefined },
    rendering: { ...rendering, output: undefined, lookups: undefined },
  };
}

export function reviewProblems(goal: Goal, snapshot: Snapshot, decision: Decision): Problem[] {
  const { reviewed } = goal.options;
  // A second attempt meets the intent that the first one committed.
  if (!reviewed || (snapshot.runId && snapshot.record.openedBy === snapshot.runId)) return [];
  const { revision, digest } = reviewOf(goal, snapshot, decision, reviewed.salt);
  if (digest === reviewed.digest) return [];
  const why =
    revision === reviewed.revision
      ? 'the deploy would no longer make the change that was reviewed'
      : `it was at ${revisionOrNone(reviewed.revision)}, and is now at ${revisionOrNone(revision)}`;
  const hasCharts = revision === reviewed.revision && goal.index.plan.spec.steps.some(({ rendering }) => rendering);
  const advice = hasCharts
    ? 'save a new diff, or deploy the Plan itself if a chart makes up a value outside its Secrets, as for a checksum'
    : 'save a new diff';
  return [
    {
      message: `${releaseLabel(goal.release)} has moved on since the diff was saved: ${why}. Nothing was changed; ${advice}`,
    },
  ];
}

/** Only a dry run can tell drift from a value that the server has respelt, and a reviewer may have had none. */
function effectOf(change: Change): unknown {
  const { key, step, action, hasDrifted, live, manifest } = change;
  const effect = writes(change) && !hasDrifted ? action : 'none';
  if (!live || isHelper(step) || action === 'done' || manifest.kind === 'Job') return [key, effect];
  const overwritten = changedFields(contentOf(live), manifest).filter(({ to }) => to !== undefined);
  return [key, effect, live.metadata.uid, overwritten.map(({ path, from }) => [path, from])];
}

function revisionOrNone(revision: number): string {
  return revision > 0 ? `revision ${revision}` : 'no revision';
}
