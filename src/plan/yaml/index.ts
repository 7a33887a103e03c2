import { isUtf8 } from 'node:buffer';
import { InvalidInput, type Path, type Place, type Problem } from '../../protocol/problems.js';
import { MAX_BYTES, MAX_OBJECTS, TOO_LARGE, TOO_MANY } from '../limits.js';
import { Expander } from './expand.js';
import { leadingJson } from './json.js';
import { loadYaml, splitYaml, type Parsed } from './load.js';
import { offsetOf, outlineOf, type Outline } from './outline.js';
import { decode, Excerpt } from './text.js';

export { UNKNOWN_TAG } from './load.js';
export { toYaml } from './scalars.js';
export { decode } from './text.js';

export interface Document {
  value: unknown;
  /** Where the path leads, or its nearest ancestor that exists. */
  locate(path: Path): Place;
  /** What kubectl accepts without a word but is likely a mistake. */
  warnings: Problem[];
}

export const NOT_UTF8 = 'a character here is not valid UTF-8; save the file as UTF-8';

/** Reads YAML or JSON as kubectl does, leaving out empty documents. Throws {@link InvalidInput}. */
export function parseDocuments(source: string | Uint8Array, file?: string): Document[] {
  const origin = file === undefined ? {} : { file };
  if (source.length > MAX_BYTES) throw new InvalidInput([{ ...origin, message: TOO_LARGE }]);

  const whole = new Excerpt(decode(source), { ...origin, line: 1, column: 1 });
  const damage = typeof source !== 'string' && !isUtf8(source) ? whole.text.indexOf('\uFFFD') : -1;
  if (damage >= 0) throw whole.refusal(damage, NOT_UTF8);
  const documents: Document[] = [];
  for (const { excerpt, value, warnings } of parse(whole)) {
    if (value === null) continue;
    if (documents.length === MAX_OBJECTS) throw excerpt.refusal(0, TOO_MANY);

    let outline: Outline | undefined;
    const locate = (path: Path): Place => excerpt.placeAt(offsetOf((outline ??= outlineOf(excerpt.text)), path));
    documents.push({ value, locate, warnings });
  }
  return documents;
}

/** Objects in JSON may follow one another with no separator. From the first thing that is not one, it is YAML. */
function* parse(whole: Excerpt): Generator<Parsed> {
  let rest = whole;
  for (;;) {
    const next = rest.from(Math.max(0, rest.text.search(/\S/)));
    const json = leadingJson(next);
    if (!json) break;
    yield json;
    rest = next.from(json.excerpt.text.length);
  }
  const expander = new Expander();
  for (const excerpt of splitYaml(rest)) yield loadYaml(excerpt, expander);
}
