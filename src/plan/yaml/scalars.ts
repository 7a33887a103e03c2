import { isUtf8 } from 'node:buffer';
import { DEFAULT_SCHEMA, dump, FAILSAFE_SCHEMA, Type } from 'js-yaml';

/** A whole number is a bigint where a double would change it. */
type Scalar = string | number | bigint | boolean | null;

const spellings = (words: string, value: Scalar): [string, Scalar][] => words.split(' ').map((word) => [word, value]);

const WORDS = new Map([
  ...spellings('y Y yes Yes YES true True TRUE on On ON', true),
  ...spellings('n N no No NO false False FALSE off Off OFF', false),
  ...spellings('~ null Null NULL', null),
  ...spellings('.nan .NaN .NAN', NaN),
  ...spellings('.inf .Inf .INF +.inf +.Inf +.INF', Infinity),
  ...spellings('-.inf -.Inf -.INF', -Infinity),
]);

const INTEGER = /^([-+]?)(0x[\da-f]+|0b[01]+|0o?[0-7]+|0|[1-9]\d*)$/i;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;
const FRACTION = /^\.\d+(_\d+)*(e[-+]?\d+(_\d+)*)?$/i;
const LONGEST_NUMBER = 400;

/** Reads an unquoted scalar as kubectl does: YAML 1.1, with Go's numbers, without dates and without base 60. */
function resolvePlain(text: string): Scalar {
  const word = text.length <= 5 ? WORDS.get(text) : undefined;
  if (word !== undefined) return word;
  if (text.length > LONGEST_NUMBER || !/^[-+.\d]/.test(text)) return text;
  if (text.startsWith('.') && !FRACTION.test(text)) return text;

  // Go also takes a sign after the prefix of a binary number.
  const digits = text.replaceAll('_', '').replace(/^0b([-+])(?=[01]+$)/, '$10b');
  const [, sign, magnitude] = INTEGER.exec(digits) ?? [];
  if (magnitude) {
    const integer = BigInt(magnitude.replace(/^0(?=\d)/, '0o')) * (sign === '-' ? -1n : 1n);
    if (integer >= -(2n ** 63n) && integer < 2n ** (sign ? 63n : 64n)) {
      return Number.isSafeInteger(Number(integer)) ? Number(integer) : integer;
    }
  }
  // Adding zero turns -0 into 0.
  return FLOAT.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) + 0 : text;
}

/** A CRD's bounds are doubles on the server too. */
const DOUBLE_FIELDS = ['maximum', 'minimum', 'multipleOf'];

/** Why a number cannot travel as JSON and arrive as kubectl would send it, if so. */
export function objectionTo(value: number | bigint, field: string): string | undefined {
  if (typeof value === 'number') {
    return Number.isFinite(value) ? undefined : 'JSON has no infinite number and no NaN; quote it if it is text';
  }
  const survives = String(Number(value)) === String(value) || BigInt.asIntN(64, value) !== value;
  if (survives || DOUBLE_FIELDS.includes(field)) return undefined;
  return `a whole number beyond ±${Number.MAX_SAFE_INTEGER} would lose its last digits; quote it if it is text`;
}

/** kubectl turns a key that is a fraction or has an exponent into the shortest text of a 32-bit float. */
export function floatKey(value: number): string {
  const float = Math.fround(value);
  if (!Number.isFinite(float)) return Number.isNaN(float) ? '.nan' : `${float < 0 ? '-' : ''}.inf`;
  let precision = 1;
  while (Math.fround(Number(float.toPrecision(precision))) !== float) precision++;
  const shortest = Number(float.toPrecision(precision));
  const exponent = Number(shortest.toExponential().split('e')[1]);
  return exponent < -4 || exponent >= 6 ? shortest.toExponential().replace(/e([-+])(\d)$/, 'e$10$2') : `${shortest}`;
}

const textOf = (data: unknown): string => (typeof data === 'string' ? data : '');

function tagged(name: string, accepts: (value: Scalar) => boolean): Type {
  const construct = (data: unknown): Scalar => (data ? resolvePlain(textOf(data)) : null);
  return new Type(`tag:yaml.org,2002:${name}`, {
    kind: 'scalar',
    resolve: (data) => accepts(construct(data)),
    construct,
  });
}

export const PLAIN_TAG = 'tag:falsework.dev,2025:plain';

const YAML_TAG = /^tag:yaml\.org,2002:(str|seq|map|null|bool|int|float|binary|timestamp|merge|value|set|omap|pairs)$/;

/** Whether YAML itself defines the tag. The parser gives `?` to a value that has none. */
export function isKnownTag(tag: string): boolean {
  return tag === '?' || tag === PLAIN_TAG || YAML_TAG.test(tag);
}

export const KUBECTL_SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [new Type(PLAIN_TAG, { kind: 'scalar', construct: resolvePlain })],
  explicit: [
    tagged('null', (value) => value === null),
    tagged('bool', (value) => typeof value === 'boolean'),
    tagged('int', (value) => typeof value === 'bigint' || Number.isInteger(value)),
    tagged('float', (value) => typeof value === 'bigint' || typeof value === 'number'),
    new Type('tag:yaml.org,2002:binary', {
      kind: 'scalar',
      resolve: (data) => /^[\w+/\n]*=?\n?=?\n*$/.test(textOf(data)) && isUtf8(Buffer.from(textOf(data), 'base64')),
      construct: (data) => Buffer.from(textOf(data), 'base64').toString(),
    }),
    // Any other tag is read, so that the loader can refuse it with its place.
    new Type('', { kind: 'scalar', multi: true, construct: textOf }),
    new Type('', { kind: 'sequence', multi: true }),
    new Type('', { kind: 'mapping', multi: true }),
  ],
});

/** kubectl takes more words for numbers than YAML's own types do, and a key of `...` would end the document. */
const needsQuotes = (text: string): boolean => resolvePlain(text) !== text || text.startsWith('...');

/** The printer quotes any text that one of its schema's types would read. */
const schema = DEFAULT_SCHEMA.extend({ implicit: [new Type(PLAIN_TAG, { kind: 'scalar', resolve: needsQuotes })] });

/** YAML that reads back as the same data, in kubectl and in parsers of YAML 1.1 and 1.2. */
export function toYaml(data: unknown, { sortKeys = false } = {}): string {
  return dump(data, { schema, sortKeys, lineWidth: -1, noRefs: true, skipInvalid: true, quotingType: '"' });
}
