import { safeName, shortDigest } from '../../plan/names.js';
import { groupKindOf, isMapping, type KubeObject } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import type { Sourced } from '../sourced.js';

export interface Hook extends Sourced<KubeObject> {
  events: string[];
  weight: number;
  /** Helm waits for Jobs and Pods to end, and for nothing else. */
  runs: boolean;
  /** Whether Helm would delete it after a success. */
  goes: boolean;
}

const HONOURED = ['pre-install', 'post-install', 'pre-upgrade', 'post-upgrade'];
const TESTS = ['test', 'test-success', 'test-failure'];

export function isObject(object: Sourced): object is Sourced<KubeObject> {
  const { apiVersion, kind, metadata } = isMapping(object.value) ? object.value : {};
  return typeof apiVersion === 'string' && typeof kind === 'string' && isMapping(metadata);
}

/** Marks an object to stay when it leaves the release. */
export function kept(object: KubeObject): KubeObject {
  const annotations = { ...object.metadata.annotations, 'falsework.dev/keep': 'true' };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

function listIn({ metadata }: KubeObject, annotation: string): string[] {
  const words = String(metadata.annotations?.[annotation] ?? '').split(',');
  return words.map((word) => word.trim().toLowerCase()).filter(Boolean);
}

/** Parts a chart's hooks, in the order in which Helm runs them, from its other objects. */
export function separateHooks(objects: Sourced[], warnings: Problem[]): { hooks: Hook[]; others: Sourced[] } {
  const hooks: Hook[] = [];
  const others: Sourced[] = [];
  for (const object of objects) {
    const events = isObject(object) ? listIn(object.value, 'helm.sh/hook') : [];
    if (!isObject(object) || events.length === 0) {
      const stays = isObject(object) && listIn(object.value, 'helm.sh/resource-policy').includes('keep');
      others.push(stays ? { ...object, value: kept(object.value) } : object);
      continue;
    }
    const ignored = events.filter((event) => !HONOURED.includes(event) && !TESTS.includes(event));
    if (ignored.length > 0) {
      const message = `the ${ignored.join(' and ')} hook will not run; only install and upgrade hooks do`;
      warnings.push(object.locate({ message }));
    }
    if (events.some((event) => HONOURED.includes(event))) hooks.push(hookOf(object, events, hooks));
  }
  const byName = (a: Hook, b: Hook): number => {
    const [first, second] = [a.value.metadata.name, b.value.metadata.name];
    return Number(first > second) - Number(first < second);
  };
  hooks.sort((a, b) => a.weight - b.weight || byName(a, b) || Number(a.runs) - Number(b.runs));
  return { hooks, others };
}

function hookOf({ value, locate }: Sourced<KubeObject>, events: string[], earlier: Hook[]): Hook {
  const kind = groupKindOf(value);
  const [weight = ''] = listIn(value, 'helm.sh/hook-weight');
  const deletable = kind !== 'CustomResourceDefinition.apiextensions.k8s.io';
  return {
    value: withFixedName(value, earlier),
    locate,
    events,
    weight: /^[-+]?\d+$/.test(weight) ? Number(weight) : 0,
    runs: kind === 'Job.batch' || kind === 'Pod',
    goes: deletable && listIn(value, 'helm.sh/hook-delete-policy').includes('hook-succeeded'),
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
