import { condition } from '@temporalio/workflow';
import type { GraphNode } from '../plan/graph.js';
import { isCurrentRelease, passPacingMarker } from './versions.js';

/** Lets each step wait for the steps that it needs, with one promise. Give it the steps in dependency order. */
export class Needs {
  /** For each step, a callback from every step that needs it. */
  private readonly dependants = new Map<string, (() => void)[]>();

  /** Resolves when all that the step needs has ended. Needs that name no known step are ignored. */
  of(step: GraphNode): Promise<void> {
    const awaited = step.needs.map((need) => this.dependants.get(need)).filter((callbacks) => callbacks !== undefined);
    let unmet = awaited.length;
    return new Promise((resolve) => {
      const onEnd = (): void => {
        if (--unmet === 0) resolve();
      };
      for (const callbacks of awaited) callbacks.push(onEnd);
      if (unmet === 0) resolve();
    });
  }

  /** Notes that the step ends when `end` resolves, and returns `end`. */
  endsWith(step: GraphNode, end: Promise<void>): Promise<void> {
    const callbacks: (() => void)[] = [];
    this.dependants.set(step.name, callbacks);
    void end.then(() => {
      for (const onEnd of callbacks) onEnd();
    });
    return end;
  }
}

/** Far below the 2,000 pending activities at which Temporal would stall the run. */
const MOST_IN_FLIGHT = 250;
/** Starting a step takes the workflow milliseconds, and hundreds at once take a busy worker too long. */
const MOST_APPLYING = 25;

/** Limits how many steps run at once. A freed slot wakes only the step that has queued longest. */
export class Slots {
  inFlight = 0;
  /** The steps that are in the first try of an action. */
  applying = 0;
  private readonly isPaced: boolean;
  private joined = 0;
  private left = 0;

  constructor(steps: number) {
    this.isPaced = steps > MOST_APPLYING && isCurrentRelease();
    if (this.isPaced) passPacingMarker();
  }

  get free(): number {
    return Math.min(MOST_IN_FLIGHT - this.inFlight, this.isPaced ? MOST_APPLYING - this.applying : Infinity);
  }

  /** Local activities hold their workflow task open. An unbroken series of them makes it time out on a busy worker. */
  get isCrowded(): boolean {
    return this.isPaced && this.joined > this.left;
  }

  /** Resolves when it is the caller's turn, and the caller then calls `leave`. */
  join(): Promise<void> {
    const place = this.joined++;
    return condition(() => place - this.left < this.free);
  }

  leave(): void {
    this.left++;
  }
}
