import { setTimeout as sleep } from 'node:timers/promises';
import { remembered } from '../collections.js';
import { messageOf } from '../protocol/problems.js';

/** How long a server that does not answer holds up one that has: at first, and once it is known to be out. */
const SILENT_MS = { first: 2000, again: 300 };
const LONGEST_MS = 10_000;

interface Answer {
  outage?: string;
}

interface Attempt extends Answer {
  asking?: Promise<Answer>;
}

/** By server. One that is slow is not asked again before it has answered, and that answer then counts. */
const attempts = new WeakMap<object, Attempt>();

/** Servers that are asked side by side. Each is waited for until a while after the first cluster has been read. */
export class Patience {
  private onRead?: () => void;
  private readonly firstRead = new Promise<void>((resolve) => (this.onRead = resolve));

  clusterWasRead(): void {
    this.onRead?.();
  }

  async ask<Found extends Answer>(
    server: object,
    question: () => Promise<Found>,
    silence: string,
  ): Promise<Partial<Found> & Answer> {
    const attempt = remembered(attempts, server, (): Attempt => ({}));
    const knownOutage = attempt.outage;
    attempt.asking ??= question()
      .catch((error: unknown) => ({ outage: messageOf(error).split('\n')[0] }))
      .then((answer) => {
        Object.assign(attempt, { asking: undefined, outage: answer.outage });
        return answer;
      });
    const pause = (ms: number): Promise<undefined> => sleep(ms, undefined, { ref: false });
    const givingUp = knownOutage
      ? pause(SILENT_MS.again)
      : Promise.race([this.firstRead.then(() => pause(SILENT_MS.first)), pause(LONGEST_MS)]);
    const answer = (await Promise.race([attempt.asking, givingUp])) ?? { outage: (attempt.outage ??= silence) };
    return answer as Partial<Found> & Answer;
  }
}
