import { MAX_DEPTH, TOO_DEEP } from '../limits.js';
import type { Parsed } from './load.js';
import { objectionTo } from './scalars.js';
import type { Excerpt } from './text.js';

/** The JSON object with which the text starts, or nothing if it starts otherwise. */
export function leadingJson(rest: Excerpt): Parsed | undefined {
  if (!rest.text.startsWith('{')) return undefined;
  const { end, numbers } = scan(rest);
  const excerpt = rest.upTo(end);
  let value: unknown;
  try {
    value = JSON.parse(excerpt.text);
  } catch {
    return undefined;
  }
  for (const { digits, field, offset } of numbers) {
    const objection = objectionTo(/^-?\d{1,20}$/.test(digits) ? BigInt(digits) : Number(digits), field);
    if (objection) throw rest.refusal(offset, objection);
  }
  return { excerpt, value, warnings: [] };
}

interface Scan {
  end: number;
  /** Those that JSON.parse might change without a word. */
  numbers: { digits: string; field: string; offset: number }[];
}

/** Finds where the brackets balance. JSON.parse then judges the syntax. */
function scan(excerpt: Excerpt): Scan {
  const { text } = excerpt;
  const numbers: Scan['numbers'] = [];
  const token = /["{}[\]]|-?\d[\d.eE+-]*/g;
  let depth = 0;
  let field = '';
  for (let found; (found = token.exec(text));) {
    const { 0: lexeme, index: offset } = found;
    if (lexeme === '"') {
      token.lastIndex = endOfString(text, offset);
      field = text.slice(offset + 1, token.lastIndex - 1);
    } else if (lexeme === '{' || lexeme === '[') {
      if (++depth > MAX_DEPTH) throw excerpt.refusal(offset, TOO_DEEP);
    } else if (lexeme === '}' || lexeme === ']') {
      if (--depth === 0) return { end: token.lastIndex, numbers };
    } else if (!(Math.abs(Number(lexeme)) <= Number.MAX_SAFE_INTEGER)) {
      numbers.push({ digits: lexeme, field, offset });
    }
  }
  return { end: text.length, numbers };
}

function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text[quote - backslashes - 1] === '\\') backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return text.length;
}
