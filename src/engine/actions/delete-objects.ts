import { ignoring } from '../../kube/errors.js';
import type { Kube } from '../../kube/kube.js';
import { keyOf, labelOf, refOf, type KubeObject } from '../../protocol/objects.js';
import { listSome } from '../../protocol/text.js';
import { hasPods } from '../../readiness/index.js';
import { mapConcurrently } from '../concurrency.js';
import { isNamespace } from '../model/kinds.js';
import { readLive } from '../observe/live.js';
import type { Attempt } from './attempt.js';

const POLL_MS = { first: 15, longest: 1000 };
const FOREGROUND = 'foregroundDeletion';

/** Deletes exactly these objects, and waits until they and their pods are gone. Finalizers are never stripped. */
export async function deleteAndWait(attempt: Attempt, objects: KubeObject[]): Promise<void> {
  const { access } = attempt;
  await mapConcurrently(objects, async (object) => {
    if (object.metadata.deletionTimestamp) return;
    const propagation =
      object.kind === 'CronJob' || (hasPods(object) && object.kind !== 'Pod') ? 'Foreground' : 'Background';
    await access.kube.delete(refOf(object), { uid: object.metadata.uid, propagation }).catch(ignoring(409));
    attempt.wrote++;
  });
  for (let [remaining, round] = [objects, 0]; ; round++) {
    const live = await readLive(access.kube, remaining.map(refOf));
    remaining = remaining.flatMap((old) =>
      [live.get(keyOf(old)) ?? []].flat().filter(({ metadata }) => metadata.uid === old.metadata.uid),
    );
    const [first] = remaining;
    if (!first) return;
    const pause = Math.min(POLL_MS.longest, POLL_MS.first * 1.3 ** round);
    if (pause > 100 || attempt.patienceMs <= 0) {
      const cause = `is being deleted, and ${await obstacleToDeleting(access.kube, first)}`;
      await attempt.stillWaiting({ object: labelOf(first), cause }, `${first.kind} ${first.metadata.name} ${cause}`);
    }
    await access.sleep(pause);
  }
}

async function obstacleToDeleting(kube: Kube, object: KubeObject): Promise<string> {
  const { finalizers = [], namespace } = object.metadata;
  const foreign = finalizers.filter((finalizer) => finalizer !== FOREGROUND);
  if (foreign.length > 0) return `is held by the finalizer ${foreign.join(', ')}`;
  if (isNamespace(object)) {
    const { conditions = [] } =
      (object as KubeObject<unknown, { conditions?: { status: string; message: string }[] }>).status ?? {};
    return conditions.findLast(({ status }) => status === 'True')?.message ?? 'its contents are still going';
  }
  const { matchLabels } = (object as KubeObject<{ selector?: { matchLabels?: object } }>).spec?.selector ?? {};
  if (!matchLabels) return 'has not gone yet';
  const labelSelector = Object.entries(matchLabels)
    .map((label) => label.join('='))
    .join();
  const pods =
    (await kube
      .list({ apiVersion: 'v1', kind: 'Pod', namespace, labelSelector, metadataOnly: true })
      .catch(ignoring(403))) ?? [];
  const names = pods.map(({ metadata: { name, finalizers } }) =>
    finalizers?.length ? `${name} (held by the finalizer ${finalizers.join(', ')})` : name,
  );
  return names.length > 0 ? `waits for its pods: ${listSome(names)}` : 'waits for what it owns';
}
