import { labelOf, type KubeObject } from '../../protocol/objects.js';
import { releaseLabel, type ReleaseRef } from '../../protocol/workflows.js';
import { ANNOTATIONS, isMarkedBy, LABELS, markedBy } from '../../release/marks.js';
import type { Entry } from '../../release/record.js';
import { isNamespace } from '../kinds.js';
import { isHelper } from '../plan-index.js';
import type { Scene } from './scene.js';

/** Ours means listed in the record, marked, and the very object that was recorded. */
export function isOurs(live: KubeObject, entry: Entry | undefined, release: ReleaseRef): boolean {
  const isSame = entry?.uid === live.metadata.uid;
  if (entry?.unmarked === 'derived') return isSame && !markedBy(live);
  return entry !== undefined && isMarkedBy(live, release) && (isSame || !entry.uid || entry.unmarked === 'adopting');
}

/** The run that made an object as one of this release's helpers. */
export function helperRunOf(live: KubeObject, release: ReleaseRef): string | undefined {
  return isMarkedBy(live, release) ? live.metadata.labels?.[LABELS.run] : undefined;
}

export function isBeingAdopted(live: KubeObject, entry: Entry | undefined): boolean {
  return entry?.unmarked === 'adopting' && entry.uid === live.metadata.uid;
}

/** Objects that are there before any Plan can create them, so that naming one is no takeover. */
export function isAmbient(object: KubeObject): boolean {
  return isNamespace(object) || (object.kind === 'ServiceAccount' && object.metadata.name === 'default');
}

export function whyForeign(live: KubeObject, release: ReleaseRef): string {
  const owner = markedBy(live);
  if (owner && !isMarkedBy(live, release)) {
    return `belongs to release ${releaseLabel(owner)}; to move it here, pass --take-from ${releaseLabel(owner)}`;
  }
  const what = owner
    ? "carries this release's label, but is not the object in its record"
    : `exists already, and belongs to ${otherOwnerOf(live) ?? 'no release'}`;
  return `${what}; to take it over, pass --adopt`;
}

export function helmReleaseOf({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.['meta.helm.sh/release-name'];
}

function otherOwnerOf(live: KubeObject): string | undefined {
  const [owner] = live.metadata.ownerReferences ?? [];
  if (helmReleaseOf(live)) return `the Helm release ${helmReleaseOf(live)}`;
  return owner && labelOf(owner);
}

/** What the record lists and the Plan's lasting steps do not. */
export function leavingEntries({ record, index }: Pick<Scene, 'record' | 'index'>): [key: string, entry: Entry][] {
  return Object.entries(record.objects).filter(([key]) => {
    const item = index.items.get(key);
    return !item || isHelper(item.step);
  });
}

export function asksToBeKept({ metadata: { annotations = {} } }: KubeObject): boolean {
  return annotations[ANNOTATIONS.keep] === 'true' || annotations['helm.sh/resource-policy'] === 'keep';
}
