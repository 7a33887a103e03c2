import { refuse, type Path } from '../protocol/problems.js';

/** The size of all input together, and what aliases may expand to. */
export const MAX_BYTES = 64 * 1024 * 1024;
export const MAX_OBJECTS = 20_000;
/** Keeps the longest history well within Temporal's 51,200 events. */
export const MAX_STEPS = 2000;
export const MAX_MODULE_DEPTH = 8;
export const MAX_DEPTH = 200;
/** How many values the aliases of one file may stand for. */
export const MAX_ALIASED_VALUES = 2_000_000;

export const TOO_LARGE = `the input is larger than the limit of ${MAX_BYTES / 1024 / 1024} MB`;
export const TOO_MANY = `the input has more objects than the limit of ${MAX_OBJECTS}`;
export const TOO_MANY_STEPS = `with its modules and hooks expanded, the Plan has more than ${MAX_STEPS} steps`;
export const TOO_DEEP = `nested deeper than the limit of ${MAX_DEPTH} levels`;
export const TOO_ALIASED = `aliases expand past the limit of ${MAX_ALIASED_VALUES} values or ${MAX_BYTES / 1024 / 1024} MB`;

export function bytesOf(data: unknown): number {
  return Buffer.byteLength(JSON.stringify(data) ?? '');
}

/** Counts what an input expands to. It is told before anything is built, so that too much never is. */
export class SizeLimit {
  private steps = 0;

  constructor(private bytes = 0) {}

  add(bytes: number, path: Path): void {
    this.bytes += bytes;
    if (this.bytes <= MAX_BYTES) return;
    refuse(`with its parameters, outputs and forEach expanded, ${TOO_LARGE}`, path);
  }

  get hasTooManySteps(): boolean {
    return this.steps > MAX_STEPS;
  }

  addSteps(steps: number): void {
    this.steps += steps;
    if (this.hasTooManySteps) refuse(TOO_MANY_STEPS, ['spec', 'steps']);
  }
}
