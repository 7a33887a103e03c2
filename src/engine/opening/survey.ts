import type { Blueprint } from '../../plan/blueprint.js';
import type { Plan } from '../../plan/schema.js';
import { keyOf, labelOf, refOf } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import { digestOf, type Revision } from '../../release/record.js';
import type { Versioned } from '../../release/records.js';
import { capturesFor } from '../compare/captures.js';
import { writes } from '../compare/comparer.js';
import { leavingEntries } from '../compare/ownership.js';
import type { Scene } from '../compare/scene.js';
import type { Order } from '../contract.js';
import { rolls } from '../kinds.js';
import { readLive } from '../live.js';
import { isHelper } from '../plan-index.js';
import { configOf } from '../pod-spec.js';
import type { Session } from '../session.js';
import { correctScopes, enter } from './entries.js';
import { goalOf, type Goal } from './goal.js';
import { guardFixed, guardKind, guardMassPrune, guardProtected } from './guards.js';
import { inheritMarks, markJobs, passOverJobs } from './job-marks.js';
import { arrangeSuccessions, HOLDS_THE_RECORD, sortLeaving, type Leaving } from './leaving.js';
import { enterPredecessors } from './predecessors.js';
import { Preflight } from './preflight.js';
import { isOccasional, Work, type StepWork } from './work.js';

/** How the cluster differs from a run's goal. Making one writes nothing. */
export interface Survey {
  goal: Goal;
  /** Its record is a draft of what the run would store as its intent. */
  scene: Scene;
  before: Versioned;
  /** The revisions of other runs. */
  history: Revision[];
  steps: StepWork[];
  leaving: Leaving[];
  /** Whether a destroy ends by deleting the release's namespace. */
  deletesNamespace: boolean;
  notUndone: string[];
  essence: string;
  /** Whether the run makes a revision. */
  isNew: boolean;
  /** Reasons to refuse the run. */
  problems: Problem[];
}

export interface SurveyOptions {
  blueprints: Blueprint[];
  runId?: string;
  /** Tries every write, as a diff needs. */
  isThorough?: boolean;
}

export async function survey(
  session: Session,
  order: Order,
  { blueprints, runId, isThorough = false }: SurveyOptions,
): Promise<Survey> {
  const { verb, options } = order;
  const before = await session.records.read();
  const history = before.record.revisions.filter(({ run }) => run.runId !== runId);
  const goal = await goalOf(session, order, history, blueprints);
  const { index } = goal;
  const record = structuredClone(before.record);
  const scene: Scene = {
    session,
    index,
    record,
    captures: options.refresh
      ? {}
      : capturesFor(index.plan, record, [...history, ...(goal.origin ? [goal.origin] : [])]),
    runId,
  };

  correctScopes(scene);
  const planned = [...index.items.values()].map(({ object }) => refOf(object));
  const live = await readLive(session.kube, [...planned, ...leavingEntries(scene).map(([, entry]) => entry)]);
  const problems = enter(scene, live, options);
  markJobs(scene, live);
  await inheritMarks(scene, options.takeFrom);
  const notUndone = verb === 'rollback' ? passOverJobs(scene, live, goal.origin?.outcome === 'succeeded') : [];
  if (verb !== 'destroy') problems.push(...(await guardFixed(scene, before.record, options.unfix)));

  const work = new Work(scene, live, order);
  const differs = await work.compare();
  const compared = work.steps.flatMap(({ changes }) => changes);
  problems.push(...(await enterPredecessors(scene, live, compared, options.adopt)));
  const leaving = await sortLeaving(scene, live, options.alsoDelete);
  const going = leaving.filter(({ keptBecause }) => !keptBecause);
  const last = history.at(-1);
  const proceeds = verb === 'destroy' || differs || going.length > 0 || last?.outcome !== 'succeeded';
  await work.activate(proceeds, new Set(going.map(({ entry }) => entry.step)));

  if (verb !== 'destroy') {
    const changes = work.steps.flatMap(({ isActive, changes }) => (isActive ? changes : []));
    const created = changes.filter(({ action }) => action === 'create');
    problems.push(
      ...work.problems,
      ...guardProtected(going),
      ...(goal.isHandwritten && !options.allowMassPrune ? guardMassPrune(going, before.record) : []),
      ...(verb === 'deploy' && !options.allowMassPrune ? guardKind(going, index.stored.kind, last) : []),
      ...arrangeSuccessions(scene, leaving, created),
      ...(await new Preflight(scene, before.record).run(changes, { isThorough })),
    );
    warnOfUnorderedConfig(scene, work.steps);
  }
  const essence = digestOf(record.salt, essenceOf(index.plan));
  const isNew = verb !== 'destroy' && (proceeds || essence !== last?.essence);
  const asksForNamespace =
    options.deleteNamespace || leaving.some(({ keptBecause }) => keptBecause === HOLDS_THE_RECORD);
  const deletesNamespace = verb === 'destroy' && before.version !== undefined && asksForNamespace;
  return {
    goal,
    scene,
    before,
    history,
    steps: work.steps,
    leaving,
    deletesNamespace,
    notUndone,
    essence,
    isNew,
    problems,
  };
}

/** A chart has other hooks once it is installed, which must not make its first repeat look like a change. */
function essenceOf({ spec: { steps, fixed, outputs } }: Plan): unknown {
  const lasting = steps
    .filter(({ temporary }) => !temporary)
    .flatMap((step) => {
      const objects = step.objects.filter((object) => !isOccasional(step, object));
      return objects.length > 0 ? [[step.name, objects, step.protect, step.onDestroy]] : [];
    });
  return [lasting, fixed, outputs];
}

function warnOfUnorderedConfig({ index, session }: Scene, steps: StepWork[]): void {
  const updated = new Set(
    steps.flatMap(({ changes }) => changes.filter((each) => each.live && writes(each)).map(({ key }) => key)),
  );
  for (const item of updated.size > 0 ? index.items.values() : []) {
    if (!rolls(item.object) || isHelper(item.step)) continue;
    for (const ref of configOf(item.object).filter((each) => updated.has(keyOf(each)))) {
      const step = index.items.get(keyOf(ref))?.step;
      if (!step || step === item.step || index.upstreamOf(item.step).has(step.name)) continue;
      session.warn(
        index.problemWith(
          item,
          `is not restarted for the changed ${labelOf(ref)}, because its step does not need step ${step.name}`,
        ),
      );
    }
  }
}
