export type Mask = (text: string) => string;

export const MASKED = '***';
/** Shorter values are in nearly every text, and masking them would say where. */
const SHORTEST = 4;
const SHORTEST_LINE = 12;

/**
 * Hides secret values, in the encodings in which programs print them. A word of one of the public `names` is hidden
 * only where it stands alone: masking it inside names would make them useless, and give it away.
 */
export function maskOf(secrets: string[], names: string[] = []): Mask {
  let patterns: (string | RegExp)[] | undefined;
  const patternOf = (form: string): string | RegExp =>
    /^\w+$/.test(form) && names.some((name) => name.split('-').includes(form))
      ? new RegExp(`(?<![\\w-])${form}(?![\\w/-])`, 'g')
      : form;
  return (text) => {
    patterns ??= [...new Set(secrets.flatMap(formsOf))].sort((a, b) => b.length - a.length).map(patternOf);
    return patterns.reduce<string>((masked, pattern) => masked.replaceAll(pattern, MASKED), text);
  };
}

function formsOf(secret: string): string[] {
  const value = secret.trim();
  if (value.length < SHORTEST) return [];
  const lines = value.split('\n').map((line) => line.trim());
  const bytes = Buffer.from(value);
  return [
    value,
    ...lines.filter((line) => line.length >= SHORTEST_LINE),
    JSON.stringify(value).slice(1, -1),
    encodeURIComponent(bytes.toString()),
    bytes.toString('hex'),
    Buffer.from(secret).toString('base64'),
    ...base64Forms(bytes),
  ];
}

/** Inside a longer text, such as `user:password`, a value has three spellings, by where it starts. */
function base64Forms(bytes: Buffer): string[] {
  const wholeGroups = (skip: number): Buffer => bytes.subarray(skip, bytes.length - ((bytes.length - skip) % 3));
  return [0, 1, 2].map((skip) => wholeGroups(skip).toString('base64')).filter((form) => form.length >= 2 * SHORTEST);
}
