import { loadAll, YAMLException, type LoadOptions, type State } from 'js-yaml';
import { isMapping } from '../../protocol/objects.js';
import type { InvalidInput, Problem } from '../../protocol/problems.js';
import { MAX_DEPTH, TOO_DEEP } from '../limits.js';
import { markKey, markMerge, type Expander } from './expand.js';
import { floatKey, isKnownTag, KUBECTL_SCHEMA, objectionTo, PLAIN_TAG } from './scalars.js';
import type { Excerpt } from './text.js';

export interface Parsed {
  excerpt: Excerpt;
  value: unknown;
  warnings: Problem[];
}

export const OPTIONS = { schema: KUBECTL_SCHEMA, maxDepth: MAX_DEPTH + 1 };

/** What the parser makes of the inner braces of `{{ name }}`, without complaint. */
const MAPPING_AS_KEY = '[object Object]';

const UNICODE_SEPARATOR = 'this Unicode line separator is kept as text, though kubectl may drop the blanks around it';

export const UNKNOWN_TAG = 'this is an unknown YAML tag, which kubectl would drop; quote text that starts with "!"';

/** Cuts a file at its `---` lines before any parsing, as kubectl does. */
export function* splitYaml(whole: Excerpt): Generator<Excerpt> {
  let rest = whole;
  for (let found; (found = /(?<![^\n])---([^\n]*)\n?/.exec(rest.text));) {
    if (!/^\s*(#|$)/.test(found[1] ?? ''))
      throw rest.refusal(found.index, 'only a comment may follow "---" on its line');
    yield rest.upTo(found.index);
    rest = rest.from(found.index + found[0].length);
  }
  yield rest;
}

export function loadYaml(excerpt: Excerpt, expander: Expander): Parsed {
  const warnings: Problem[] = [];
  const separator = excerpt.text.search(/[\u2028\u2029]/);
  if (separator >= 0) warnings.push({ ...excerpt.placeAt(separator), message: UNICODE_SEPARATOR });
  const [value = null, ...others] = load(excerpt, warnings);
  if (others.some((other) => other !== null)) {
    const bareReturn = excerpt.text.indexOf('\r---');
    if (bareReturn >= 0) throw excerpt.refusal(bareReturn, 'lines end in a bare CR; save the file with LF or CRLF');
    const end = Math.max(0, excerpt.text.search(/^\.\.\./m));
    throw excerpt.refusal(end, 'a document must start with "---"; kubectl would ignore what follows');
  }
  const { text } = excerpt;
  const mayShare = text.includes('<<') || (text.includes('&') && text.includes('*'));
  const expanded = mayShare ? expander.expand(value, (offset, message) => excerpt.refusal(offset, message)) : value;
  return { excerpt, value: expanded, warnings };
}

function load(excerpt: Excerpt, warnings: Problem[], allowRepeats = false): unknown[] {
  try {
    // In YAML 1.1, the control character NEL is a line break.
    const text = excerpt.text.replaceAll('\x85', '\n');
    return loadAll(text, null, { ...OPTIONS, json: allowRepeats, listener: likeKubectl(excerpt) });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const offset = Math.min(error.mark.position, excerpt.text.trimEnd().length);
    if (error.reason !== 'duplicated mapping key') throw syntaxRefusal(excerpt, offset, error.reason);
    if ([/^kind *:/gm, /^metadata *:/gm].every((key) => Number(excerpt.text.match(key)?.length) > 1))
      throw excerpt.refusal(offset, 'a second object begins here, and would replace the first; put "---" between them');
    warnings.push({ ...excerpt.placeAt(offset), message: 'this key is repeated; as in kubectl, the last one wins' });
    return load(excerpt, warnings, true);
  }
}

/** Whether the node that the parser has just read is a key. */
export function isKey({ input, position }: State): boolean {
  let at = position;
  while (input[at] === ' ' || input[at] === '\t') at++;
  return input[at] === ':' && input.charCodeAt(at + 1) <= 0x20;
}

/** Turns each key into the text that kubectl makes of it, and refuses what JSON cannot hold. */
function likeKubectl(excerpt: Excerpt): LoadOptions['listener'] {
  const mayMerge = excerpt.text.includes('<<');
  const mayNestBraces = !excerpt.text.includes(MAPPING_AS_KEY);
  let field = '';
  let opened = 0;
  const starts: number[] = [];
  const refusal = (message: string): Error =>
    excerpt.refusal(opened + Math.max(0, excerpt.text.slice(opened).search(/\S/)), message);

  return (event, state) => {
    if (event === 'open') return void starts.push((opened = state.position));
    const start = starts.pop();
    const value: unknown = state.result;
    if ('tag' in state && typeof state.tag === 'string' && !isKnownTag(state.tag))
      throw excerpt.refusal(excerpt.text.indexOf('!', start), UNKNOWN_TAG);
    if (isKey(state)) {
      if (typeof value === 'object') throw refusal('a key must be text, a number or a boolean; quote it');
      const isFloat = typeof value === 'number' && /^[^x]*[.e]/i.test(state.input.slice(opened, state.position));
      field = isFloat ? floatKey(value) : String(state.result);
      const merges = field === '<<' && 'tag' in state && state.tag === PLAIN_TAG;
      state.result = merges ? markMerge(opened) : mayMerge ? markKey(field, opened) : field;
    } else if (typeof value === 'number' || typeof value === 'bigint') {
      const objection = objectionTo(value, field);
      if (objection) throw refusal(objection);
      state.result = Number(value);
    } else if (mayNestBraces && isMapping(value) && Object.hasOwn(value, MAPPING_AS_KEY)) {
      const braces = Math.max(0, excerpt.text.lastIndexOf('{{', state.position));
      throw excerpt.refusal(braces, '"{{" is not YAML; render the template first, or quote it if it is text');
    }
  };
}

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
function syntaxRefusal(excerpt: Excerpt, offset: number, reason: string): InvalidInput {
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
