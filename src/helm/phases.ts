import { isDeletedWhen } from '../plan/phases.js';
import { safeName } from '../plan/names.js';
import { keyOf, type KubeObject } from '../protocol/objects.js';
import type { Sourced } from '../plan/sourced.js';
import type { Fields } from '../input/steps.js';
import { isObject, kept, type Hook, type Origin } from './hooks.js';

/** `resume` is the rest of an install that did not succeed. */
export type Action = 'install' | 'resume' | 'upgrade';

/** Objects that are applied together, apart from a step's own. */
export interface Stage {
  /** What follows the step's name. */
  suffix: string;
  fields: Fields;
  objects: Sourced[];
}

export interface Staging {
  before: Stage[];
  own: Sourced[];
  after: Stage[];
  /** Argo CD's Sync hooks, each of which runs beside its wave. */
  beside: (Stage & { wave: number })[];
  /** Each runs in its own order, and no deploy runs any. */
  later: Record<'preRollback' | 'postRollback' | 'delete' | 'test', Stage[]>;
}

interface Placed extends Sourced {
  weight: number;
  runs: boolean;
  fields: Fields;
}

/** Arranges hooks around the other objects. */
export function stage(
  hooks: Hook[],
  others: Sourced[],
  action: Action,
  namespace: string,
  origin: Origin = 'chart',
): Staging {
  const key = (object: KubeObject): string =>
    keyOf({ ...object, metadata: { ...object.metadata, namespace: object.metadata.namespace || namespace } });
  const regular = new Map(others.filter(isObject).map((object) => [key(object.value), object]));
  const moved = new Set<Sourced>();

  /** The stages of events that one run goes through. */
  const stagesOf = (events: string[], placed: (hook: Hook, event: string) => Placed[]): Stage[][] => {
    const taken = new Set<string>();
    const place = (hook: Hook, event: string): Placed[] => {
      const id = key(hook.value);
      const twin = event === 'post-delete' ? undefined : regular.get(id);
      const repeats = taken.has(id);
      taken.add(id);
      // An object is in a run once. A Job runs again under another name; anything else is still there.
      if (hook.runs && (repeats || twin)) return placed(renamed(hook, event), event);
      if (!twin) return repeats ? [] : placed(hook, event);
      if (repeats || !/^pre-(install|upgrade)$/.test(event)) return [];
      // Charts repeat an account or a Secret as a hook to have it early, so the lasting one comes early instead.
      moved.add(twin);
      return [{ ...twin, weight: hook.weight, runs: false, fields: {} }];
    };
    return events.map((event) => {
      const due = hooks.filter((hook) => hook.events.includes(event));
      return group(
        due.flatMap((hook) => place(hook, event)),
        event,
      );
    });
  };
  const verb = action === 'upgrade' ? 'upgrade' : 'install';
  const forDeploy = (hook: Hook, event: string): Placed[] => [asDeployHook(hook, event, action, origin)];
  const [before = [], sync = [], after = []] = stagesOf([`pre-${verb}`, 'sync', `post-${verb}`], forDeploy);
  const [preRollback = [], postRollback = []] = stagesOf(['pre-rollback', 'post-rollback'], asLaterHook);
  return {
    before,
    own: others.filter((object) => !moved.has(object)),
    after,
    beside: sync.map((each) => ({ ...each, wave: (each.objects[0] as Placed).weight })),
    later: {
      preRollback,
      postRollback,
      delete: stagesOf(['pre-delete', 'post-delete'], asLaterHook).flat(),
      test: stagesOf(['test'], asLaterHook).flat(),
    },
  };
}

function renamed(hook: Hook, event: string): Hook {
  const { metadata } = hook.value;
  const name = safeName(`${metadata.name}-${event.split('-')[0]}`);
  return { ...hook, value: { ...hook.value, metadata: { ...metadata, name } } };
}

function asDeployHook(hook: Hook, event: string, action: Action, origin: Origin): Placed {
  const { value, runs, goes } = hook;
  const wait = runs ? {} : { wait: false };
  const occasional = { hook: event, ...(action !== 'resume' && { run: 'always' }), ...wait };
  // Only a Job can be run again in place, so a Pod has to go each time.
  if (goes || value.kind === 'Pod') return { ...hook, fields: { ...occasional, temporary: true } };

  // What every deploy applies is ordinary configuration: a change to it is a change to the release.
  const fields = !runs && isFor(hook, 'install') && isFor(hook, 'upgrade') ? wait : occasional;
  // Helm never deletes these. Manifests get no mark, since releases that hold them already would change by it.
  const stays = origin === 'chart' && !(runs && (isFor(hook, 'upgrade') || isDeletedWhen(value, 'failed')));
  return { ...hook, value: stays ? kept(value) : value, fields };
}

function asLaterHook(hook: Hook, event: string): Placed[] {
  // What the install left in place is still there, and must not go with this run's helpers.
  if (!hook.runs && !hook.goes && isFor(hook, 'install')) return [];
  const lifetime = event.endsWith('-delete') ? { onDestroy: true } : { temporary: true };
  return [{ ...hook, fields: { hook: event, run: 'always', ...lifetime, ...(!hook.runs && { wait: false }) } }];
}

function isFor({ events }: Hook, verb: 'install' | 'upgrade'): boolean {
  return events.some((event) => event === 'sync' || event.endsWith(`-${verb}`));
}

/** Helm runs hooks one by one. Neighbours that it would not wait for may as well be applied together. */
function group(hooks: Placed[], event: string): Stage[] {
  const stages: Stage[] = [];
  hooks.forEach((hook, index) => {
    const previous = hooks[index - 1];
    const alike = previous?.weight === hook.weight && JSON.stringify(previous.fields) === JSON.stringify(hook.fields);
    if (!alike || hook.runs || previous.runs)
      stages.push({ suffix: `${event}.${stages.length + 1}`, fields: hook.fields, objects: [] });
    stages.at(-1)?.objects.push(hook);
  });
  return stages;
}
