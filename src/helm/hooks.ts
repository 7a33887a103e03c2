import { ARGO_HOOK, HELM_HOOK, isDeletedWhen, listIn } from '../plan/phases.js';
import { safeName, shortDigest } from '../plan/names.js';
import { HOOK_EVENTS } from '../plan/schema.js';
import { groupKindOf, isMapping, type KubeObject } from '../protocol/objects.js';
import type { Problem } from '../protocol/problems.js';
import type { Sourced } from '../plan/sourced.js';

export interface Hook extends Sourced<KubeObject> {
  /** By Helm's names, and `sync` for Argo CD's hooks that run beside their wave. */
  events: string[];
  weight: number;
  /** Helm waits for Jobs and Pods to end, and for nothing else. */
  runs: boolean;
  /** Whether Helm would delete it after a success. */
  goes: boolean;
}

/** A chart means what it means to Helm. Manifests may have been written for Argo CD too. */
export type Origin = 'chart' | 'manifests';

export const SYNC_WAVE = 'argocd.argoproj.io/sync-wave';

const HELM_EVENTS = new Map<string, string[]>([
  ...HOOK_EVENTS.filter((event) => event !== 'sync').map((event): [string, string[]] => [event, [event]]),
  ['test-success', ['test']],
  ['test-failure', []],
]);
const ARGO_EVENTS = new Map([
  ['presync', ['pre-install', 'pre-upgrade']],
  ['sync', ['sync']],
  ['postsync', ['post-install', 'post-upgrade']],
  ['predelete', ['pre-delete']],
  ['postdelete', ['post-delete']],
  ['skip', []],
]);

export function isObject(object: Sourced): object is Sourced<KubeObject> {
  const { apiVersion, kind, metadata } = isMapping(object.value) ? object.value : {};
  return typeof apiVersion === 'string' && typeof kind === 'string' && isMapping(metadata);
}

/** Marks an object to stay when it leaves the release. */
export function kept(object: KubeObject): KubeObject {
  const annotations = { ...object.metadata.annotations, 'falsework.dev/keep': 'true' };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

/** The first of these annotations that is a whole number, or else 0. */
export function numberIn(object: KubeObject, ...annotations: string[]): number {
  return Number(annotations.flatMap((each) => listIn(object, each)).find((text) => /^[-+]?\d+$/.test(text)) ?? 0);
}

/** Parts hooks, in the order in which they run, from the other objects. */
export function separateHooks(
  objects: Sourced[],
  warnings: Problem[],
  origin: Origin = 'chart',
): { hooks: Hook[]; others: Sourced[] } {
  const hooks: Hook[] = [];
  const others: Sourced[] = [];
  for (const object of objects) {
    const annotation = isObject(object) && hookAnnotationOf(object.value, origin);
    if (!annotation) {
      const stays =
        origin === 'chart' && isObject(object) && listIn(object.value, 'helm.sh/resource-policy').includes('keep');
      others.push(stays ? { ...object, value: kept(object.value) } : object);
      continue;
    }
    const [words, known] = [listIn(object.value, annotation), annotation === ARGO_HOOK ? ARGO_EVENTS : HELM_EVENTS];
    for (const word of words.filter((each) => !known.has(each)))
      warnings.push(object.locate({ message: `Falsework runs no "${word}" hooks` }));
    const events = words.flatMap((word) => known.get(word) ?? []);
    const weights = [...(annotation === ARGO_HOOK ? [SYNC_WAVE] : []), `${HELM_HOOK}-weight`];
    if (events.length > 0) hooks.push(hookOf(object, events, numberIn(object.value, ...weights), hooks));
  }
  return { hooks: hooks.sort(origin === 'chart' || hooks.every(isHelms) ? asHelmDoes : asArgoDoes), others };
}

/** Where an object has both, Argo CD reads its own annotation, and Helm its own. */
function hookAnnotationOf(object: KubeObject, origin: Origin): string | undefined {
  const [helm, argo] = [listIn(object, HELM_HOOK), listIn(object, ARGO_HOOK)];
  if (origin === 'manifests' && argo.length > 0) return ARGO_HOOK;
  if (helm.length > 0) return HELM_HOOK;
  // Helm would create such an object at install, which its author cannot have meant.
  return argo.length > 0 && argo.every((word) => word.endsWith('delete')) ? ARGO_HOOK : undefined;
}

function isHelms({ value }: Hook): boolean {
  return listIn(value, ARGO_HOOK).length === 0;
}

function asHelmDoes(a: Hook, b: Hook): number {
  return a.weight - b.weight || byName(a, b) || Number(a.runs) - Number(b.runs);
}

function asArgoDoes(a: Hook, b: Hook): number {
  return a.weight - b.weight || Number(a.runs) - Number(b.runs) || byName(a, b);
}

function byName(a: Hook, b: Hook): number {
  const [first, second] = [a.value.metadata.name, b.value.metadata.name];
  return Number(first > second) - Number(first < second);
}

function hookOf({ value, locate }: Sourced<KubeObject>, events: string[], weight: number, earlier: Hook[]): Hook {
  const kind = groupKindOf(value);
  return {
    value: withFixedName(value, earlier),
    locate,
    events,
    weight,
    runs: kind === 'Job.batch' || kind === 'Pod',
    goes: kind !== 'CustomResourceDefinition.apiextensions.k8s.io' && isDeletedWhen(value, 'succeeded'),
  };
}

/** A retry must find the object that the first attempt made, so `generateName` gives way to a name that repeats. */
function withFixedName(object: KubeObject, earlier: Hook[]): KubeObject {
  const { generateName, ...metadata } = object.metadata as KubeObject['metadata'] & { generateName?: unknown };
  if (metadata.name || typeof generateName !== 'string') return object;
  for (let attempt = 0; ; attempt++) {
    const name = safeName(`${generateName}${shortDigest(`${generateName}${attempt}`, 5)}`);
    if (earlier.every(({ value }) => value.metadata.name !== name))
      return { ...object, metadata: { ...metadata, name } };
  }
}
