import { condition } from '@temporalio/workflow';
import { isCurrentRelease, isPaced } from './versions.js';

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
    this.isPaced = steps > MOST_APPLYING && isCurrentRelease() && isPaced();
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
