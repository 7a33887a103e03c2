import { shortCommit } from './text.js';

/** Where a commit stands in its repository. A worker has no git, and this lets it tell the older of two commits. */
export interface Lineage {
  commit: string;
  /** In seconds since the epoch. */
  committedAt: number;
  /** The first digits of its latest ancestors' IDs. */
  ancestors: string[];
  /** Set if there are more than those, as in a shallow clone. Every ancestor since this time is listed. */
  completeSince?: number;
}

/** A commit from before what the other's lineage covers counts as its ancestor. */
export function isAncestor(older: Lineage | undefined, newer: Lineage | undefined): boolean {
  if (!older || !newer || older.commit === newer.commit || lists(older, newer)) return false;
  return lists(newer, older) || older.committedAt < (newer.completeSince ?? 0);
}

function lists({ ancestors }: Lineage, { commit }: Lineage): boolean {
  return ancestors.some((ancestor) => commit.startsWith(ancestor));
}

export function olderCommitRefusal(older: string, newer: string, where: string): string {
  return `commit ${shortCommit(older)} comes before ${shortCommit(newer)}, which ${where}; to deploy it all the same, pass --allow-older`;
}
