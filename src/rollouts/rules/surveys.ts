import { describeFreeze, type Freeze } from '../../protocol/failures.js';
import { formatProblem } from '../../protocol/problems.js';
import type { AnswerOf, Survey } from '../contract.js';
import type { Review } from '../protocol.js';
import { whatHappened } from '../text.js';
import { asReason, isWaiting, optionsOf, waveOf, type Target } from './state.js';
import type { Turn } from './turn.js';
import { requireFreshLook } from './watching.js';

/** Any more differ too much for a person to read, and would not fit a payload. */
const MOST_REVIEWS = 20;

/** Surveys every target, so that a problem in any of them is found before the first is written to. */
export function validate(turn: Turn): void {
  const { state } = turn;
  const open = state.targets.filter(
    (target) => isWaiting(target) && !target.unavailable && target.surveyedAt === undefined,
  );
  for (const target of open) if (!target.asking) survey(turn, target);
  if (open.length > 0) return;

  for (const target of state.targets.filter(isWaiting))
    target.reason ??= target.unavailable && asReason(target.unavailable);
  const [first] = state.problems;
  if (first) state.ending = { outcome: 'refused', cause: asReason(formatProblem(first.problem)) };
  else if (state.isDryRun) state.ending = { outcome: 'succeeded' };
  else state.isValidated = true;
}

/** With `ifMoved`, a target that holds what it held at the last survey costs its cluster one read. */
export function survey(turn: Turn, target: Target, { ifMoved = false } = {}): void {
  const { state } = turn;
  const options = { ...optionsOf(state, target), ...(state.isDryRun && { dryRun: true }) };
  const unlessAt = ifMoved && target.wouldChange !== undefined ? target.seen : undefined;
  turn.ask(target, 'surveyTargets', {
    input: target.input,
    options,
    since: state.startedAt,
    unlessAt,
    frozenIn: target.frozen?.namespace,
  });
}

export function onSurvey(turn: Turn, target: Target, answer: AnswerOf<'surveyTargets'>): void {
  const { state, now } = turn;
  if (!isWaiting(target)) return;
  target.surveyedAt = now;
  if ('isSame' in answer) return;
  if (answer.problems.length > 0) target.frozen = undefined;

  const { cluster, digest, present, own, bakedMs, review, warnings } = answer;
  const problems = [...twinProblems(turn, target, cluster), ...answer.problems];
  const wouldChange = review && review.changes.length > 0;
  turn.warnOf(target, warnings);
  Object.assign(target, { cluster, seen: digest, bakedMs, wouldChange, review: review && indexOf(turn, review) });
  target.isValid = problems.length === 0;
  Object.assign(target, { isOwn: own && true, mayHaveChanged: own && true });
  if (!own) target.before = present && { revision: present.revision, commit: present.commit };

  if (own === 'replaced') return turn.fail(target, `${whatHappened(answer)} since`);
  if (!own && hasMoved(target, answer) && wouldChange !== false && !target.mayOverwrite) {
    if (target.state !== 'held') turn.notify('hold');
    return void Object.assign(target, {
      state: 'held',
      reason: asReason(`${whatHappened(answer)} since this Rollout began`),
    });
  }
  const [first] = problems;
  Object.assign(target, {
    state: 'pending',
    base: digest,
    mayOverwrite: undefined,
    reason: first && asReason(formatProblem(first)),
  });
  if (!first) noteFreeze(turn, target, answer.frozen);
  if (!state.isValidated) for (const problem of problems) turn.note('problems', problem, target);
  // Before its wave, a problem may yet pass.
  else if (first && waveOf(state, target).hasBegun) turn.fail(target, formatProblem(first));
}

export function noteFreeze({ state, now }: Turn, target: Target, freeze: Freeze | undefined): void {
  // The earlier waves were last confirmed before the wait.
  if (target.frozen && !freeze && waveOf(state, target).hasBegun) requireFreshLook(state);
  target.frozen = freeze && { namespace: freeze.namespace, at: target.frozen?.at ?? now };
  if (freeze) target.reason = asReason(describeFreeze(freeze));
}

function hasMoved({ base }: Target, { digest, isNewer }: Survey): boolean {
  return base === undefined ? isNewer === true : digest !== base;
}

/** Two task queues may lead to one cluster. */
function twinProblems({ state }: Turn, target: Target, cluster?: string): Survey['problems'] {
  const twin = state.targets.find(
    (other) =>
      other.release.namespace === target.release.namespace && other !== target && cluster && other.cluster === cluster,
  );
  return twin ? [{ message: `target ${twin.name} has namespace ${twin.release.namespace} of the same cluster` }] : [];
}

function indexOf({ state }: Turn, review: Review): number | undefined {
  const text = JSON.stringify(review);
  const known = state.reviews.findIndex((each) => JSON.stringify(each) === text);
  if (known >= 0) return known;
  const inUse = new Set(state.targets.map((target) => target.review));
  const free = Array.from({ length: MOST_REVIEWS }, (_, index) => index).find((index) => !inUse.has(index));
  if (free !== undefined) state.reviews = Object.assign([...state.reviews], { [free]: review });
  return free;
}
