import { setTimeout as sleep } from 'node:timers/promises';
import type { RunHandle } from '../client/handle.js';
import type { Progress } from '../protocol/progress.js';
import { releaseLabel, type DeployResult } from '../protocol/workflows.js';
import type { Flags } from './flags.js';
import { interruption } from './signals.js';
import { createProgressView, type ProgressView } from './view/progress.js';
import { note } from './view/terminal.js';
import { drawTimeline } from './view/timeline.js';

/** The user stopped watching. The run goes on. */
export class Detached extends Error {
  override readonly name = 'Detached';
}

export type Say = ProgressView['say'];

const POLL_MS = { first: process.stderr.isTTY ? 300 : 1000, later: 1000 };
const QUICK_POLLS = 200;
const NO_ANSWER =
  'No worker has answered for some seconds. If none is running, start "falsework worker" and the run goes on.' +
  (process.env.FALSEWORK_PAYLOAD_KEYS ? ' It needs the same keys in FALSEWORK_PAYLOAD_KEYS.' : '');

/** Shows a run's progress until it ends, then its timeline. */
export async function follow<Result>(
  run: RunHandle<Result>,
  flags: Flags,
  meanwhile?: (say: Say) => Promise<void>,
): Promise<Result> {
  const view = createProgressView();
  const aside = meanwhile?.((text, style) => view.say(text, style));
  const result = Promise.all([run.result(), aside]).then(([value]) => value);
  const ended = result.then(
    () => 'ended' as const,
    () => 'ended' as const,
  );
  const stop = Promise.race([ended, interruption().then(() => 'interrupted' as const)]);
  const look = (): Promise<Progress | undefined> => run.progress().catch(() => undefined);

  for (let [round, unanswered] = [0, 0]; ; round++) {
    const pause = sleep(round < QUICK_POLLS ? POLL_MS.first : POLL_MS.later);
    const news = (await Promise.race([stop, pause])) ?? (await Promise.race([stop, look()]));
    if (news === 'ended') break;
    if (news === 'interrupted') {
      view.close();
      throw new Detached(farewell(run, flags));
    }
    if (news) view.show(news);
    else if (unanswered === 0 && !flags.embedded) view.say(NO_ANSWER);
    unanswered = news ? 0 : unanswered + 1;
  }
  const isQuiet = await result.then(isQuietRepeat, () => false);
  const last = isQuiet ? undefined : await look();
  if (last) view.show(last);
  view.close();
  if (last) for (const line of drawTimeline(last)) note(line);
  return result;
}

function isQuietRepeat(result: unknown): boolean {
  const { changed, warnings } = result as Partial<DeployResult>;
  return changed === false && !warnings;
}

function farewell({ info: { release } }: RunHandle<unknown>, { embedded }: Flags): string {
  const target = `${release.name} -n ${release.namespace}${embedded ? ' --embedded' : ''}`;
  return [
    embedded
      ? `The run of ${releaseLabel(release)} is paused, since its server ran in this process.`
      : `Detached. The run of ${releaseLabel(release)} goes on.`,
    `  To ${embedded ? 'resume it' : 'come back'}: run the same command again`,
    `  To cancel it: falsework cancel ${target}`,
  ].join('\n');
}
