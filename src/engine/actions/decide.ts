import { needsRendering, ownerOf } from '../../plan/phases.js';
import type { Step } from '../../plan/schema.js';
import { formatProblem } from '../../protocol/problems.js';
import { listSome } from '../../protocol/text.js';
import { digestOf, type StoredRendering } from '../../release/record.js';
import { VERB_RULES } from '../decide/goal.js';
import type { ActionsOf } from '../decide/outline.js';
import { adoptedIn, withStepIntent } from '../decide/record.js';
import { asReviewed } from '../decide/review.js';
import { ActionFailure } from '../model/errors.js';
import { PlanIndex } from '../model/plan-index.js';
import { readStepGoal } from '../observe/goal.js';
import { knownTo, outlineFor, settle } from '../planner.js';
import { safeProblems } from '../redaction.js';
import { Attempt, sizeOf, type Action } from './attempt.js';

const CHANGED_SINCE =
  'what its chart looks up has changed since the run was decided, and so have its objects; deploy again';

/** Decides a step again, now that all it depends on is known, and tells the workflow its phases. */
export const decideStep = (actionsOf: ActionsOf): Action => ({
  activity: 'decide',
  moment: 'start',
  neededBy({ step, mustDecide }) {
    const summary = `${step.chart ? 'Render' : 'Decide'} ${step.name}`;
    return mustDecide
      ? { summary, ...(!step.chart && { firstTry: { activity: 'decide', summary, ...sizeOf(step) } }) }
      : undefined;
  },
  async run(attempt) {
    const { access, context, abilities } = attempt;
    const record = await attempt.readRecord();
    await attempt.refresh(record);
    const step = attempt.index.step(ownerOf(attempt.step));
    const { undecided = [step.name], decided = [], options = {} } = record.deciding ?? {};
    const wasUndecided = undecided.includes(step.name);
    const isRepeat = decided.includes(step.name);
    const renders =
      !isRepeat && VERB_RULES[context.verb].isNewInput === true && (await isStale(attempt, step, wasUndecided));
    if (!renders && !wasUndecided && !isRepeat) return;

    const known = knownTo(context.runId, { record });
    const goal = await readStepGoal(
      access,
      { index: attempt.index, context, step: step.name, renders },
      known,
      abilities.renderer,
    );
    const planned = await settle(access, goal, known);
    const { decision, masks } = planned;
    const problems = safeProblems(decision.problems, masks).map(formatProblem);
    if (problems.length > 0) throw new ActionFailure({ cause: listSome(problems) });

    const final = goal.index.stored.plan.spec.steps.find(({ name }) => name === step.name) as Step;
    // A reviewer, or the steps that use its outputs, have relied on what the first decision showed.
    if (!wasUndecided && (options.reviewed ?? step.outputs) && !hasSameObjects(attempt.index, goal.index, step.name))
      throw new ActionFailure({ cause: CHANGED_SINCE });

    const secrets = goal.index.stored.secrets.filter((each) => !attempt.index.stored.secrets.includes(each));
    const stored: StoredRendering = {
      step: { ...final, chart: final.chart && { ...final.chart, files: undefined } },
      secrets,
      adopted: adoptedIn(decision),
    };
    const rendering = renders
      ? { digest: await access.store.put(record.salt, stored), hasSecrets: secrets.length > 0 }
      : undefined;
    await attempt.updateRecord((current) => withStepIntent(current, goal, planned.snapshot, decision, rendering));

    const { steps, helpers, leaving, kept, changes, warnings } = outlineFor(planned, actionsOf);
    attempt.decided = { phases: steps[0]?.phases ?? [], helpers, leaving, changes };
    attempt.warnings.push(...warnings);
    attempt.kept.push(...kept);
  },
});

/** Whether a step's chart must be rendered now. Which APIs are served is asked again only where that was in doubt. */
async function isStale({ access, abilities }: Attempt, step: Step, wasUndecided: boolean): Promise<boolean> {
  const lookups = step.rendering?.lookups;
  if (!needsRendering(step)) return false;
  if (step.isPostponed || !lookups || (wasUndecided && lookups.some(({ kind }) => !kind))) return true;
  return !(await abilities.renderer.isCurrent(
    lookups.filter(({ kind }) => kind),
    access.kube,
  ));
}

function hasSameObjects(first: PlanIndex, second: PlanIndex, name: string): boolean {
  const [before, after] = [first, second].map(({ plan }) =>
    plan.spec.steps.filter((step) => step.name === name).map((step) => asReviewed(step).phases),
  );
  return digestOf('', before) === digestOf('', after);
}
