import type { Kube } from '../../kube/kube.js';
import type { Past } from '../../plan/charts.js';
import { secretValuesOf } from '../../plan/late-values.js';
import type { RenderedChart, Step } from '../../plan/schema.js';
import { labelOf } from '../../protocol/objects.js';
import { listSome } from '../../protocol/text.js';
import { place } from '../decide/placement.js';
import { droppedFrom, withRendering, withSteps } from '../decide/rendering.js';
import { ActionFailure } from '../model/errors.js';
import { PlanIndex, type StoredPlan } from '../model/plan-index.js';
import { discover } from '../observe/goal.js';
import { readPast } from '../observe/plans.js';
import type { Attempt } from './attempt.js';
import type { Action } from './index.js';
import { waitForOthers } from './wait.js';

/** Runs Helm, and returns a chart's steps with their new objects. Nothing if those are the same. */
export type RenderChart = (
  chart: RenderedChart,
  steps: Step[],
  cluster: { kube: Kube; past: Past; signal?: AbortSignal },
) => Promise<Step[] | undefined>;

/** Renders a chart again now that its needs are met, and stores the result as the revision's Plan. */
export const render: Action = {
  activity: 'renderChart',
  neededBy: ({ step, mustRender }) =>
    mustRender ? { summary: `Render the chart of ${step.rendered?.step}` } : undefined,
  async run(attempt) {
    const { step, index, access } = attempt;
    const { renderChart } = attempt.worker;
    // A rendering that has been stored has no source any more.
    const { rendered: chart } = step;
    if (!chart?.source) return;
    if (step.waitFor) await waitForOthers(attempt, step);
    if (!renderChart) {
      const advice = 'deploy again, or start workers with --helm';
      const cause = `the chart of step ${chart.step} cannot be rendered before its needs are met; ${advice}`;
      if (chart.source.isRequired) throw new ActionFailure({ cause });
      return attempt.warn(
        `the chart of step ${chart.step} was rendered before its needs were met, which may be too early for what it looks up; ${advice}`,
      );
    }
    const links = index.plan.spec.steps.filter(({ name }) => chart.links.includes(name));
    const past = await readPast(access, attempt.context.runId);
    const steps = await renderChart(chart, links, { kube: access.kube, past, signal: access.call.signal });
    // Other charts may be rendered at the same time, and each changes the one Plan.
    for (let round = 0; steps && !(await tryToStore(attempt, steps)); round++) {
      await attempt.pause(round, { cause: 'other charts keep changing the stored Plan' });
    }
  },
};

async function tryToStore(attempt: Attempt, steps: Step[]): Promise<boolean> {
  const { access, context } = attempt;
  const record = await attempt.readRecord();
  const planIn = ({ revisions }: typeof record): string | undefined =>
    revisions.find(({ run }) => run.runId === context.runId)?.plan;
  const before = new PlanIndex(await access.store.get<StoredPlan>(planIn(record) ?? ''));
  if (!before.step(attempt.step.name).rendered?.source) return true;

  const merged = withSteps(before.plan, steps);
  const { plan } = place(merged, await discover(access, merged), false, Object.values(record.objects));
  const dropped = droppedFrom(before, new PlanIndex({ ...before.stored, plan }), record);
  const names = [...dropped.values()].flat().map(labelOf);
  if (names.length > 0) attempt.warn(`the chart no longer has ${listSome(names)}; the next deploy prunes that`);
  const whole = withSteps(
    plan,
    plan.spec.steps.map((step) => ({ ...step, objects: [...step.objects, ...(dropped.get(step.name) ?? [])] })),
  );
  const after = new PlanIndex({
    ...before.stored,
    plan: whole,
    secrets: [...new Set([...before.stored.secrets, ...secretValuesOf(whole)])],
  });

  const digest = await access.store.put(record.salt, after.stored);
  let isStored = false;
  await attempt.updateRecord((current) => {
    isStored = planIn(current) === planIn(record);
    return isStored ? withRendering(current, context.runId, before, after, digest) : current;
  });
  return isStored;
}
