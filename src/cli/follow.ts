import { setTimeout as sleep } from 'node:timers/promises';
import type { RunHandle } from '../client/handle.js';
import type { Progress } from '../protocol/progress.js';
import { releaseLabel, type DeployResult } from '../protocol/workflows.js';
import type { Flags } from './flags.js';
import { interruption } from './signals.js';
import { createProgressView } from './view/progress.js';
import { note } from './view/terminal.js';
import { drawTimeline } from './view/timeline.js';

/** The user stopped watching. The run goes on. */
export class Detached extends Error {
  override readonly name = 'Detached';
}

const POLL_MS = process.stderr.isTTY ? 300 : 1000;
const NO_ANSWER =
  'No worker has answered for some seconds. If none is running, start "falsework worker" and the run goes on.' +
  (process.env.FALSEWORK_PAYLOAD_KEYS ? ' It needs the same keys in FALSEWORK_PAYLOAD_KEYS.' : '');

/** Shows a run's progress until it ends, then its timeline. */
export async function follow<Result>(
  run: RunHandle<Result>,
  flags: Flags,
  meanwhile?: (say: (text: string) => void) => Promise<void>,
): Promise<Result> {
  const view = createProgressView();
  const result = Promise.all([run.result(), meanwhile?.((text) => view.say(text))]).then(([value]) => value);
  const ended = result.then(
    () => 'ended' as const,
    () => 'ended' as const,
  );
  const stop = Promise.race([ended, interruption().then(() => 'interrupted' as const)]);
  const look = (): Promise<Progress | undefined> => run.progress().catch(() => undefined);

  for (let unanswered = 0; ;) {
    const news = (await Promise.race([stop, sleep(POLL_MS)])) ?? (await Promise.race([stop, look()]));
    if (news === 'ended') break;
    if (news === 'interrupted') {
      view.close();
      throw new Detached(farewell(run, flags));
    }
    if (news) view.show(news);
    else if (unanswered === 0 && !flags.embedded) view.say(NO_ANSWER);
    unanswered = news ? 0 : unanswered + 1;
  }
  // A quiet repeat has no timeline, and asking for one makes a worker replay the run.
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
