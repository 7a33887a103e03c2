import { hash } from 'node:crypto';
import { refuse } from '../../../protocol/problems.js';
import { describeParams, shortCommit } from '../../../protocol/text.js';
import type { DeployResult } from '../../../protocol/workflows.js';
import type { Outcome, Proposal } from '../../api.js';
import type { Answers, Intent } from '../requests.js';
import { Sources, type Located } from '../sources.js';
export type IntentOf<Kind extends Intent['kind']> = Intent & { kind: Kind };

/** Something that the viewer can do. It says first what it would do, and is then refused if that has changed. */
export interface Action<Given> {
  propose(sources: Sources, intent: Given): Promise<Proposal>;
  perform(sources: Sources, intent: Given, answers: Answers, pin: string | undefined): Promise<Outcome>;
}

export const NOTE = { name: 'note', label: 'Note', flag: '--note', hint: 'Why, for the history' } as const;
export const COMMENT = { ...NOTE, label: 'Comment', flag: '--comment' };

export type Actions<Kinds extends Intent['kind']> = { [Kind in Kinds]: Action<IntentOf<Kind>> };

export function pinOf(shown: unknown): string {
  return hash('sha256', JSON.stringify(shown));
}

/** A rollback's dry run names what it writes, and the two Plans show how those objects differ. */
export async function changesOfRollback(
  { client, release }: Pick<Located, 'client' | 'release'>,
  { steps }: Pick<DeployResult, 'steps'>,
  revisions: { from?: number; to: number },
  where = '',
): Promise<Proposal['changes']> {
  const { version, commit, params, by } =
    (await client.history(release)).find(({ number }) => number === revisions.to) ?? {};
  const made = [commit && shortCommit(commit), describeParams(version?.params ?? params ?? {}), by && `by ${by}`];
  return [
    { heading: `What it writes${where}`, steps },
    {
      heading: `How revision ${revisions.to} differs (${made.filter(Boolean).join(', ')})`,
      steps: (await client.compare(release, revisions)).steps,
    },
  ];
}

export function requireUnchanged(shown: string | undefined, now: string): void {
  if (shown !== now) refuse('This has changed since it was shown, so nothing was done. Close this, and look again.');
}
