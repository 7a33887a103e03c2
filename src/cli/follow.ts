import { setTimeout as sleep } from 'node:timers/promises';
import type { RunHandle } from '../client/handle.js';
import { groupBy } from '../collections.js';
import type { Fleet, FleetRollouts } from '../fleet/fleet.js';
import { ofNamed, type Problem } from '../protocol/problems.js';
import { releaseLabel, type DeployResult } from '../protocol/workflows.js';
import { RolloutHandle } from '../rollouts/client/handle.js';
import { RolloutFailed, type RolloutProgress } from '../rollouts/protocol.js';
import { commandFor } from '../rollouts/text.js';
import type { Flags } from './flags.js';
import { describeStanding, FleetView, type FleetProgress } from './view/fleet.js';
import { ProgressView } from './view/progress.js';
import { RolloutView } from './view/rollout.js';
import { Screen } from './view/screen.js';
import { interruption, note } from './view/terminal.js';
import { drawTimeline } from './view/timeline.js';

/** The user stopped watching. The run goes on. */
export class Detached extends Error {
  override readonly name = 'Detached';
}

export type Say = ProgressView['say'];
type Meanwhile = (say: Say) => Promise<void> | undefined;

interface Following<Shown extends { warnings: Problem[] }, Result> {
  view: Screen<Shown>;
  result: Promise<Result>;
  look: () => Promise<Shown>;
  /** What to say on Ctrl-C. */
  farewell: string[];
  isEmbedded?: boolean;
}

const POLL_MS = { first: process.stderr.isTTY ? 300 : 1000, later: 1000 };
const QUICK_POLLS = 200;
const NO_ANSWER =
  'No worker has answered for some seconds. If none is running, start "falsework worker" and the run goes on.' +
  (process.env.FALSEWORK_PAYLOAD_KEYS ? ' It needs the same keys in FALSEWORK_PAYLOAD_KEYS.' : '');

/** Shows a run's progress until it ends, then its timeline. */
export async function follow<Result>(
  run: RunHandle<Result>,
  { embedded }: Flags,
  meanwhile?: Meanwhile,
): Promise<Result> {
  const { release } = run.info;
  const [view, label] = [new ProgressView(), releaseLabel(release)];
  const farewell = [
    embedded
      ? `The run of ${label} is paused, since its server ran in this process.`
      : `Detached. The run of ${label} goes on.`,
    `To ${embedded ? 'resume it' : 'come back'}: run the same command again`,
    `To cancel it: falsework cancel ${release.name} -n ${release.namespace}${embedded ? ' --embedded' : ''}`,
  ];
  const result = untilEnded(
    { view, result: run.result(), look: () => run.progress(), farewell, isEmbedded: embedded },
    meanwhile,
  );
  const isQuiet = await result.then(isQuietRepeat, (error) => error instanceof Detached);
  const last = isQuiet ? undefined : await run.progress().catch(() => undefined);
  if (last) view.show(last);
  view.close();
  if (last) for (const line of drawTimeline(last)) note(line);
  return result;
}

export async function followRollout(run: RolloutHandle, meanwhile?: Meanwhile): Promise<RolloutProgress> {
  const farewell = [
    `Detached. Rollout ${run.info.name} goes on.`,
    'To come back: run the same command again',
    `To cancel it, and all of its name that run or wait: ${commandFor('cancel', run.info)}, with --rollback to undo`,
  ];
  const view = new RolloutView();
  // It may end before the first look, or warn after the last.
  try {
    const end = await untilEnded({ view, result: run.result(), look: () => run.progress(), farewell }, meanwhile);
    view.warn(end.warnings);
    return end;
  } catch (error) {
    if (error instanceof RolloutFailed) view.warn(error.progress.warnings);
    throw error;
  }
}

interface FleetEnd {
  release: string;
  progress?: RolloutProgress;
  error?: unknown;
}

/** However many Rollouts there are, each look is one listing. */
export function followFleet(fleet: Fleet, env: string, rollouts: FleetRollouts['rollouts']): Promise<FleetEnd[]> {
  const ended = new Map<string, string>();
  const endOf = async ({ release, run }: (typeof rollouts)[number]): Promise<FleetEnd> => {
    const end: FleetEnd = await run.result().then(
      (progress) => ({ release, progress }),
      (error: unknown) => ({ release, error, progress: error instanceof RolloutFailed ? error.progress : undefined }),
    );
    ended.set(release, end.progress?.phase ?? 'refused');
    warnings.push(...(end.progress?.warnings ?? []).map((each) => ofNamed(release, each)));
    return end;
  };
  const warnings: Problem[] = [];
  const look = async (): Promise<FleetProgress> => {
    const open = groupBy(await fleet.openRollouts({ env }), ({ release }) => release);
    const rows = rollouts.map(({ release, run }): FleetProgress['rows'][number] => {
      const own =
        open.get(release)?.find(({ workflowId }) => workflowId === run.info.workflowId) ?? open.get(release)?.[0];
      return ended.has(release) || !own
        ? [release, ended.get(release) ?? 'validating', '']
        : [release, own.state, describeStanding(own, release, env)];
    });
    return { rows, warnings };
  };
  const farewell = ['Detached. The Rollouts go on.', `To see how they stand: falsework status --env ${env}`];
  const view = new FleetView();
  const result = Promise.all(rollouts.map(endOf)).finally(() => view.warn(warnings));
  return untilEnded({ view, result, look, farewell });
}

async function untilEnded<Shown extends { warnings: Problem[] }, Result>(
  { view, result, look, farewell, isEmbedded }: Following<Shown, Result>,
  meanwhile?: Meanwhile,
): Promise<Result> {
  const both = Promise.all([result, meanwhile?.((text, style) => view.say(text, style))]);
  const stop = Promise.race([
    Promise.allSettled([both]).then(() => 'ended' as const),
    interruption().then(() => 'interrupted' as const),
  ]);
  for (let [round, unanswered] = [0, 0]; ; round++) {
    const pause = sleep(round < QUICK_POLLS ? POLL_MS.first : POLL_MS.later);
    const news = (await Promise.race([stop, pause])) ?? (await Promise.race([stop, look().catch(() => undefined)]));
    if (typeof news === 'string') view.close();
    if (news === 'ended') return (await both)[0];
    if (news === 'interrupted') throw new Detached(farewell.join('\n  '));
    if (news) view.show(news);
    else if (unanswered === 0 && !isEmbedded) view.say(NO_ANSWER);
    unanswered = news ? 0 : unanswered + 1;
  }
}

function isQuietRepeat(result: unknown): boolean {
  const { changed, warnings } = result as Partial<DeployResult>;
  return changed === false && !warnings;
}
