import type { Facts } from '../../plan/blueprint.js';
import { upstreamOf } from '../../plan/graph.js';
import { stepsFor } from '../../plan/hooks.js';
import { PLAN_API_VERSION, type Plan, type ReadinessRule, type Step } from '../../plan/schema.js';
import { objectPath } from '../../plan/validate.js';
import { keyOf, labelOf, type KubeObject } from '../../protocol/objects.js';
import { formatPath, type Path, type Problem } from '../../protocol/problems.js';
import type { ReleaseRef, Verb } from '../../protocol/workflows.js';
import { remembered } from './collections.js';

/** What a revision stores. Every namespaced object in its Plan names its namespace. */
export interface StoredPlan {
  plan: Plan;
  /** The kind of the resource that it was compiled from. */
  kind: string;
  facts: Facts;
  secrets: string[];
  /** Those of `secrets` that may have been written into any object. */
  secretParameters?: string[];
}

/** One object of a Plan. */
export interface PlanItem {
  key: string;
  step: Step;
  object: KubeObject;
}

/** A Plan, with the lookups that the engine makes in it. */
export class PlanIndex {
  readonly plan: Plan;
  /** Of all its objects. */
  readonly names: string[];
  /** The steps that a rollback lets replace objects, although their Plan does not. */
  readonly replacing: string[];
  /** The steps that its verb runs. */
  readonly steps: Map<string, Step>;
  readonly items = new Map<string, PlanItem>();
  private readonly itemsByStep = new Map<Step, PlanItem[]>();
  private readonly upstream = new Map<Step, Set<string>>();

  constructor(
    readonly stored: StoredPlan,
    /** Whether paths into the Plan mean something to the user. */
    private readonly isAsWritten = false,
    { verb = 'deploy', replacing = [] }: { verb?: Verb; replacing?: string[] } = {},
  ) {
    this.plan = stored.plan;
    this.replacing = replacing;
    this.names = this.plan.spec.steps.flatMap(({ objects }) => objects.map(({ metadata }) => metadata.name));
    const steps = stepsFor(verb, this.plan.spec.steps);
    this.steps = new Map(steps.map((step) => [step.name, step]));
    for (const step of steps) {
      const items = step.objects.map((object) => ({ key: keyOf(object), step, object }));
      this.itemsByStep.set(step, items);
      for (const item of items) this.items.set(item.key, item);
    }
  }

  step(name: string): Step {
    const step = this.steps.get(name);
    if (!step) throw new Error(`the stored Plan has no step named "${name}"`);
    return step;
  }

  itemsOf(step: Step): PlanItem[] {
    return this.itemsByStep.get(step) ?? [];
  }

  mayReplace(step: Step): boolean {
    return step.replace === true || this.replacing.includes(step.name);
  }

  upstreamOf(step: Step): Set<string> {
    return remembered(this.upstream, step, () => upstreamOf([...this.steps.values()], step.name));
  }

  /** A problem with an object, placed where the user wrote it if they did. */
  problemWith({ step, object }: PlanItem, message: string, field: Path = []): Problem {
    if (!this.isAsWritten || step.forEach) {
      return { message: [labelOf(object), formatPath(field), message].filter(Boolean).join(': ') };
    }
    const path = objectPath(
      step,
      this.plan.spec.steps.findIndex(({ name }) => name === step.name),
      step.objects.indexOf(object),
      field,
    );
    return { path, message: `${labelOf(object)}: ${message}` };
  }
}

export function emptyPlan(release: ReleaseRef): StoredPlan {
  const plan: Plan = { apiVersion: PLAN_API_VERSION, kind: 'Plan', metadata: { ...release }, spec: { steps: [] } };
  return { plan, kind: 'Plan', facts: {}, secrets: [] };
}

/** The rule of the Plan that judges an object, if one does. */
export function ruleFor({ readiness = [] }: Step, { kind, metadata: { name } }: KubeObject): ReadinessRule | undefined {
  return readiness.find((rule) => (rule.kind ?? kind) === kind && (rule.name ?? name) === name);
}

export function isHelper(step: Step): boolean {
  return step.temporary === true || step.onDestroy === true;
}
