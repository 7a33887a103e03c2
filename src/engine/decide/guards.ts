import { isSecret } from '../../plan/late-values.js';
import { ownerOf } from '../../plan/phases.js';
import { labelOf } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { listSome } from '../../protocol/text.js';
import { isMarkedBy } from '../../release/marks.js';
import { contains } from '../model/fields.js';
import { isDefinition, isNewerDefinition } from '../model/kinds.js';
import { isHelper, PlanIndex } from '../model/plan-index.js';
import { changesPods, replicasOf } from '../model/pod-spec.js';
import { isNamedFor, ordinalsLostBy } from '../model/stateful-sets.js';
import { casualtiesOf, mustOutlive } from './cascades.js';
import { writes, type Change } from './compare.js';
import { holdsData, uses } from './deletion.js';
import { isServing } from './gates.js';
import { stepsToDecide, type Goal } from './goal.js';
import { changesData } from './manifests.js';
import { whyForeign } from './ownership.js';
import type { PruneCandidate } from './pruning.js';
import type { DryRuns, Snapshot } from './snapshot.js';
import type { Unknowns } from './unknowns.js';
import { returnsToRetiredValue } from './values.js';

/** Deleting this many objects needs no confirmation, whatever share of the release they are. */
const FEW = 5;

/** Helpers are deleted when the run ends, so none may hold what is to last. */
export function helperProblems(goal: Goal, { record, live, claims }: Snapshot): Problem[] {
  const { index } = goal;
  const items = [...index.items.values()];
  return stepsToDecide(goal)
    .flatMap((step) => index.itemsOf(step))
    .filter(({ step, object }) => step.temporary && holdsData(object))
    .flatMap((helper) => {
      const wouldTakeClaims = !live.has(helper.key) && casualtiesOf(helper.object, claims).length > 0;
      if ((live.has(helper.key) && record.objects[helper.key]) || wouldTakeClaims)
        return index.problemWith(helper, 'holds data, and would be deleted with this temporary step');
      const user = items.find(({ step, object }) => !isHelper(step) && uses(object, helper.object));
      return user
        ? index.problemWith(helper, `would be deleted with this temporary step, but ${labelOf(user.object)} needs it`)
        : [];
    });
}

/** Reasons not to delete these objects. A destroy is itself the user's consent. */
export function pruningProblems(goal: Goal, snapshot: Snapshot, deleted: PruneCandidate[]): Problem[] {
  if (goal.endsRelease || deleted.length === 0) return [];
  const protectedOnes = deleted
    .filter(({ entry }) => entry.protected)
    .map(({ entry }) => ({
      message: `${labelOf(entry)} is protected, and would be deleted; first deploy it without "protect" on step ${entry.step}`,
    }));
  const mayBeMistaken = goal.isNewInput && !goal.options.allowMassPrune;
  return [...protectedOnes, ...(mayBeMistaken ? likelyMistakes(goal, snapshot, deleted) : [])];
}

function* likelyMistakes(
  { index }: Goal,
  { record, history }: Snapshot,
  deleted: PruneCandidate[],
): Generator<Problem> {
  const which = listSome(deleted.map(({ entry }) => labelOf(entry)));
  const confirm = 'confirm with --yes, or the option allowMassPrune';
  const [kind, lastKind] = [index.stored.kind, history.at(-1)?.kind];
  const total = Object.values(record.objects).filter(({ kept }) => !kept).length;
  // A Plan that drops most of a release is more often a wrong folder or a broken render than a wish.
  if (kind === 'Plan' && deleted.length > FEW && deleted.length * 2 > total)
    yield { message: `this would delete ${deleted.length} of the release's ${total} objects (${which}); ${confirm}` };
  // Resources of two kinds that have one name are one release, which is seldom meant.
  if (lastKind && lastKind !== kind) {
    const advice = `give it another name, or ${confirm}`;
    yield { message: `a ${lastKind} has this name, and this ${kind} would delete its objects (${which}); ${advice}` };
  }
}

/** Under `whenScaled: Delete`, an update with fewer replicas deletes claims. */
export function scaleDownFindings(
  { index, release, options }: Goal,
  { claims, record }: Snapshot,
  changes: Change[],
): { problems: Problem[]; warnings: Problem[] } {
  const findings = { problems: [] as Problem[], warnings: [] as Problem[] };
  for (const change of changes) {
    const { live, manifest } = change;
    const ordinals = live && writes(change) ? ordinalsLostBy(manifest, live) : [];
    if (!live || ordinals.length === 0) continue;
    const lost = claims.filter(
      ({ metadata: { name, namespace } }) =>
        namespace === live.metadata.namespace &&
        isNamedFor(live, name) &&
        ordinals.includes(Number(name.split('-').at(-1))),
    );
    const effect = `scaling it down deletes ${lost.length > 0 ? listSome(lost.map(labelOf)) : 'claims'}, as its whenScaled policy says`;
    if (lost.some((claim) => mustOutlive(live, claim, { release, entries: record.objects })))
      findings.problems.push(
        index.problemWith(
          change,
          `${effect}, and not all are the release's to delete; first set that policy to Retain`,
        ),
      );
    else if (!options.alsoDelete?.includes('claims'))
      findings.problems.push(index.problemWith(change, `${effect}; to allow that, pass --delete claims`));
    else findings.warnings.push(index.problemWith(change, effect));
  }
  return findings;
}

/** A CRD is the whole cluster's, so one that is newer, or that a chart only offers, is left alone. */
export function definitionWarnings(index: PlanIndex, changes: Change[]): Problem[] {
  return changes.flatMap((change) => {
    const { action, live, manifest } = change;
    if (action !== 'none' || !live || !isDefinition(live) || index.standIns.has(change.key)) return [];
    if (isNewerDefinition(live, manifest))
      return index.problemWith(change, 'the cluster has a newer version of it, which stays as it is');
    return isMarkedBy(live, index.plan.metadata) || contains(live.spec, manifest.spec)
      ? []
      : index.problemWith(change, `stays as it is, since it ${whyForeign(live, index.plan.metadata)}`);
  });
}

/** Pods whose data is on no volume lose it when they are replaced or removed. One that is not ready has lost it already. */
export function podDataProblems(
  { index, options }: Goal,
  unknowns: Unknowns,
  changes: Change[],
  dryRuns: DryRuns,
): Problem[] {
  if (options.alsoDelete?.includes('pod-data')) return [];
  return changes.flatMap((change) => {
    const { key, step, action, live, manifest } = change;
    if (!step.podsHoldData || !live || !writes(change) || !isServing(live) || unknowns.steps.has(ownerOf(step)))
      return [];
    const tried = dryRuns.get(key)?.result;
    const isScaledIn = (replicasOf(tried ?? manifest) ?? Infinity) < (replicasOf(live) ?? 0);
    const keepsPods = action !== 'replace' && !isScaledIn && !changesPods(live, manifest, tried);
    const message = `this would replace or remove its pods, and ${step.podsHoldData}; to lose that data, pass --delete pod-data`;
    return keepsPods ? [] : index.problemWith(change, message);
  });
}

/** A credential that has been replaced may have been revoked. */
export function restoredSecretWarnings({ index, restoresRevision }: Goal, changes: Change[]): Problem[] {
  return changes
    .filter((change) => isSecret(change.object) && writes(change) && changesData(change.manifest, change.live))
    .filter(({ object, live }) => restoresRevision ?? returnsToRetiredValue(object, live))
    .map((change) =>
      index.problemWith(change, 'gets an earlier value back; if that was revoked, deploy the present one again'),
    );
}
