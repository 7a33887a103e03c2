import type { Outcome, Proposal } from '../../api.js';
import type { Answers, Intent } from '../requests.js';
import { Sources } from '../sources.js';
import type { Action, Actions } from './action.js';
import { OF_FLEETS } from './fleet.js';
import { OF_RELEASES } from './release.js';
import { OF_ROLLOUTS } from './rollout.js';
const ACTIONS: Actions<Intent['kind']> = { ...OF_FLEETS, ...OF_RELEASES, ...OF_ROLLOUTS };

export function propose(sources: Sources, intent: Intent): Promise<Proposal> {
  return (ACTIONS[intent.kind] as Action<Intent>).propose(sources, intent);
}

export function perform(
  sources: Sources,
  { intent, answers, pin }: { intent: Intent; answers: Answers; pin?: string },
): Promise<Outcome> {
  return (ACTIONS[intent.kind] as Action<Intent>).perform(sources, intent, answers, pin);
}
