import { labelOf, type KubeObject } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { listSome } from '../../protocol/text.js';
import type { ReleaseRef } from '../../protocol/workflows.js';
import { isMarkedBy, LABELS, markedBy } from '../../release/marks.js';
import type { Entry, ReleaseRecord } from '../../release/record.js';
import { groupBy } from '../model/collections.js';
import { isNamespace } from '../model/kinds.js';
import type { Goal } from './goal.js';
import type { Live } from './snapshot.js';

type Entries = ReleaseRecord['objects'];

/** An object that passes for the one on record in all but its UID. A restore from backup makes such copies. */
export function isCopy(live: KubeObject, { uid, unmarked }: Entry, release: ReleaseRef): boolean {
  if (!uid || uid === live.metadata.uid || unmarked === 'adopting' || live.metadata.labels?.[LABELS.run]) return false;
  return unmarked === 'derived' ? !markedBy(live) : isMarkedBy(live, release);
}

/** The keys of the copies in namespaces that hold none of the release's original objects. */
export function restoredKeys(entries: Entries, live: Live, release: ReleaseRef): string[] {
  const existing = Object.entries(entries).flatMap(([key, entry]) => {
    const object = live.get(key);
    return object ? [{ key, entry, object }] : [];
  });
  const namespaces = groupBy(existing, ({ entry }) => (isNamespace(entry) ? entry.name : entry.namespace));
  return [...namespaces.values()].flatMap((group) => {
    const copies = group.filter(({ entry, object }) => isCopy(object, entry, release));
    // The Namespace itself may have stayed, with its contents restored into it.
    const hasOriginal = group.some(({ entry, object }) => entry.uid === object.metadata.uid && !isNamespace(entry));
    return hasOriginal || copies.every(({ entry }) => entry.unmarked) ? [] : copies.map(({ key }) => key);
  });
}

/** Refuses to go on after a restore, unless `adopt` confirms that the copies are the release's objects. */
export function decideRestore(
  { release, options }: Goal,
  entries: Entries,
  live: Live,
): { entries: Entries; isRestored: boolean; problems: Problem[] } {
  const copies = restoredKeys(entries, live, release).map(
    (key) => [key, { ...entries[key], uid: live.get(key)?.metadata.uid } as Entry] as const,
  );
  const message =
    `the release looks restored from a backup: ${listSome(copies.map(([, entry]) => labelOf(entry)))} ` +
    `${copies.length === 1 ? 'has' : 'have'} another UID than its record has. To go on with them as they are, add --adopt`;
  return {
    entries: { ...entries, ...Object.fromEntries(copies) },
    isRestored: copies.length > 0,
    problems: copies.length > 0 && !options.adopt ? [{ message }] : [],
  };
}
