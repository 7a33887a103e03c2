import { depthsOf } from '../../plan/graph.js';
import type { Plan, Step } from '../../plan/schema.js';
import { keyOf, refOf, type KubeObject } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import type { ReleaseRecord } from '../../release/record.js';
import { isJob } from '../model/kinds.js';
import { orderOf, phasesWithin } from '../model/tiers.js';
import { isHelper, type PlanIndex } from '../model/plan-index.js';
import { digestsOf } from './digests.js';
import type { StepDecision } from './steps.js';

// A chart is rendered before its needs are met, so that a diff, the guards and pruning see it, and again afterwards.

/** Given the steps that run, those that render a chart again, and all the steps of those charts. */
export function rendersAfter(
  index: PlanIndex,
  steps: Pick<StepDecision, 'step' | 'runs'>[],
): { renders: Set<string>; links: Set<string> } {
  const running = new Set(steps.filter(({ runs }) => runs).map(({ step }) => step.name));
  const [renders, links] = [new Set<string>(), new Set<string>()];
  for (const { step } of steps) {
    const { source, links: chain = [] } = step.rendered ?? {};
    const isDue =
      source && (source.isRequired || step.waitFor || [...index.upstreamOf(step)].some((name) => running.has(name)));
    if (!isDue) continue;
    renders.add(step.name);
    for (const name of chain) for (const set of [links, running]) set.add(name);
  }
  return { renders, links };
}

/** Marks the charts that must be rendered again. Any of their steps may then have work, whatever it seemed to have. */
export function withRenders(index: PlanIndex, decisions: StepDecision[]): StepDecision[] {
  const { renders, links } = rendersAfter(index, decisions);
  return decisions.map((each) =>
    links.has(each.step.name)
      ? {
          ...each,
          runs: true,
          runsChecks: Boolean(each.step.checks),
          asksApproval: Boolean(each.step.approval),
          mustRender: renders.has(each.step.name),
        }
      : each,
  );
}

/** Only Helm can say what a chart makes of an output, and that is not known yet. */
export function renderWarnings(decisions: StepDecision[]): Problem[] {
  return decisions.flatMap(({ step: { rendered }, mustRender }) => {
    if (!mustRender || !rendered?.source?.isRequired || !rendered.source.renderedWith) return [];
    const message = `the chart of step ${rendered.step} is rendered again with outputs that are known after deploy, so its objects may differ from those shown`;
    return [{ message }];
  });
}

export function withSteps(plan: Plan, steps: Step[]): Plan {
  const byName = new Map(steps.map((step) => [step.name, step]));
  return { ...plan, spec: { ...plan.spec, steps: plan.spec.steps.map((step) => byName.get(step.name) ?? step) } };
}

/** By step, the live objects that a new rendering has dropped. Only the start of a run decides on deletions, so they stay. */
export function droppedFrom(
  before: PlanIndex,
  after: PlanIndex,
  { objects }: ReleaseRecord,
): Map<string, KubeObject[]> {
  const dropped = new Map<string, KubeObject[]>();
  for (const { key, step, object } of before.items.values()) {
    if (!after.items.has(key) && objects[key]?.uid && !isHelper(step) && !step.hook)
      dropped.set(step.name, [...(dropped.get(step.name) ?? []), object]);
  }
  return dropped;
}

/** Points a run's revision at its new Plan, and lists the objects that the run may now create as well. */
export function withRendering(
  record: ReleaseRecord,
  runId: string,
  before: PlanIndex,
  after: PlanIndex,
  plan: string,
): ReleaseRecord {
  const [objects, jobs, helpers] = [{ ...record.objects }, { ...record.jobs }, [...record.helpers]];
  const depths = depthsOf([...after.steps.values()]);
  for (const step of after.steps.values()) {
    const added = after.itemsOf(step).filter(({ key }) => !before.items.has(key));
    const phaseOf = phasesWithin(added.length > 0 ? step.objects : []);
    for (const { key, object } of added) {
      if (isJob(object)) jobs[key] ??= { done: [] };
      const { kept, makesWayFor, ...known } = objects[key] ?? {};
      if (isHelper(step)) helpers.push(refOf(object));
      else
        objects[keyOf(object)] = {
          ...known,
          ...refOf(object),
          step: step.name,
          order: orderOf(depths.get(step.name) ?? 0, phaseOf(object)),
        };
    }
  }
  const changed = {
    plan,
    ...digestsOf(record.salt, after.plan),
    ...(after.stored.secrets.length > 0 && { isPublic: undefined }),
  };
  const revisions = record.revisions.map((each) => (each.run.runId === runId ? { ...each, ...changed } : each));
  return { ...record, objects, jobs, helpers, revisions };
}
