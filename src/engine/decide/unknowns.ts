import { groupBy } from '../../collections.js';
import { ownerOf } from '../../plan/phases.js';
import { NOTHING_FOUND, type Lookup, type Step } from '../../plan/schema.js';
import { groupKindOf, keyOf, type KubeObject } from '../../protocol/objects.js';
import { rolls } from '../model/kinds.js';
import { PlanIndex } from '../model/plan-index.js';
import { configOf } from '../model/pod-spec.js';
import { isTask } from '../model/tasks.js';
import { writes, type Change } from './compare.js';
import type { Goal } from './goal.js';
import { configFor } from './manifests.js';
import { outputsOf } from './outputs.js';
import type { Live } from './snapshot.js';
import type { StepDecision } from './steps.js';
import { sourcesOfValues } from './values.js';

/**
 * Why a step is decided only when it starts:
 * - `value`: it uses an output, a captured file or a copied Secret that is not known yet
 * - `lookup`: its chart looks up something that an earlier step may change
 * - `earlier-step`: whether it restarts or runs again depends on another such step
 */
export type Undecided = 'value' | 'lookup' | 'earlier-step';

/** What a run cannot know before it has begun. From round to round of a decision, it only grows. */
export interface Unknowns {
  /** They may change, whatever value they have now. */
  outputs: ReadonlySet<string>;
  steps: ReadonlyMap<string, Undecided>;
  /** Those of `steps` whose charts cannot be rendered yet. */
  postponed: ReadonlySet<string>;
  /** By step: those that it must wait for besides its needs, since it copies what they make. */
  waits: ReadonlyMap<string, string[]>;
}

export const NO_UNKNOWNS: Unknowns = { outputs: new Set(), steps: new Map(), postponed: new Set(), waits: new Map() };

/** What may happen in a step, or in any that it needs. */
type Stir = Record<'runs' | 'writes' | 'creates' | 'isUndecided' | 'hasUndecidedChart', boolean>;

/** Follows what is unknown through the graph, in one pass, so that a long chain of outputs needs no more rounds than a short one. */
export class UnknownsFinder {
  private readonly outputs: Set<string>;
  private readonly steps: Map<string, Undecided>;
  private readonly postponed: Set<string>;
  private readonly waits = new Map<string, string[]>();
  private readonly stirs = new Map<string, Stir>();
  /** The keys of the objects that the run writes, and of those that it may yet write, or write otherwise. */
  private readonly written: Set<string>;
  private readonly unsure = new Set<string>();
  private readonly index: PlanIndex;

  constructor(
    private readonly goal: Goal,
    private readonly live: Live,
    private readonly decisions: StepDecision[],
    private readonly proceeds: boolean,
  ) {
    const { outputs, steps, postponed } = goal.unknowns;
    [this.outputs, this.steps, this.postponed] = [new Set(outputs), new Map(steps), new Set(postponed)];
    this.written = new Set(
      decisions.flatMap(({ runs, changes }) => (runs ? changes.filter(writes) : [])).map(({ key }) => key),
    );
    this.index = goal.index;
  }

  find(): Unknowns {
    const byStep = groupBy(this.decisions, ({ step }) => ownerOf(step));
    for (const { name, needs } of this.index.sequences)
      this.visit(this.index.step(name), needs, byStep.get(name) ?? []);
    const { outputs, steps, postponed, waits } = this;
    return { outputs, steps, postponed, waits };
  }

  private visit(step: Step, needs: readonly string[], phases: StepDecision[]): void {
    const before = (what: keyof Stir): boolean => needs.some((need) => this.stirs.get(need)?.[what]);
    const changes = phases.flatMap((phase) => phase.changes).filter(({ action }) => action !== 'refuse');
    const ofChart = step.chart && this.goal.isNewInput ? this.doubtAboutChart(step, before, phases) : undefined;
    const ofValues = changes.filter((change) => this.lacksValue(change) || ofChart);
    for (const { key } of ofValues) this.unsure.add(key);
    const follows = before('isUndecided') || ofValues.length > 0;
    const ofOthers = follows ? changes.filter((change) => this.followsOthers(change, before)) : [];
    for (const { key } of ofOthers) this.unsure.add(key);

    // What does not exist yet is created, whatever its values turn out to be.
    const isOpen = (change: Change): boolean => change.action !== 'create' || isTask(change);
    const because = ofChart ?? (ofValues.some(isOpen) ? 'value' : ofOthers.some(isOpen) ? 'earlier-step' : undefined);
    if (because && !this.steps.has(step.name)) this.steps.set(step.name, because);
    const isUndecided = this.steps.has(step.name);
    const written = changes.filter(({ key }) => this.written.has(key));
    const stir = {
      runs: before('runs') || isUndecided || phases.some(({ runs }) => runs),
      writes: before('writes') || isUndecided || written.length > 0,
      creates: before('creates') || written.some(({ action }) => action === 'create'),
      isUndecided: before('isUndecided') || isUndecided,
      hasUndecidedChart: before('hasUndecidedChart') || ofChart !== undefined,
    };
    this.stirs.set(step.name, stir);

    for (const { id, from, value } of outputsOf(this.index, step)) {
      const key = [keyOf(from), keyOf({ ...from, namespace: undefined })].find((each) => this.index.items.has(each));
      // The spec of an object of ours changes only if we write it. Anything else may follow from any write before it.
      if (key !== undefined && !/\bstatus\b/.test(value) ? this.mayChange(key) : stir.writes) this.outputs.add(id);
    }
  }

  /** Also says whether the chart is postponed. If not, it is shown as it renders now, and checked when its step starts. */
  private doubtAboutChart(
    step: Step,
    before: (what: keyof Stir) => boolean,
    phases: StepDecision[],
  ): Undecided | undefined {
    const postpone = (because: Undecided): Undecided => (this.postponed.add(step.name), because);
    if (this.postponed.has(step.name)) return this.steps.get(step.name);
    if (this.index.outputsUsedBy(step.name).some((id) => this.isUnknown(id))) return postpone('value');

    const failure = this.goal.failures.get(step.name);
    const lookups = failure?.lookups ?? step.rendering?.lookups ?? [];
    if (lookups.length === 0) return undefined;
    const earlier = [...this.index.upstreamOf(step)]
      .map((name) => this.index.step(name))
      .filter((each) => ownerOf(each) !== step.name);
    const changing = earlier.flatMap((each) => this.index.itemsOf(each)).filter(({ key }) => this.mayChange(key));
    if (lookups.some((lookup) => changing.some(({ object }) => finds(lookup, object)))) return postpone('lookup');

    // A Job or a controller may make what the Plan does not hold, and so may people, while the step waits for them.
    const waits = step.waitFor !== undefined || phases.some(({ asksApproval }) => asksApproval);
    const ours = [...this.index.items.values()];
    const isOpen = (lookup: Lookup): boolean => {
      if (failure && lookup.answer !== NOTHING_FOUND) return false;
      if (!lookup.kind) return before('creates') || before('hasUndecidedChart') || step.waitFor !== undefined;
      const isOurs = lookup.name !== undefined && ours.some(({ object }) => finds(lookup, object));
      return !isOurs && (failure ? before('writes') || step.waitFor !== undefined : before('runs') || waits);
    };
    if (!(this.proceeds || failure) || !lookups.some(isOpen)) return undefined;
    return failure ? postpone('lookup') : 'lookup';
  }

  private lacksValue({ key, step, object, isKnown }: Change): boolean {
    const { index } = this;
    const { secrets, planned } = sourcesOfValues(index, [object]);
    const makers = planned.flatMap((source) => [
      ...(source.step.chart && this.goal.unknowns.steps.has(ownerOf(source.step)) ? [ownerOf(source.step)] : []),
      ...(isKnown ? [] : index.outputsUsedBy(source.key).flatMap((id) => index.outputIds.get(id) ?? [])),
    ]);
    // A Secret that is nowhere may be among the objects of any chart that has not been rendered.
    if (!isKnown && secrets.some((ref) => keyOf(ref) !== key && !this.live.has(keyOf(ref))))
      makers.push(...this.goal.unknowns.postponed);
    const own = ownerOf(step);
    const awaited = makers.filter(
      (name) => name !== own && index.steps.has(name) && !index.upstreamOf(index.step(name)).has(own),
    );
    if (awaited.length > 0) this.waits.set(own, [...new Set([...(this.waits.get(own) ?? []), ...awaited])]);
    return !isKnown || awaited.length > 0 || index.outputsUsedBy(key).some((id) => this.isUnknown(id));
  }

  private followsOthers(change: Change, before: (what: keyof Stir) => boolean): boolean {
    const { key, step, object } = change;
    if (isTask(change)) return step.run === 'onChange' && !this.written.has(key);
    if (configFor(this.index, change).some((config) => this.unsure.has(config.key))) return true;
    return (
      rolls(object) && before('hasUndecidedChart') && configOf(object).some((ref) => !this.index.items.has(keyOf(ref)))
    );
  }

  private isUnknown(output: string): boolean {
    return this.outputs.has(output) || !Object.hasOwn(this.index.outputs, output);
  }

  private mayChange(key: string): boolean {
    return this.written.has(key) || this.unsure.has(key);
  }
}

function finds({ apiVersion = '', kind, namespace, name }: Lookup, object: KubeObject): boolean {
  const { metadata } = object;
  const isOfKind = kind !== undefined && groupKindOf({ apiVersion, kind }) === groupKindOf(object);
  return (
    isOfKind && (name ?? metadata.name) === metadata.name && (namespace ?? metadata.namespace) === metadata.namespace
  );
}
