import { inDependencyOrder, upstreamOf, without } from '../../plan/graph.js';
import { SizeLimit } from '../../plan/limits.js';
import { mapObjects, needsRendering, objectsOf, withSteps } from '../../plan/phases.js';
import type { Plan, Step } from '../../plan/schema.js';
import { fillOutputs, outputIdsOf, type OutputValues } from '../../plan/step-outputs.js';
import { placesIn, problemsInPhases, type PlaceOf } from '../../plan/validate.js';
import { keyOf, type KubeObject } from '../../protocol/objects.js';
import type { DataKind } from '../../protocol/options.js';
import { refuse, refuseAny, type Problem } from '../../protocol/problems.js';
import type { Revision } from '../../release/record.js';
import type { Past, RenderContext, Rendered, Renderer } from '../contract.js';
import type { Goal } from '../decide/goal.js';
import { definedBy, isDefinition } from '../model/kinds.js';
import { ReleaseAccess } from '../release-access.js';
import { readPast } from './plans.js';

export interface RenderedPlan {
  plan: Plan;
  warnings: Problem[];
  failures: Goal['failures'];
}

export interface RenderRequest {
  /** Those that are known. */
  outputs: OutputValues;
  /** The steps to render. Any whose chart uses an output that is not known is postponed. */
  isWanted(step: Step): boolean;
  postponed?: ReadonlySet<string>;
  /** The steps have been rendered in this run already, or have been postponed. */
  isAgain?: boolean;
}

/** Gives the steps of one Plan their phases. However often it is asked, it renders each chart once. */
export class PlanRenderer {
  /** Knows the templates of the charts that have been rendered. */
  readonly placeOf: PlaceOf;
  private readonly rendered = new Map<string, Rendered>();
  private readonly discovery = new Map<string, Promise<unknown>>();
  private past?: Promise<Past>;

  constructor(
    private readonly renderer: Renderer,
    /** As the user wrote it, if they did. */
    written: Plan | undefined,
    /** Absent if the Plan is only to be shown. */
    private readonly release?: { access: ReleaseAccess; history: Revision[]; alsoDelete?: DataKind[] },
  ) {
    this.placeOf = written
      ? placesIn(written, (step, object) => this.rendered.get(step)?.templateOf?.(object))
      : () => undefined;
  }

  /** Throws `InvalidInput`, except for a chart that refuses. That is postponed, and listed among the failures. */
  async render(plan: Plan, request: RenderRequest): Promise<RenderedPlan> {
    const { steps } = plan.spec;
    const due = steps.filter((step) => needsRendering(step) && request.isWanted(step));
    if (due.length === 0) return { plan, warnings: [], failures: new Map() };

    // A chart sees the CRDs of the steps that it needs, so it comes after their charts.
    const results = new Map<string, Promise<Step>>();
    for (const step of inDependencyOrder(steps).filter((each) => due.includes(each))) {
      const upstream = step.chart ? upstreamOf(steps, step.name) : new Set();
      const earlier = Promise.all(
        steps.filter(({ name }) => upstream.has(name)).map(async (each) => (await results.get(each.name)) ?? each),
      );
      results.set(
        step.name,
        earlier.then((all) => this.renderStep(step, plan, all.flatMap(objectsOf).filter(isDefinition), request)),
      );
    }
    // Waiting for all, even after a failure, leaves no program running.
    await Promise.allSettled(results.values());
    const rendered = await Promise.all(steps.map(async (step) => (await results.get(step.name)) ?? step));

    const outcomes = due.flatMap((step) =>
      [this.rendered.get(step.name) ?? []].flat().map((outcome) => ({ ...outcome, step })),
    );
    const failures = outcomes.flatMap(({ step, failure }) => {
      const inChart = (problem: Problem): Problem => ({
        ...problem,
        path: this.placeOf(step)?.concat('chart', problem.path ?? []),
      });
      return failure ? [[step.name, { ...failure, problems: failure.problems.map(inChart) }] as const] : [];
    });
    const warnings = outcomes.flatMap(({ step, warnings }) =>
      request.postponed?.has(step.name)
        ? []
        : warnings.map(({ object, message }) => ({ ...(object && { path: this.placeOf(step, object) }), message })),
    );
    const whole = withSteps(plan, withoutSharedCopies(rendered, results));
    const present = this.withoutEmptySteps(whole, due, request.isAgain);
    refuseAny(problemsInPhases(present.plan, this.placeOf));
    return { plan: present.plan, warnings: [...warnings, ...present.warnings], failures: new Map(failures) };
  }

  private async renderStep(
    step: Step,
    plan: Plan,
    definitions: KubeObject[],
    { outputs, postponed, isAgain }: RenderRequest,
  ): Promise<Step> {
    const ids = outputIdsOf(plan.spec.steps);
    const { access, history = [], alsoDelete } = this.release ?? {};
    const context: RenderContext = {
      namespace: plan.metadata.namespace,
      fill: (data) => fillOutputs(data, ids, outputs, new SizeLimit()).filled,
      first: isAgain && !step.isPostponed ? step.rendering : undefined,
      cluster: access && {
        kube: access.kube,
        signal: access.call.signal,
        past: () => (this.past ??= readPast(access.store, history)),
        alsoDelete,
        definitions,
        discovery: this.discovery,
      },
    };
    const { isKnown } = fillOutputs({ ...step.chart, files: undefined }, ids, outputs);
    if (!isKnown || postponed?.has(step.name)) return this.renderer.postpone(step, context);
    const rendered = this.rendered.get(step.name) ?? (await this.renderer.render(step, context));
    this.rendered.set(step.name, rendered);
    return rendered.failure ? this.renderer.postpone(step, context) : rendered.step;
  }

  /** A step whose sources come out empty counts as absent, unless it has more to do, or the run has scheduled it already. */
  private withoutEmptySteps(plan: Plan, due: Step[], isScheduled = false): Pick<RenderedPlan, 'plan' | 'warnings'> {
    const { steps } = plan.spec;
    const empty = steps.filter(
      (step) =>
        due.some(({ name }) => name === step.name) &&
        !step.isPostponed &&
        !step.forEach &&
        objectsOf(step).length === 0,
    );
    const ids = outputIdsOf(empty);
    const usersOf = (step: Step): Problem[] =>
      fillOutputs({ ...step, chart: { ...step.chart, files: undefined }, rendering: undefined }, ids, {}).used.map(
        (id) => ({
          path: this.placeOf(step),
          message: `step "${step.name}" uses an output of step "${ids.get(id)}", which comes out with no objects`,
        }),
      );
    refuseAny(steps.flatMap(usersOf));
    const isAbsent = (step: Step): boolean =>
      !isScheduled && empty.includes(step) && !step.approval && !step.waitFor && !step.checks;
    const present = without(steps, isAbsent).map((step) =>
      empty.some(({ name }) => name === step.name) ? { ...step, outputs: undefined } : step,
    );
    if (present.every(({ endsModule }) => endsModule))
      refuse('the Plan has no steps that are not empty or left out', ['spec', 'steps']);
    return {
      plan: withSteps(plan, present),
      warnings: empty.map((step) => ({ path: this.placeOf(step), message: 'this step comes out with no objects' })),
    };
  }
}

/** Two releases of one chart bring the same CRDs. Whichever step has one first keeps it. */
function withoutSharedCopies(steps: Step[], fresh: ReadonlyMap<string, unknown>): Step[] {
  const isFresh = ({ name, rendering, isPostponed }: Step): boolean =>
    fresh.has(name) && rendering !== undefined && !isPostponed;
  const taken = new Set(
    steps
      .flatMap((step) => (isFresh(step) || step.isPostponed ? step.objects : objectsOf(step)))
      .filter(isDefinition)
      .map(definedBy),
  );
  return steps.map((step) => {
    if (!isFresh(step)) return step;
    const isCopy = (object: KubeObject): boolean =>
      Boolean(step.rendering?.shared?.includes(keyOf(object))) && isDefinition(object) && taken.has(definedBy(object));
    const { phases } = mapObjects(step, (objects) => objects.filter((object) => !isCopy(object)));
    for (const definition of objectsOf(step).filter(isDefinition)) taken.add(definedBy(definition));
    return { ...step, phases: phases?.filter(({ name, objects }) => !name || objects.length > 0) };
  });
}
