import type { KubeObject } from '../protocol/objects.js';
import type { Verb } from '../protocol/workflows.js';
import type { GraphNode } from './graph.js';
import type { Phase, Plan, Step } from './schema.js';

// A step with hooks or sync waves runs in phases. The engine treats each phase as a small step, within its own.

/** What a step or a phase is run by. */
export type Occasion = Verb | 'test';

/** A step with the phases that one run goes through. Most steps are their own only phase. */
export interface Sequence extends GraphNode {
  phases: Step[];
}

/** The step that the user wrote. */
export function ownerOf({ name, phaseOf }: Pick<Step, 'name' | 'phaseOf'>): string {
  return phaseOf ?? name;
}

export function occasionOf({ hook }: Pick<Step, 'hook'>): Occasion | undefined {
  if (hook === undefined || hook === 'test') return hook;
  if (hook.endsWith('-delete')) return 'destroy';
  return hook.endsWith('-rollback') ? 'rollback' : 'deploy';
}

/** A hook that no deploy runs: it is only recorded, for a later rollback, destroy or test. */
export function isForLater(phase: Pick<Step, 'hook'>): boolean {
  return (occasionOf(phase) ?? 'deploy') !== 'deploy';
}

export function objectsOf({ objects, phases = [] }: Step): KubeObject[] {
  return [...objects, ...phases.flatMap((phase) => phase.objects)];
}

export function objectsIn({ spec }: Plan): KubeObject[] {
  return spec.steps.flatMap(objectsOf);
}

export function withSteps(plan: Plan, steps: Step[]): Plan {
  return { ...plan, spec: { ...plan.spec, steps } };
}

/** Changes a step's own objects, and those of each phase. */
export function mapObjects(step: Step, change: (objects: KubeObject[]) => KubeObject[]): Step {
  const phases = step.phases?.map((phase) => ({ ...phase, objects: change(phase.objects) }));
  return { ...step, objects: change(step.objects), ...(phases && { phases }) };
}

/** Some of a step's phases as steps, each of which needs those just before it. */
export function phasesOf({ phases, ...step }: Step, isWanted: (phase: Phase) => boolean = () => true): Step[] {
  if (!phases) return [{ ...step, needs: [] }];
  const { namespace, forEach, temporary, onDestroy, readiness, timeout, grace, replace, ignore } = step;
  const { run, wait, rollout, protect, podsHoldData, members, borrowsMembers } = step;
  const ofAll = { namespace, forEach, temporary, onDestroy, readiness, timeout, grace, replace, ignore };
  const wanted = phases.filter(isWanted);
  const nameOf = ({ name }: Phase): string => (name ? `${step.name}.${name}` : step.name);
  return wanted.map((phase) => {
    const { order, objects, ...fields } = phase;
    const previous = wanted.findLast((each) => each.order < order)?.order;
    const place = {
      name: nameOf(phase),
      needs: wanted.filter((each) => each.order === previous).map(nameOf),
      phaseOf: step.name,
    };
    if (!phase.name) return { ...step, ...place, objects: [...step.objects, ...objects] };
    const inherited = phase.hook
      ? ofAll
      : { ...ofAll, run, wait, rollout, protect, podsHoldData, members, borrowsMembers };
    return { ...inherited, ...fields, ...place, objects, ...(run === 'beforeUpdate' && { run }) };
  });
}

/** What runs on an occasion. Delete hooks and tests run without the step that they belong to. */
export function sequencesFor(occasion: Occasion, steps: Step[]): Sequence[] {
  const sequenceOf = (step: Step, own: Occasion): Sequence => ({
    name: step.name,
    needs: step.needs,
    phases: phasesOf(step, (phase) => (occasionOf(phase) ?? own) === own),
  });
  if (occasion !== 'destroy' && occasion !== 'test')
    return steps.filter(({ onDestroy }) => !onDestroy).map((step) => sequenceOf(step, occasion));
  const hooks = steps
    .flatMap((step) => (step.phases ? phasesOf(step, (phase) => occasionOf(phase) === occasion) : []))
    .map(({ name, needs, phaseOf, ...hook }) => ({ name, needs, phases: [{ ...hook, name, needs: [] }] }));
  const farewells = steps.filter(({ onDestroy }) => onDestroy && occasion === 'destroy');
  return [...farewells.map((step) => sequenceOf(step, 'deploy')), ...hooks];
}

/** Whether a step's phases have yet to be made, from its chart or its manifests. */
export function needsRendering({ chart, fromManifests }: Step): boolean {
  return chart?.files !== undefined || fromManifests === true;
}

/** A step's name stands for all its phases. */
export function isNamedIn(names: string[] | undefined, step: Step): boolean {
  return [step.name, ownerOf(step)].some((name) => names?.includes(name));
}
