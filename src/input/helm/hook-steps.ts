import { safeName } from '../../plan/names.js';
import { keyOf, type KubeObject } from '../../protocol/objects.js';
import type { Sourced } from '../sourced.js';
import type { Fields } from '../steps.js';
import { isObject, kept, type Hook } from './hooks.js';

/** Objects that are applied together before or after a chart's own. */
export interface Stage {
  /** What follows the chart step's name. */
  suffix: string;
  fields: Fields;
  objects: Sourced[];
}

export interface Staging {
  before: Stage[];
  own: Sourced[];
  after: Stage[];
}

interface Placed extends Sourced {
  weight: number;
  runs: boolean;
  fields: Fields;
}

/** Arranges the hooks of an install or an upgrade around the chart's other objects. */
export function stage(hooks: Hook[], others: Sourced[], action: 'install' | 'upgrade', namespace: string): Staging {
  const key = (object: KubeObject): string =>
    keyOf({ ...object, metadata: { ...object.metadata, namespace: object.metadata.namespace || namespace } });
  const regular = new Map(others.filter(isObject).map((object) => [key(object.value), object]));
  const taken = new Set<string>();
  const moved = new Set<Sourced>();

  const place = (hook: Hook, phase: string): Placed[] => {
    const id = key(hook.value);
    const twin = regular.get(id);
    const repeats = taken.has(id);
    taken.add(id);
    // An object is in a Plan once. A Job runs again under another name; anything else is still there.
    if (hook.runs && (repeats || twin)) return [asHook(renamed(hook, phase))];
    if (repeats || (twin && phase === 'post')) return [];
    if (!twin) return [asHook(hook)];
    // Charts repeat an account or a Secret as a hook to have it early, so the lasting one comes early instead.
    moved.add(twin);
    return [{ ...twin, weight: hook.weight, runs: false, fields: {} }];
  };
  const stagesOf = (phase: string): Stage[] => {
    const event = `${phase}-${action}`;
    const due = hooks.filter(({ events }) => events.includes(event));
    return group(
      due.flatMap((hook) => place(hook, phase)),
      event,
    );
  };
  const [before, after] = [stagesOf('pre'), stagesOf('post')];
  return { before, own: others.filter((object) => !moved.has(object)), after };
}

function renamed(hook: Hook, phase: string): Hook {
  const { metadata } = hook.value;
  return { ...hook, value: { ...hook.value, metadata: { ...metadata, name: safeName(`${metadata.name}-${phase}`) } } };
}

function asHook(hook: Hook): Placed {
  const { value, events, runs, goes } = hook;
  const wait = runs ? {} : { wait: false };
  // Only a Job can be run again in place, so a Pod has to go each time.
  if (goes || value.kind === 'Pod') return { ...hook, fields: { run: 'always', temporary: true, ...wait } };

  const [onInstall, onUpgrade] = ['-install', '-upgrade'].map((end) => events.some((event) => event.endsWith(end)));
  // What every deploy applies is ordinary configuration: a change to it is a change to the release.
  const run = runs || !onInstall || !onUpgrade ? { run: 'always' } : {};
  // Helm never deletes these, and workloads may mount them long after they have left the Plan.
  return { ...hook, value: runs && onUpgrade ? value : kept(value), fields: { ...run, ...wait } };
}

/** Helm runs hooks one by one. Neighbours that it would not wait for may as well be applied together. */
function group(hooks: Placed[], event: string): Stage[] {
  const stages: Stage[] = [];
  hooks.forEach((hook, index) => {
    const previous = hooks[index - 1];
    const alike = previous?.weight === hook.weight && JSON.stringify(previous.fields) === JSON.stringify(hook.fields);
    if (!alike || hook.runs) stages.push({ suffix: `${event}.${stages.length + 1}`, fields: hook.fields, objects: [] });
    stages.at(-1)?.objects.push(hook);
  });
  return stages;
}
