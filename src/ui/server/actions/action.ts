import { refuse } from '../../../protocol/problems.js';
import type { Outcome, Proposal } from '../../api.js';
import type { Answers, Intent } from '../requests.js';
import { Sources } from '../sources.js';
export type IntentOf<Kind extends Intent['kind']> = Intent & { kind: Kind };

/** Something that the viewer can do. It says first what it would do, and is then refused if that has changed. */
export interface Action<Given> {
  propose(sources: Sources, intent: Given): Promise<Proposal>;
  perform(sources: Sources, intent: Given, answers: Answers, pin: string | undefined): Promise<Outcome>;
}

export const NOTE = { name: 'note', label: 'Note', flag: '--note', hint: 'Why, for the history' } as const;
export const COMMENT = { ...NOTE, label: 'Comment', flag: '--comment' };

export type Actions<Kinds extends Intent['kind']> = { [Kind in Kinds]: Action<IntentOf<Kind>> };

export function requireUnchanged(shown: string | undefined, now: string): void {
  if (shown !== now) refuse('This has changed since it was shown, so nothing was done. Close this, and look again.');
}
