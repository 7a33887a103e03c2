import { labelOf } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { listSome } from '../../protocol/text.js';
import { isHelper } from '../model/plan-index.js';
import { isNamedFor, ordinalsLostBy, wasScaledByOthers } from '../model/stateful-sets.js';
import { casualtiesOf, mustOutlive } from './cascades.js';
import { writes, type Change } from './compare.js';
import { holdsData, uses } from './deletion.js';
import { stepsToDecide, type Goal } from './goal.js';
import type { PruneCandidate } from './pruning.js';
import type { Snapshot } from './snapshot.js';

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
    else if (wasScaledByOthers(live) && !options.alsoDelete?.includes('claims'))
      findings.problems.push(
        index.problemWith(
          change,
          `someone else has scaled it up, and ${effect}; raise its replicas, or pass --delete claims`,
        ),
      );
    else findings.warnings.push(index.problemWith(change, effect));
  }
  return findings;
}
