import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { InvalidInput, type Place } from '../../protocol/problems.js';

/** A stretch of a file that knows where it stands. */
export class Excerpt {
  constructor(
    readonly text: string,
    private readonly start: { file?: string; line: number; column: number },
  ) {}

  placeAt(offset: number): Place & { line: number; column: number } {
    let { line } = this.start;
    let lineStart = 1 - this.start.column;
    const before = this.text.slice(0, offset);
    for (let end = before.indexOf('\n'); end >= 0; end = before.indexOf('\n', end + 1)) {
      line++;
      lineStart = end + 1;
    }
    return { ...this.start, line, column: offset - lineStart + 1 };
  }

  from(offset: number): Excerpt {
    return new Excerpt(this.text.slice(offset), this.placeAt(offset));
  }

  upTo(offset: number): Excerpt {
    return new Excerpt(this.text.slice(0, offset), this.start);
  }

  refusal(offset: number, message: string): InvalidInput {
    return new InvalidInput([{ ...this.placeAt(offset), message }]);
  }
}

/** UTF-8, unless a byte-order mark says UTF-16. Bytes that are not valid become U+FFFD. */
export function decode(source: string | Uint8Array): string {
  return legacyHookDecode(typeof source === 'string' ? Buffer.from(source) : source);
}
