import { isDeepStrictEqual } from 'node:util';
import { mapValues } from '../collections.js';
import { asStored, isSecret } from '../plan/late-values.js';
import { isMapping, keyOf, labelOf, type KubeObject } from '../protocol/objects.js';
import { asksToBeKept } from '../release/marks.js';
import { foreignMarksOn } from './annotations.js';
import { Certificates } from './certificates.js';
import type { ChartOutput } from './output.js';

// Charts make up passwords, certificates and times. What differs between two renderings of one input is made up.

/** A rendered Secret that would overwrite some values of a live one. */
export interface Overwrite {
  secret: KubeObject;
  live: KubeObject;
  keys: string[];
}

/** Gives the Secret that is there, or that has been decided on, in a rendered one's place. */
export type FindSecret = (secret: KubeObject) => Promise<KubeObject | undefined>;

export async function overwritesAmong(objects: KubeObject[], find: FindSecret): Promise<Overwrite[]> {
  const found = objects.filter(isSecret).map(async (secret) => {
    const live = await find(secret);
    const keys = keysChangedIn(live, secret);
    return live && keys.length > 0 ? [{ secret, live, keys }] : [];
  });
  return (await Promise.all(found)).flat();
}

export function withLiveValues({ secret, live, keys }: Overwrite): KubeObject {
  return withData(secret, Object.fromEntries(Object.entries(dataOf(live)).filter(([key]) => keys.includes(key))));
}

export function keptValuesMessage({ live, keys }: Overwrite): string {
  return `${labelOf(live)} was there before this install, and keeps its ${keys.join(', ')}; delete it to have it made anew`;
}

/**
 * Gives Secrets the values that they have in the cluster: those that the chart made up, as `second` shows, and with
 * `sparesKept` all those of Secrets that were meant to outlive their release.
 */
export function withoutOverwrites(
  output: ChartOutput,
  second: ChartOutput,
  overwrites: Overwrite[],
  sparesKept: boolean,
): { output: ChartOutput; warnings: string[] } {
  const pairs: [string, string][] = [];
  const warnings: string[] = [];
  const certificates = new Certificates(output, second);
  const documents = output.documents.map((document, index) => {
    const overwrite = overwrites.find(({ secret }) => secret === document.value);
    if (!overwrite) return document;
    const { secret, live, keys } = overwrite;
    const [rendered, again, present] = [secret, second.documents[index]?.value, live].map(dataOf);
    const isSpared = sparesKept && isKept(live);
    // The certificates of one rendering belong together, and some are not in Secrets, so none can be kept alone.
    const losesCertificate = (key: string): boolean =>
      certificates.concern(decoded(rendered?.[key] ?? '')) && !certificates.concern(decoded(present?.[key] ?? ''));
    const keepsAny = isSpared || foreignMarksOn(secret).hook?.outlivesRelease;
    const keepable = keys.filter((key) => keepsAny || !losesCertificate(key));
    const madeUp = keepable.filter((key) => rendered?.[key] !== again?.[key]);
    pairs.push(...madeUp.map((key): [string, string] => [rendered?.[key] ?? '', present?.[key] ?? '']));
    const given = keys.filter((key) => !madeUp.includes(key));
    if (isSpared && given.length > 0) warnings.push(keptValuesMessage({ ...overwrite, keys: given }));
    return { ...document, value: withLiveValues({ ...overwrite, keys: isSpared ? keys : madeUp }) };
  });
  return { output: withReplaced({ ...output, documents }, pairs), warnings };
}

export function placeOf(secret: KubeObject, key: string): string {
  return `${keyOf(secret)} ${key}`;
}

/** A shorter text could stand somewhere else by coincidence. */
export const SHORTEST_TRACED = 8;

/** Whether `first` differs from `earlier` only where it also differs from `second`, which had the same input. */
export function differsOnlyByChance(earlier: unknown, first: unknown, second: unknown): boolean {
  if (isDeepStrictEqual(earlier, first)) return true;
  if (typeof first !== 'object' || first === null) return typeof earlier === typeof first && first !== second;
  const [before, now, again] = [earlier, first, second].map((each) => Object(each) as Record<string, unknown>);
  const keys = Object.keys(first);
  return (
    keys.length === Object.keys(before ?? {}).length &&
    keys.every((key) => differsOnlyByChance(before?.[key], now?.[key], again?.[key]))
  );
}

/** A Secret's values, in base64. */
export function dataOf(secret: KubeObject | undefined): Record<string, string> {
  const data = secret && asStored(secret).data;
  return Object.fromEntries(
    Object.entries(isMapping(data) ? data : {}).filter(
      (entry): entry is [string, string] => typeof entry[1] === 'string',
    ),
  );
}

/** The keys for which a live Secret has another value than the rendered one. */
function keysChangedIn(live: KubeObject | undefined, rendered: KubeObject): string[] {
  const present = dataOf(live);
  return Object.entries(dataOf(rendered)).flatMap(([key, value]) =>
    present[key] !== undefined && present[key] !== value ? [key] : [],
  );
}

/** Whether a Secret is meant to outlive its release. */
export function isKept(secret: KubeObject): boolean {
  return foreignMarksOn(secret).hook !== undefined || asksToBeKept(secret);
}

/** Sets values, given in base64, each in the field that the Secret has it in. */
export function withData(secret: KubeObject, values: Record<string, string>): KubeObject {
  return Object.entries(values).reduce((result, [key, value]) => {
    const isText = isMapping(result.stringData) && Object.hasOwn(result.stringData, key);
    const [field, written] = isText ? ['stringData', decoded(value)] : ['data', value];
    return { ...result, [field]: { ...(result[field] as object), [key]: written } };
  }, secret);
}

/** Puts live values where a rendering repeats the ones that it made up, as in a URL or a CA bundle. Both are in base64. */
function withReplaced<T>(data: T, pairs: [madeUp: string, live: string][]): T {
  const traced = pairs
    .filter(([madeUp]) => decoded(madeUp).length >= SHORTEST_TRACED)
    .sort(([a], [b]) => b.length - a.length);
  const inText = (text: string): string =>
    traced.reduce(
      (result, [madeUp, live]) => result.split(madeUp).join(live).split(decoded(madeUp)).join(decoded(live)),
      text,
    );
  const visit = (value: unknown): unknown => {
    if (typeof value === 'string') return inText(value);
    if (Array.isArray(value)) return value.map(visit);
    if (!isMapping(value)) return value;
    const visited = mapValues(value, (part) => visit(part));
    if (!isSecret(value as KubeObject) || !isMapping(value.data)) return visited;
    const inBase64 = (part: unknown): unknown => {
      const [before, after] = typeof part === 'string' ? [decoded(part), inText(decoded(part))] : [];
      return after === undefined || after === before ? part : Buffer.from(after).toString('base64');
    };
    return {
      ...visited,
      data: mapValues(value.data, (part) => inBase64(part)),
    };
  };
  return traced.length > 0 ? (visit(data) as T) : data;
}

export function decoded(base64: string): string {
  return Buffer.from(base64, 'base64').toString();
}
