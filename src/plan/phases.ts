import type { KubeObject } from '../protocol/objects.js';
import type { Verb } from '../protocol/workflows.js';
import type { Step } from './schema.js';

export const HELM_HOOK = 'helm.sh/hook';
export const ARGO_HOOK = 'argocd.argoproj.io/hook';

/** What a step is run by. */
export type Occasion = Verb | 'test';

/** The items of an annotation that is a list with commas, in lower case. */
export function listIn({ metadata }: KubeObject, annotation: string): string[] {
  const words = String(metadata.annotations?.[annotation] ?? '').split(',');
  return words.map((word) => word.trim().toLowerCase()).filter(Boolean);
}

export function hasHookAnnotation(object: KubeObject): boolean {
  return [HELM_HOOK, ARGO_HOOK].some((annotation) => listIn(object, annotation).length > 0);
}

/** Whether a hook asks to be deleted after this outcome, in Helm's words or in Argo CD's. */
export function isDeletedWhen(hook: KubeObject, outcome: 'succeeded' | 'failed'): boolean {
  return (
    listIn(hook, `${HELM_HOOK}-delete-policy`).includes(`hook-${outcome}`) ||
    listIn(hook, `${ARGO_HOOK}-delete-policy`).includes(`hook${outcome}`)
  );
}

/** The one occasion that a hook's step is for. Other steps have none of their own. */
export function occasionOf({ hook }: Pick<Step, 'hook'>): Occasion | undefined {
  if (hook === undefined || hook === 'test') return hook;
  if (hook.endsWith('-delete')) return 'destroy';
  return hook.endsWith('-rollback') ? 'rollback' : 'deploy';
}

/** A hook that no deploy runs: it is only recorded, for a later rollback, destroy or test. */
export function isForLater(step: Pick<Step, 'hook'>): boolean {
  return (occasionOf(step) ?? 'deploy') !== 'deploy';
}

/** The steps of a Plan that a verb runs. */
export function stepsFor(verb: Verb, steps: Step[]): Step[] {
  if (verb === 'destroy') return steps.filter(({ onDestroy }) => onDestroy);
  return without(steps, (step) => step.onDestroy === true || (occasionOf(step) ?? verb) !== verb);
}

/** Leaves some steps out. Those that needed one inherit its needs. */
export function without(steps: Step[], isLeftOut: (step: Step) => boolean): Step[] {
  const leftOut = new Map(steps.filter(isLeftOut).map(({ name, needs }) => [name, needs]));
  return steps
    .filter(({ name }) => !leftOut.has(name))
    .map((step) => {
      if (!step.needs.some((need) => leftOut.has(need))) return step;
      const needs = new Set(step.needs);
      // A Set's iterator also visits what is added on the way.
      for (const need of needs) for (const inherited of leftOut.get(need) ?? []) needs.add(inherited);
      return { ...step, needs: [...needs].filter((need) => !leftOut.has(need)) };
    });
}
