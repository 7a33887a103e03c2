import type { Kube } from '../../kube/kube.js';
import { isSecret } from '../../plan/late-values.js';
import { labelOf, type KubeObject } from '../../protocol/objects.js';
import { dataOf, holdsCertificate, isKept, keysChangedIn, withData, withReplaced } from './chance.js';
import { inNamespace, liveOf } from './history.js';
import { objectsIn, type Output } from './output.js';

/** A rendered Secret that would overwrite some values of a live one. */
export interface Overwrite {
  secret: KubeObject;
  live: KubeObject;
  keys: string[];
}

export async function overwritesAmong(kube: Kube, objects: KubeObject[], namespace: string): Promise<Overwrite[]> {
  const found = objects.filter(isSecret).map(async (secret) => {
    const live = await liveOf(kube, inNamespace(secret, namespace));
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
  output: Output,
  second: Output,
  overwrites: Overwrite[],
  sparesKept: boolean,
): { output: Output; warnings: string[] } {
  const pairs: [string, string][] = [];
  const warnings: string[] = [];
  const documents = output.documents.map((document, index) => {
    const overwrite = overwrites.find(({ secret }) => secret === document.value);
    if (!overwrite) return document;
    const { secret, live, keys } = overwrite;
    const [rendered, again, present] = [secret, objectsIn(second.documents.slice(index, index + 1))[0], live].map(
      dataOf,
    );
    const isSpared = sparesKept && isKept(live);
    const madeUp = isSpared || !holdsCertificate(secret) ? keys.filter((key) => rendered?.[key] !== again?.[key]) : [];
    pairs.push(...madeUp.map((key): [string, string] => [rendered?.[key] ?? '', present?.[key] ?? '']));
    const given = keys.filter((key) => !madeUp.includes(key));
    if (isSpared && given.length > 0) warnings.push(keptValuesMessage({ ...overwrite, keys: given }));
    return { ...document, value: withLiveValues({ ...overwrite, keys: isSpared ? keys : madeUp }) };
  });
  return { output: withReplaced({ ...output, documents }, pairs), warnings };
}
