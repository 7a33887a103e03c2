import { InvalidInput, type Path } from '../protocol/problems.js';
import { MAX_BYTES, TOO_LARGE } from './yaml/limits.js';

export function bytesOf(data: unknown): number {
  return Buffer.byteLength(JSON.stringify(data) ?? '');
}

/** Counts what an input expands to. It is told before anything is built, so that too much never is. */
export class SizeLimit {
  constructor(private bytes = 0) {}

  add(bytes: number, path: Path): void {
    this.bytes += bytes;
    if (this.bytes <= MAX_BYTES) return;
    throw new InvalidInput([{ path, message: `with its parameters and forEach expanded, ${TOO_LARGE}` }]);
  }
}
