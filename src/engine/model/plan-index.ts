import type { Facts } from '../../plan/blueprint.js';
import { upstreamOf } from '../../plan/graph.js';
import { stepsFor } from '../../plan/phases.js';
import { PLAN_API_VERSION, type Plan, type ReadinessRule, type RenderedChart, type Step } from '../../plan/schema.js';
import { shortDigest } from '../../plan/names.js';
import { fillOutputs, outputIdsOf, type OutputValues } from '../../plan/step-outputs.js';
import { objectPath } from '../../plan/validate.js';
import { keyOf, labelOf, type KubeObject } from '../../protocol/objects.js';
import { formatPath, type Path, type Problem } from '../../protocol/problems.js';
import type { ReleaseRef, Verb } from '../../protocol/workflows.js';
import { remembered } from '../../collections.js';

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
  /** The stored Plan, with `outputs` filled in if they were given. */
  readonly plan: Plan;
  readonly outputIds: ReadonlySet<string>;
  readonly outputs: OutputValues;
  /** The keys of the objects that use an output which is not known yet. */
  readonly unknown = new Set<string>();
  /** The steps that a rollback lets replace objects, although their Plan does not. */
  readonly replacing: string[];
  /** The steps that its verb runs. */
  readonly steps: Map<string, Step>;
  readonly items = new Map<string, PlanItem>();
  private readonly itemsByStep = new Map<string, PlanItem[]>();
  private readonly upstream = new Map<Step, Set<string>>();

  constructor(
    readonly stored: StoredPlan,
    /** Whether paths into the Plan mean something to the user. */
    private readonly isAsWritten = false,
    private readonly options: { verb?: Verb; replacing?: string[]; outputs?: OutputValues } = {},
  ) {
    const { verb = 'deploy', replacing = [], outputs } = options;
    this.outputIds = outputIdsOf(stored.plan.spec.steps);
    this.outputs = outputs ?? {};
    this.plan = outputs
      ? {
          ...stored.plan,
          spec: { ...stored.plan.spec, steps: stored.plan.spec.steps.map((step) => this.filled(step)) },
        }
      : stored.plan;
    this.replacing = replacing;
    const steps = stepsFor(verb, this.plan.spec.steps);
    this.steps = new Map(steps.map((step) => [step.name, step]));
    for (const step of steps) {
      const items = step.objects.map((object) => ({ key: keyOf(object), step, object }));
      this.itemsByStep.set(step.name, items);
      for (const item of items) this.items.set(item.key, item);
    }
  }

  withOutputs(outputs: OutputValues = {}): PlanIndex {
    return this.outputIds.size > 0 ? new PlanIndex(this.stored, this.isAsWritten, { ...this.options, outputs }) : this;
  }

  step(name: string): Step {
    const step = this.steps.get(name);
    if (!step) throw new Error(`the stored Plan has no step named "${name}"`);
    return step;
  }

  itemsOf(step: Step): PlanItem[] {
    return this.itemsByStep.get(step.name) ?? [];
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

  private filled({ objects, ...fields }: Step): Step {
    const step = fillOutputs(fields, this.outputIds, this.outputs).filled;
    const filled = objects.map((object) => {
      const { filled, isKnown } = fillOutputs(object, this.outputIds, this.outputs);
      if (!isKnown) this.unknown.add(keyOf(object));
      return filled;
    });
    return { ...step, ...(step.rendered && { rendered: requiringCurrentValues(step.rendered) }), objects: filled };
  }
}

/** A chart that was rendered with other outputs than these must be rendered again. */
function requiringCurrentValues(chart: RenderedChart): RenderedChart {
  const { source } = chart;
  const isStale = source?.renderedWith && source.renderedWith !== shortDigest(JSON.stringify(source.values), 32);
  return isStale ? { ...chart, source: { ...source, isRequired: true } } : chart;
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

/** A step whose Jobs say whether the workloads after it may be updated. It is never a reason to deploy. */
export function isGate({ run }: Step): boolean {
  return run === 'beforeUpdate';
}
