import { remembered } from '../../collections.js';
import { flattened, inDependencyOrder, upstreamOf } from '../../plan/graph.js';
import { SizeLimit } from '../../plan/limits.js';
import {
  isNamedIn,
  mapObjects,
  objectsOf,
  ownerOf,
  sequencesFor,
  withSteps,
  type Occasion,
  type Sequence,
} from '../../plan/phases.js';
import { PLAN_API_VERSION, type Plan, type ReadinessRule, type Step } from '../../plan/schema.js';
import { fillOutputs, outputIdsOf, type OutputValues } from '../../plan/step-outputs.js';
import type { PlaceOf } from '../../plan/validate.js';
import { keyOf, labelOf, type KubeObject } from '../../protocol/objects.js';
import { formatPath, type Path, type Problem } from '../../protocol/problems.js';
import type { ReleaseRef } from '../../protocol/workflows.js';
import { RECORD_FORMAT, type StoredPlan } from '../../release/record.js';
import { isDefinition } from './kinds.js';

/** One object of a Plan. */
export interface PlanItem {
  key: string;
  step: Step;
  object: KubeObject;
}

export interface IndexOptions {
  occasion?: Occasion;
  /** The steps that a rollback lets replace objects, although their Plan does not. */
  replacing?: string[];
  /** Without it, references stay as they are written. */
  outputs?: OutputValues;
  /** Absent if paths into the Plan would mean nothing to the user. */
  placeOf?: PlaceOf;
}

/** The flat graph of one run: a Plan's steps phase by phase, with the outputs that are known filled in. */
export class PlanIndex {
  readonly plan: Plan;
  /** The step that declares each output. */
  readonly outputIds: ReadonlyMap<string, string>;
  readonly outputs: OutputValues;
  /** The steps that the occasion runs, each with its phases. */
  readonly sequences: Sequence[];
  /** Every phase of those, as a step. */
  readonly steps: Map<string, Step>;
  readonly items = new Map<string, PlanItem>();
  /** The keys of the objects that use an output which is not known yet, or that stand in for a postponed chart's. */
  readonly unknown = new Set<string>();
  readonly standIns = new Set<string>();
  /** The outputs that each object uses, by its key, and that each chart does, by its step's name. */
  private readonly used = new Map<string, string[]>();
  private readonly itemsByStep = new Map<string, PlanItem[]>();
  private readonly upstream = new Map<Step, Set<string>>();

  constructor(
    readonly stored: StoredPlan,
    readonly options: IndexOptions = {},
  ) {
    const { occasion = 'deploy', outputs } = options;
    const { steps } = stored.plan.spec;
    this.outputIds = outputIdsOf(steps);
    this.outputs = outputs ?? {};
    const limit = new SizeLimit();
    const filled = outputs && this.outputIds.size > 0 ? steps.map((step) => this.filled(step, limit)) : steps;
    this.plan = withSteps(stored.plan, this.withStandIns(filled));
    this.sequences = inDependencyOrder(sequencesFor(occasion, this.plan.spec.steps));
    this.steps = new Map(flattened(this.sequences).map((step) => [step.name, step]));
    for (const step of this.steps.values()) {
      const items = step.objects.map((object) => ({ key: keyOf(object), step, object }));
      this.itemsByStep.set(step.name, items);
      for (const item of items) this.items.set(item.key, item);
    }
  }

  withOutputs(outputs: OutputValues = {}): PlanIndex {
    return this.outputIds.size > 0 ? new PlanIndex(this.stored, { ...this.options, outputs }) : this;
  }

  step(name: string): Step {
    const step = this.steps.get(name);
    if (!step) throw new Error(`the stored Plan has no step named "${name}"`);
    return step;
  }

  itemsOf(step: Step): PlanItem[] {
    return this.itemsByStep.get(step.name) ?? [];
  }

  /** Takes an object's key, or the name of a step with a chart. */
  outputsUsedBy(user: string): string[] {
    return this.used.get(user) ?? [];
  }

  mayReplace(step: Step): boolean {
    return step.replace === true || isNamedIn(this.options.replacing, step);
  }

  upstreamOf(step: Step): Set<string> {
    return remembered(this.upstream, step, () => upstreamOf([...this.steps.values()], step.name));
  }

  /** A problem with an object, placed where the user wrote it if they did. */
  problemWith({ step, object }: PlanItem, message: string, field: Path = []): Problem {
    const path = this.options.placeOf?.(step, object);
    if (path) return { path: [...path, ...field], message: `${labelOf(object)}: ${message}` };
    return { message: [labelOf(object), formatPath(field), message].filter(Boolean).join(': ') };
  }

  /** What a chart has made is final: nothing in it is a reference. */
  private filled({ objects, phases, chart, rendering, ...fields }: Step, limit: SizeLimit): Step {
    const fill = <T>(data: T, user?: string): T => {
      const { filled, used, isKnown } = fillOutputs(data, this.outputIds, this.outputs, limit);
      if (user && used.length > 0) this.used.set(user, used);
      if (user && !isKnown && user !== fields.name) this.unknown.add(user);
      return filled;
    };
    const fillEach = (all: KubeObject[]): KubeObject[] => all.map((object) => fill(object, keyOf(object)));
    if (chart) fill({ ...chart, files: undefined }, fields.name);
    const step = { ...fill(fields), chart, rendering, objects, phases };
    return rendering || fields.isPostponed ? { ...step, objects: fillEach(objects) } : mapObjects(step, fillEach);
  }

  /** An object that a postponed chart last had is its own only if no other step has it now. */
  private withStandIns(steps: Step[]): Step[] {
    if (!steps.some(({ isPostponed }) => isPostponed)) return steps;
    const taken = new Set(steps.flatMap((step) => (step.isPostponed ? step.objects : objectsOf(step))).map(keyOf));
    return steps.map((step) => {
      if (!step.isPostponed) return step;
      const rest = mapObjects({ ...step, objects: [] }, (objects) => objects.filter((each) => !taken.has(keyOf(each))));
      for (const key of objectsOf(rest).map(keyOf))
        for (const set of [taken, this.unknown, this.standIns]) set.add(key);
      return { ...rest, objects: step.objects };
    });
  }
}

export function emptyPlan(release: ReleaseRef): StoredPlan {
  const plan: Plan = { apiVersion: PLAN_API_VERSION, kind: 'Plan', metadata: { ...release }, spec: { steps: [] } };
  return { format: RECORD_FORMAT, plan, kind: 'Plan', facts: {}, secrets: [] };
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

/** A CRD that a chart brings only for a cluster that has none. */
export function isOptionalDefinition({ plan }: PlanIndex, { key, step, object }: PlanItem): boolean {
  if (!isDefinition(object)) return false;
  return plan.spec.steps.find(({ name }) => name === ownerOf(step))?.rendering?.shared?.includes(key) ?? false;
}
