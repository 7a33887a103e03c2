import { mapValues } from '../collections.js';
import { decoded } from './generated-values.js';
import { MARKINGS, SALTED } from './pattern.js';
import { IN_TEMPLATES_FOLDER } from './template.js';
import type { Templates } from './templates.js';

// Helm's randomness cannot be seeded. So its functions are swapped, in the templates' text, for others that take the
// same arguments.

const ACTION = /\{\{[^]*?\}\}/g;
const STRING_OR_NAME = /"(?:\\.|[^"\\])*"|`[^`]*`|[\w.$]+/g;
const RANDOM = /^(rand(AlphaNum|Alpha|Numeric|Ascii|Bytes)|uuidv4)$/;
const STEADY = new Map([
  ['now', '(toDate "2006" "2000")'],
  ['htpasswd', `printf "%v:${SALTED.start}%v${SALTED.end}"`],
  ['bcrypt', `printf "${SALTED.start}%v${SALTED.end}"`],
  ['encryptAES', `printf "${SALTED.start}%v%v${SALTED.end}"`],
]);

/** Two ways to render, in which each random call gives a mark, each salted hash shows what it is of, and time stands still. */
export function marked(templates: Templates): Templates[] {
  return MARKINGS.map((markOf) => withResults(templates, markOf, STEADY));
}

/** The calls that have these marks in the first of those give these results. */
export function pinned(templates: Templates, results: Map<string, string>): Templates {
  return withResults(templates, (call) => results.get(MARKINGS[0](call)));
}

function withResults(
  templates: Templates,
  resultFor: (call: number) => string | undefined,
  others?: Map<string, string>,
): Templates {
  let calls = 0;
  const swapped = (word: string): string => {
    const result = RANDOM.test(word) ? resultFor(calls++) : undefined;
    if (result === undefined) return others?.get(word) ?? word;
    // It gives its first argument, and drops the length that follows. A brace could be taken for an action's end.
    const call = `coalesce ${JSON.stringify(result).replaceAll('}', '\\x7d')}`;
    return word === 'uuidv4' ? `(${call})` : call;
  };
  const inFile = (content: string, path: string): string => {
    const text = IN_TEMPLATES_FOLDER.test(path) ? decoded(content) : '';
    const changed = text.replace(ACTION, (action) => action.replace(STRING_OR_NAME, swapped));
    return changed === text ? content : Buffer.from(changed).toString('base64');
  };
  return templates.with(templates.inputs.map((input) => ({ ...input, files: mapValues(input.files, inFile) })));
}
