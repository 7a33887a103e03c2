import { ignoring } from '../../kube/errors.js';
import { keyOf, labelOf, refOf, type KubeObject } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { releaseLabel } from '../../protocol/workflows.js';
import { markedBy } from '../../release/marks.js';
import { mapConcurrently } from '../batches.js';
import type { Change } from '../compare/comparer.js';
import type { Scene } from '../compare/scene.js';
import { rolls } from '../kinds.js';
import type { Live } from '../live.js';
import { isHelper } from '../plan-index.js';
import { claimsOf } from '../pod-spec.js';

const KINDS = ['Deployment', 'StatefulSet'];

/**
 * A new workload must not start beside someone else's namesake of another kind on the same claim. An adoption
 * enters that one in the record, as leaving, so that it makes way like one of our own.
 */
export async function enterPredecessors(
  scene: Scene,
  live: Live,
  changes: Change[],
  adopt = false,
): Promise<Problem[]> {
  const { record, index } = scene;
  const newcomers = changes.filter(
    ({ action, object, step }) =>
      action === 'create' && rolls(object) && !isHelper(step) && claimsOf(object).length > 0,
  );
  const problems = await mapConcurrently(newcomers, async (newcomer) =>
    (await predecessorsOf(scene, newcomer.object)).flatMap((old) => {
      const owner = markedBy(old);
      if (owner || !adopt) {
        const remedy = owner
          ? `first remove that from release ${releaseLabel(owner)}`
          : 'to replace that, pass --adopt';
        return index.problemWith(newcomer, `would share its claim with ${labelOf(old)}; ${remedy}`);
      }
      const { step, order } = record.objects[newcomer.key] ?? { step: newcomer.step.name, order: 0 };
      record.objects[keyOf(old)] = { ...refOf(old), step, order, uid: old.metadata.uid, unmarked: 'derived' };
      live.set(keyOf(old), old);
      return [];
    }),
  );
  return problems.flat();
}

async function predecessorsOf({ session, record }: Scene, workload: KubeObject): Promise<KubeObject[]> {
  const refs = KINDS.map((kind) => ({ ...refOf(workload), kind })).filter((ref) => !record.objects[keyOf(ref)]);
  const namesakes = await Promise.all(refs.map((ref) => session.kube.get(ref).catch(ignoring(403))));
  const claims = claimsOf(workload);
  return namesakes.flatMap((old) => (old && claimsOf(old).some((claim) => claims.includes(claim)) ? old : []));
}
