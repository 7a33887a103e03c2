import { groupBy } from '../../collections.js';
import { isMapping, labelOf, type KubeObject } from '../../protocol/objects.js';
import { imagesOf } from './pod-spec.js';

export type Mask = (text: string) => string;

export interface Masks {
  /** Hides every secret value. For messages, logs and diffs. */
  text: Mask;
  /** Hides only secret parameters. For names, which often have a word in common with a Secret. */
  parameters: Mask;
  /** Hides all but short values. A port is often in a Secret too, and is no secret for that. */
  outputs: Mask;
}

export const MASKED = '***';
/** Shorter values are in nearly every text, and masking them would say where. */
const SHORTEST = 4;
const SHORTEST_IN_OUTPUTS = 6;
const SHORTEST_LINE = 12;
const LONGEST_PHRASE = 128;

/** The masks for a Plan's objects. Their names and images are public, unless a secret parameter is in them. */
export function masksOf(
  { secrets, secretParameters }: { secrets: string[]; secretParameters: string[] },
  objects: KubeObject[],
): Masks {
  const names = objects.map(({ metadata }) => metadata.name);
  const parameters = maskOf(secretParameters, names);
  let phrases: Set<string> | undefined;
  const isPublic = (phrase: string): boolean =>
    (phrases ??= new Set(objects.flatMap(phrasesOf))).has(phrase) &&
    !secretParameters.some((secret) => phrase.includes(secret));
  const telling = secrets.filter(({ length }) => length >= SHORTEST_IN_OUTPUTS);
  return {
    text: maskOf(secrets, names, isPublic),
    parameters,
    outputs: maskOf([...secretParameters, ...telling], names, isPublic),
  };
}

/** An image counts with any tag, since a diff also shows the one before. */
function phrasesOf(object: KubeObject): string[] {
  const { kind, metadata } = object;
  const images = imagesOf(object).flatMap((image) => [image, `${image.replace(/(:[^/]*)?(@.*)?$/, '')}:`]);
  return [metadata.name, `${kind} ${metadata.name}`, labelOf(object), ...images];
}

/**
 * Hides secret values, in the encodings in which programs print them. A word of one of the public `names` is hidden
 * only where it stands alone: masking it inside names would make them useless, and give it away. For the same reason,
 * nothing is hidden in a phrase that `isPublic`, such as `StatefulSet database` or the image `postgres:`.
 */
export function maskOf(secrets: string[], names: string[] = [], isPublic?: (phrase: string) => boolean): Mask {
  let find: ((text: string, at: number) => string | undefined) | undefined;
  return (text) => {
    if (secrets.length === 0) return text;
    find ??= finderOf(secrets, names);
    let [masked, copied] = ['', 0];
    for (let at = 0; at < text.length; at++) {
      const end = at + (find(text, at)?.length ?? 0);
      if (end === at || end <= copied) continue;
      if (isPublic && phrasesAround(text, at, end).some(isPublic)) continue;
      // Secrets that overlap are hidden as one.
      if (at >= copied) masked += text.slice(copied, at) + MASKED;
      copied = end;
    }
    return masked + text.slice(copied);
  };
}

/** Masks JSON data: its strings, its numbers and its keys. */
export function maskData(data: unknown, mask: Mask): unknown {
  if (typeof data === 'string') return mask(data);
  if (typeof data === 'number') return mask(String(data)) === String(data) ? data : MASKED;
  if (Array.isArray(data)) return data.map((item) => maskData(item, mask));
  if (!isMapping(data)) return data;
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [mask(key), maskData(value, mask)]));
}

/** The whole text, and the word that a match is in, read as an object's name after its kind and as an image. */
function phrasesAround(text: string, start: number, end: number): string[] {
  const before = text.slice(Math.max(0, start - LONGEST_PHRASE), start);
  const [, kind = '', head = ''] = /(?:(\w+) )?([\w./-]*)$/.exec(before) ?? [];
  const [, tail = '', colon] = /^([\w./-]*)(:)?/.exec(text.slice(end, end + LONGEST_PHRASE)) ?? [];
  const word = head + text.slice(start, end) + tail;
  return [text, `${kind} ${word}`, ...(colon ? [`${word}:`] : [])];
}

/** Finds the longest secret at a position. The time that takes grows with the number of lengths, not of secrets. */
function finderOf(secrets: string[], names: string[]): (text: string, at: number) => string | undefined {
  const forms = new Set([...new Set(secrets)].flatMap(formsOf));
  const words = new Set(names.flatMap((name) => name.split('-')));
  const byPrefix = groupBy(forms, (form) => form.slice(0, SHORTEST));
  const lengthsOf = (group: string[]): number[] =>
    [...new Set(group.map(({ length }) => length))].sort((a, b) => b - a);
  const lengths = new Map([...byPrefix].map(([prefix, group]) => [prefix, lengthsOf(group)]));
  return (text, at) => {
    const standsAlone = (form: string): boolean =>
      !/[\w/-]/.test(text.charAt(at - 1)) && !/[\w/-]/.test(text.charAt(at + form.length));
    return lengths
      .get(text.slice(at, at + SHORTEST))
      ?.map((length) => text.slice(at, at + length))
      .find((form) => forms.has(form) && (!words.has(form) || standsAlone(form)));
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
