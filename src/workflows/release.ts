import { CancellationScope, isCancellation, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import type { Identity } from '../activities/index.js';
import type { Preview, RunContext, RunOutcome, RunOutline, RunRequest, Scope } from '../engine/contract.js';
import { runErrorIn } from '../protocol/failures.js';
import { InvalidInput, messageOf } from '../protocol/problems.js';
import { releaseLabel, resourceIn, runSummary, type Verb } from '../protocol/workflows.js';
import { asCancellation, local, regular } from './activities.js';
import { startJanitor } from './janitor.js';
import { outcomeOf, type Handlers } from './run-workflow.js';
import { searchAttributesOf, WaitMarker } from './search-attributes.js';
import { isCurrentRelease } from './versions.js';
import { waitWith } from './waiting.js';

/** A release, and what a run has decided to do to it. */
export interface Release extends Handlers {
  request: RunRequest;
  /** The ID under which the run holds its lock. It stays the same if Temporal resets the run. */
  runId: string;
  outline: RunOutline & Partial<Preview>;
}

export interface LockedRelease extends Release {
  context: RunContext;
}

/** A worker cannot heartbeat while it parses, so it gets this much longer for each megabyte of input. */
const PARSING_MS_PER_MB = 1000;
/** A repeat of a smaller input is settled by a local activity, which saves it several round trips. */
const LARGEST_QUICK_CHECK = 2 ** 20;

/** Validates a request and compares it with the cluster. If there is work to do, the release is then locked. */
export async function openRelease(handlers: Handlers, verb: Verb, first: unknown, second: unknown): Promise<Release> {
  const { progress, approvals, notifier } = handlers;
  // The marker is the first thing in a history.
  isCurrentRelease();
  const identity = await local('Read the request').identify(verb, first, second);
  const options = 'options' in identity ? identity.options : {};
  progress.begin(verb, identity.release, options);
  notifier.isOn = Boolean(identity.notifies) && !options.dryRun;
  notifier.tellsOutcome = !options.partOf;
  approvals.waits = new WaitMarker(identity);
  if (identity.release) {
    const values = {
      release: releaseLabel(identity.release),
      summary: runSummary(verb, releaseLabel(identity.release), options),
    };
    const attributes = searchAttributesOf(identity, values);
    if (attributes.length > 0) upsertSearchAttributes(attributes);
  }
  if ('problems' in identity) throw new InvalidInput(identity.problems);

  const input = verb === 'deploy' ? (resourceIn(first) as object) : undefined;
  const request = { verb, release: identity.release, options, input };
  const run = { ...handlers, request, runId: identity.runId ?? workflowInfo().runId };
  const label = releaseLabel(request.release);
  if (options.dryRun) {
    const outline = await regular(`Compare ${label} with the cluster`, slackFor(identity)).preview(request);
    progress.preview(outline);
    return { ...run, outline };
  }
  const mayBeRepeat = input !== undefined && identity.inputBytes <= LARGEST_QUICK_CHECK;
  const repeat = mayBeRepeat && (await local(`Check whether ${label} is unchanged`).checkIfUnchanged(request));
  const outline = repeat || (await lock(run, identity));
  progress.plan(request, outline);
  approvals.plan(outline);
  if (!outline.ticket) notifier.isOn = false;
  return { ...run, outline };
}

/** Does a run's work, then records its outcome and unlocks. A dry run or a repeat holds no lock, and does nothing. */
export async function withLock<T>(
  release: Release,
  work: (locked: LockedRelease) => Promise<T>,
): Promise<T | undefined> {
  const { ticket: context } = release.outline;
  if (!context) return undefined;
  const result = await work({ ...release, context }).catch((error: unknown) => fail(release, error, context));
  await finalize(release, { outcome: 'succeeded', ticket: context });
  return result;
}

async function lock(release: Omit<Release, 'outline'>, identity: Identity): Promise<RunOutline> {
  const { request, runId, progress } = release;
  const { namespace, workflowId, startTime } = workflowInfo();
  const { temporalAddress } = identity;
  const run = { temporalAddress, temporalNamespace: namespace, workflowId, runId, startedAt: startTime.getTime() };
  const open = (): Promise<RunOutline> =>
    waitWith<RunOutline>(
      `Check, compare and lock ${releaseLabel(request.release)}`,
      slackFor(identity),
      (activities, phase) => activities.open(request, run, phase),
      (reason) => progress.wait(undefined, reason),
    );
  try {
    // Side by side, to save a round trip. No helper is created before both have returned.
    const [outline] = await Promise.all([open(), startJanitor(scopeOf(request), runId, identity)]);
    return outline;
  } catch (error) {
    return fail(release, error);
  }
}

async function fail(release: Omit<Release, 'outline'>, thrown: unknown, context?: RunContext): Promise<never> {
  const error = asCancellation(thrown);
  const message = isCancellation(error) ? undefined : messageOf(runErrorIn(error) ?? error).split('\n')[0];
  // If this fails too, the janitor or the next run cleans up, and the first error is the one to report.
  await finalize(release, { outcome: outcomeOf(error), message, ticket: context }).catch(() => undefined);
  throw error;
}

async function finalize(
  { request, runId, progress }: Omit<Release, 'outline'>,
  end: Pick<RunOutcome, 'outcome' | 'message' | 'ticket'>,
): Promise<void> {
  progress.enter('closing');
  const outcome = {
    ...scopeOf(request),
    ...end,
    runId,
    keepRevisions: request.options.keepRevisions,
    ...(request.options.partOf && { yields: true as const }),
  };
  // Never local: local activities just before it would share its workflow task, and run again without the lock.
  const warnings = await CancellationScope.nonCancellable(() =>
    regular(`Record the outcome (${end.outcome}), and unlock`).close(outcome),
  );
  progress.warn(warnings ?? undefined);
}

function scopeOf({ release, options: { serviceAccount } }: RunRequest): Scope {
  return { release, serviceAccount };
}

function slackFor({ inputBytes }: Identity): { extraHeartbeatMs: number } {
  return { extraHeartbeatMs: Math.round((inputBytes / 2 ** 20) * PARSING_MS_PER_MB) };
}
