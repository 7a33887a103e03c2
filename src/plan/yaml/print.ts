import { DEFAULT_SCHEMA, dump, Type } from 'js-yaml';
import { PLAIN_TAG, resolvePlain } from './scalars.js';

/** kubectl takes more words for numbers than YAML's own types do, and a key of `...` would end the document. */
const needsQuotes = (text: string): boolean => resolvePlain(text) !== text || text.startsWith('...');

/** The printer quotes any text that one of its schema's types would read. */
const schema = DEFAULT_SCHEMA.extend({ implicit: [new Type(PLAIN_TAG, { kind: 'scalar', resolve: needsQuotes })] });

/** YAML that reads back as the same data, in kubectl and in parsers of YAML 1.1 and 1.2. */
export function toYaml(data: unknown, { sortKeys = false } = {}): string {
  return dump(data, { schema, sortKeys, lineWidth: -1, noRefs: true, skipInvalid: true, quotingType: '"' });
}
