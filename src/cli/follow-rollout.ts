import { setTimeout as sleep } from 'node:timers/promises';
import type { RolloutHandle } from '../rollouts/client/handle.js';
import type { RolloutProgress } from '../rollouts/protocol.js';
import { Detached } from './follow.js';
import { interruption } from './signals.js';
import { RolloutView } from './view/rollout.js';

const POLL_MS = 500;
const NO_ANSWER = 'No worker has answered for some seconds. If none is running, start one, and the Rollout goes on.';

/** Shows a Rollout until it ends. */
export async function followRollout(
  run: RolloutHandle,
  meanwhile?: (say: (text: string) => void) => Promise<void>,
): Promise<RolloutProgress> {
  const view = new RolloutView();
  const result = Promise.all([run.result(), meanwhile?.((text) => view.say(text))]).then(([value]) => value);
  const stop = Promise.race([
    Promise.allSettled([result]).then(() => 'ended' as const),
    interruption().then(() => 'interrupted' as const),
  ]);
  const look = (): Promise<RolloutProgress | undefined> => run.progressWithWaits().catch(() => undefined);
  try {
    for (let unanswered = 0; ;) {
      const news = (await Promise.race([stop, sleep(POLL_MS)])) ?? (await Promise.race([stop, look()]));
      if (news === 'ended') return await result;
      if (news === 'interrupted') throw new Detached(farewell(run.info.name));
      if (news) view.show(news);
      else if (unanswered === 0) view.say(NO_ANSWER);
      unanswered = news ? 0 : unanswered + 1;
    }
  } finally {
    view.close();
  }
}

function farewell(name: string): string {
  return [
    `Detached. Rollout ${name} goes on.`,
    '  To come back: run the same command again',
    `  To cancel it: falsework cancel rollout/${name}, with --rollback to undo it`,
  ].join('\n');
}
