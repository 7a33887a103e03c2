import { groupBy, remembered } from '../collections.js';
import type { ActionResult, StepOutline } from '../engine/contract.js';
import { listSome } from '../protocol/text.js';
import { regular } from './activities.js';
import type { LockedRelease } from './release.js';

/** Less than the minute after which a wait is to heartbeat seldom. */
const LONGEST_TRY_MS = 45_000;

export interface FirstTry {
  result?: ActionResult;
  tookMs: number;
}

/** Gives the steps of each crowd one activity for their first try. Hundreds of their own would swamp Temporal. */
export class Crowds {
  private readonly members: Map<number | undefined, StepOutline[]>;
  private readonly tries = new Map<number, Promise<Map<string, FirstTry>>>();

  constructor(
    steps: StepOutline[],
    private readonly release: LockedRelease,
  ) {
    this.members = groupBy(steps, ({ work }) => work?.crowd);
  }

  /** By step. The first member to ask starts it. */
  tryOf(crowd: number): Promise<Map<string, FirstTry>> {
    return remembered(this.tries, crowd, () => this.attempt(this.members.get(crowd) ?? []));
  }

  private async attempt(members: StepOutline[]): Promise<Map<string, FirstTry>> {
    const { context: ticket, progress } = this.release;
    const [steps, startedAt] = [members.map(({ name }) => name), Date.now()];
    const patienceMs = Math.min(LONGEST_TRY_MS, (members[0]?.work?.timeoutMs ?? 0) / 2);
    for (const step of steps) progress.set(step, 'running');
    const results = await regular(`Apply ${steps.length} steps: ${listSome(steps, 5)}`)
      .applyTogether({ ticket, steps, patienceMs })
      .catch((error: unknown) => {
        for (const step of steps) progress.stop(step, error, { isShared: true });
        throw error;
      });
    progress.warn(results.flatMap(({ warnings = [] }) => warnings));
    for (const [at, step] of steps.entries()) if (!results[at]?.waiting) progress.set(step, 'ready');
    return new Map(steps.map((step, at) => [step, { result: results[at], tookMs: Date.now() - startedAt }]));
  }
}
