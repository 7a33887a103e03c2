import { groupBy, remembered } from '../../collections.js';
import type { StepOutline } from '../contract.js';

/** Fewer steps than this each get an activity, and so a row in Temporal's timeline. */
export const SMALLEST_CROWD = 26;

/**
 * Numbers the crowds: plain steps that have the same needs, and are needed by the same steps. Those start at the same
 * moment, and nothing can follow one before all are ready. So one activity for all of them delays no step.
 */
export function withCrowds(steps: StepOutline[]): StepOutline[] {
  if (steps.length < SMALLEST_CROWD) return steps;
  const dependants = new Map<string, number[]>();
  for (const [at, { needs }] of steps.entries())
    for (const need of needs) remembered(dependants, need, () => []).push(at);
  const alike = groupBy(steps.filter(isPlain), ({ name, needs, work }) =>
    JSON.stringify([needs.toSorted(), dependants.get(name), work?.timeoutMs]),
  );
  const crowds = [...alike.values()].filter((members) => members.length >= SMALLEST_CROWD);
  const numbers = new Map(crowds.flatMap((members, crowd) => members.map(({ name }) => [name, crowd])));
  return steps.map((step) => {
    const crowd = numbers.get(step.name);
    return step.work && crowd !== undefined ? { ...step, work: { ...step.work, crowd } } : step;
  });
}

/** All that it does is to apply its objects, and wait for them. */
function isPlain({ work, phases, precedesDeletion }: StepOutline): boolean {
  const [first, ...others] = work?.actions ?? [];
  return (
    first?.activity === 'wait' && others.length === 0 && work?.approval === undefined && !phases && !precedesDeletion
  );
}
