import { depthsOf } from '../../plan/graph.js';
import { keyOf, refOf, type KubeObject } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { releaseLabel } from '../../protocol/workflows.js';
import { isMarkedBy, markedBy } from '../../release/marks.js';
import type { Entry } from '../../release/record.js';
import { helmReleaseOf, helperRunOf, isBeingAdopted, isOurs } from '../compare/ownership.js';
import type { Scene } from '../compare/scene.js';
import type { Options } from '../contract.js';
import { dataKindOf } from '../kinds.js';
import type { Live } from '../live.js';
import { phasesWithin } from '../phases.js';
import { isHelper, type Item } from '../plan-index.js';

const ORDERS_PER_DEPTH = 100;

/** An object whose kind was not yet served was recorded with a namespace, which it may turn out not to have. */
export function correctScopes({ record, index }: Scene): void {
  for (const [key, { namespace, ...entry }] of Object.entries(record.objects)) {
    if (!namespace || index.items.has(key) || !index.items.has(keyOf(entry))) continue;
    record.objects[keyOf(entry)] = entry;
    delete record.objects[key];
  }
}

/** Lists the Plan's lasting objects in the record. A foreign one is left out, so that comparing it fails. */
export function enter(scene: Scene, live: Live, options: Options): Problem[] {
  const { record, index } = scene;
  const depths = depthsOf([...index.steps.values()]);
  const problems: Problem[] = [];
  for (const step of index.steps.values()) {
    const phaseOf = phasesWithin(step.objects);
    for (const item of index.itemsOf(step)) {
      const existing = live.get(item.key);
      if (isHelper(step)) {
        const holdsData = existing && dataKindOf(existing) && record.objects[item.key] && !step.onDestroy;
        if (holdsData)
          problems.push(index.problemWith(item, 'holds data, and would be deleted with this temporary step'));
        continue;
      }
      const order = (depths.get(step.name) ?? 0) * ORDERS_PER_DEPTH + phaseOf(item.object);
      const entry: Entry = { ...refOf(item.object), step: step.name, order, ...(step.protect && { protected: true }) };
      record.objects[item.key] = { ...entry, ...(existing && claimOn(scene, item, existing, options)) };
    }
  }
  return problems;
}

function claimOn(scene: Scene, item: Item, live: KubeObject, options: Options): Pick<Entry, 'uid' | 'unmarked'> {
  const { record, session, index } = scene;
  const { release } = session;
  const { uid, deletionTimestamp, ownerReferences = [] } = live.metadata;
  const known = record.objects[item.key];
  if (deletionTimestamp || helperRunOf(live, release)) return {};
  if (isOurs(live, known, release)) return known?.unmarked === 'derived' ? { uid, unmarked: 'adopting' } : { uid };

  const owner = isMarkedBy(live, release) ? undefined : markedBy(live);
  const names = owner && [releaseLabel(owner), ...(owner.namespace === release.namespace ? [owner.name] : [])];
  const isPermitted = names
    ? names.some((name) => options.takeFrom?.includes(name))
    : options.adopt || isBeingAdopted(live, known);
  // No object has this UID, so a copy that carries our mark is not mistaken for ours.
  if (!isPermitted) return isMarkedBy(live, release) ? { uid: 'none' } : {};

  const warn = (message: string): void => session.warn(index.problemWith(item, message));
  const helm = helmReleaseOf(live);
  if (helm) {
    const advice = `instead delete its records: kubectl delete secret -l owner=helm,name=${helm}`;
    session.warn({ message: `"helm uninstall ${helm}" would still delete the objects adopted from it; ${advice}` });
  }
  for (const { kind, name } of ownerReferences) warn(`it is owned by ${kind} ${name}, and would be deleted with that`);
  return { uid, unmarked: 'adopting' };
}
