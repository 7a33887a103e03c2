import type { InvalidInput } from '../../protocol/problems.js';
import { TOO_DEEP } from '../limits.js';
import type { Excerpt } from './text.js';

/** What pasted or converted text brings with it. The parser stumbles on these, but often further on. */
const LIKELY_CAUSES: [RegExp, string][] = [
  [/\0/, 'not text, or UTF-16 without a byte-order mark; save it as UTF-8'],
  [/^```/m, 'a Markdown code fence is not YAML; remove it'],
  [/^ *(-|(- )?[\w./-]+:)?\u00a0/m, 'this line has a no-break space; use an ordinary one'],
  [/^ *\/\/ /m, 'neither YAML nor JSON takes "//" for a comment'],
];

/** How far back to look. Further off, such a sign is more likely part of a script or some other text. */
const NEARBY = 80;

/** Puts a parser's complaint into words that help, and that do not quote the file. */
export function syntaxRefusal(excerpt: Excerpt, offset: number, reason: string): InvalidInput {
  const start = excerpt.text.lastIndexOf('\n', offset - NEARBY) + 1;
  for (const [sign, cause] of LIKELY_CAUSES) {
    const at = excerpt.text.slice(start, offset + 3).search(sign);
    if (at >= 0) return excerpt.refusal(start + at, cause);
  }
  return excerpt.refusal(offset, explain(reason));
}

/** Some of the parser's reasons quote the file, and an unquoted password may well start with `*` or `!`. */
function explain(reason: string): string {
  if (reason.startsWith('nesting exceeded')) return TOO_DEEP;
  if (reason.startsWith('unidentified alias')) return 'no anchor has this name; quote text that starts with "*"';
  if (/\btag\b/.test(reason)) return 'this tag is malformed or does not fit its value; quote text that starts with "!"';
  return `not valid YAML: ${reason}`;
}
