import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../collections.js';
import type { RenderWarning } from '../engine/contract.js';
import { isDefinition } from '../engine/model/kinds.js';
import { safeName } from '../plan/names.js';
import { isForLater } from '../plan/phases.js';
import type { HookEvent, Phase, Step } from '../plan/schema.js';
import { suggestion } from '../plan/suggest.js';
import { inNamespace, keyOf, labelOf, type KubeObject } from '../protocol/objects.js';
import { refuse } from '../protocol/problems.js';
import { hasPods } from '../readiness/current-pods.js';
import { runsOnce } from '../readiness/custom.js';
import { ANNOTATIONS } from '../release/marks.js';
import {
  foreignMarksOn,
  hasKeepPolicy,
  HOOK_WORDS,
  hookMarksOn,
  syncWaveOf,
  type Dialect,
  type HookMarks,
} from './annotations.js';

/** `resume` is the rest of an install that did not succeed. */
export type HelmAction = 'install' | 'resume' | 'upgrade';

export interface Contents {
  dialect: Dialect;
  action: HelmAction;
  namespace: string;
  objects: KubeObject[];
  /** From a chart's `crds/` folders. */
  definitions?: KubeObject[];
}

type Settings = Pick<Phase, 'hook' | 'run' | 'temporary' | 'onDestroy'>;
type Stage = Omit<Phase, 'order'>;

interface Hook extends HookMarks {
  object: KubeObject;
  /** It runs to completion, as a Job does. */
  runs: boolean;
  /** It is deleted after a success. */
  goes: boolean;
  settings?: Settings;
}

/** Stages that run side by side, and the weight or wave of their hooks. */
type Level = { weight: number; stages: Stage[] };

/** Puts a step's objects in phases: CRDs, hooks, its own objects wave by wave, and hooks again. */
export function phasesFor(step: Step, contents: Contents): { phases: Phase[]; warnings: RenderWarning[] } {
  const { dialect, action, definitions = [] } = contents;
  const { hooks, others, warnings } = separateHooks(contents);
  const arrangement = new Arrangement(hooks, others, contents);
  const verb = action === 'upgrade' ? 'upgrade' : 'install';
  const [before = [], sync = [], after = []] = arrangement.levelsOf(`pre-${verb}`, 'sync', `post-${verb}`);
  // A step that a run makes and deletes again is never rolled back or uninstalled.
  const later = (...events: HookEvent[]): Level[][] =>
    step.temporary || step.onDestroy ? [] : arrangement.levelsOf(...events);
  const [preRollback = [], postRollback = []] = later('pre-rollback', 'post-rollback');

  const comeFirst = before.length > 0 && definitions.length > 0;
  const own = [...(comeFirst ? [] : definitions), ...others.filter((object) => !arrangement.moved.has(object))];
  const waves = groupBy(own, (object) => (dialect === 'manifests' && !step.capture ? syncWaveOf(object) : 0));
  const lastWave = own.length > 0 ? Math.max(...waves.keys()) : 0;
  const numbers = [...new Set([...waves.keys(), lastWave, ...sync.map(({ weight }) => weight)])].sort((a, b) => a - b);
  const waveOf = (wave: number): Stage[] => [
    ...(waves.has(wave) || wave === lastWave
      ? [{ name: wave === lastWave ? '' : `wave.${wave}`, objects: waves.get(wave) ?? [] }]
      : []),
    ...sync.flatMap(({ weight, stages }) => (weight === wave ? stages : [])),
  ];
  const stagesOf = (...levels: Level[][]): Stage[][] => levels.flat().map(({ stages }) => stages);
  const levels = [
    ...(comeFirst ? [[{ name: 'crds', objects: definitions }]] : []),
    ...stagesOf(before, preRollback),
    ...numbers.map(waveOf),
    ...stagesOf(after, postRollback, ...later('pre-delete', 'post-delete'), ...later('test')),
  ];
  return { phases: levels.flatMap((stages, order) => stages.map((stage) => ({ ...stage, order }))), warnings };
}

/** Parts hooks, in the order in which they run, from the other objects. */
function separateHooks({ objects, dialect }: Contents): {
  hooks: Hook[];
  others: KubeObject[];
  warnings: RenderWarning[];
} {
  const [hooks, others, warnings]: [Hook[], KubeObject[], RenderWarning[]] = [[], [], []];
  for (const object of objects) {
    const marks = hookMarksOn(object, dialect);
    if (!marks) {
      others.push(dialect === 'chart' && hasKeepPolicy(object) ? kept(object) : object);
      continue;
    }
    for (const word of marks.unknownEvents) {
      const hint = dialect === 'manifests' && suggestion(word, HOOK_WORDS);
      if (hint) refuse(`${labelOf(object)}: there are no "${word}" hooks${hint}`);
      warnings.push({ object, message: `Falsework runs no "${word}" hooks` });
    }
    const goes = !isDefinition(object) && foreignMarksOn(object).hook?.isDeletedIfSucceeded === true;
    hooks.push({ ...marks, object, runs: runsOnce(object), goes });
  }
  const byName = ({ object: a }: Hook, { object: b }: Hook): number =>
    Number(a.metadata.name > b.metadata.name) - Number(a.metadata.name < b.metadata.name);
  const byRuns = (a: Hook, b: Hook): number => Number(a.runs) - Number(b.runs);
  const [first, second] =
    dialect === 'manifests' && hooks.some(({ isArgos }) => isArgos) ? [byRuns, byName] : [byName, byRuns];
  return { hooks: hooks.sort((a, b) => a.weight - b.weight || first(a, b) || second(a, b)), others, warnings };
}

class Arrangement {
  /** The ordinary objects that come early, in place of a hook that repeats them. */
  readonly moved = new Set<KubeObject>();
  private readonly ordinary: Map<string, KubeObject>;

  constructor(
    private readonly hooks: Hook[],
    others: KubeObject[],
    private readonly contents: Contents,
  ) {
    this.ordinary = new Map(others.map((object) => [keyOf(inNamespace(object, contents.namespace)), object]));
  }

  /** The levels of each of the events that one run goes through. */
  levelsOf(...events: HookEvent[]): Level[][] {
    const taken = new Set<string>();
    const place = (hook: Hook, event: HookEvent): Hook[] => {
      const key = keyOf(inNamespace(hook.object, this.contents.namespace));
      const twin = event === 'post-delete' ? undefined : this.ordinary.get(key);
      const repeats = taken.has(key);
      taken.add(key);
      // An object is in a run once. A Job runs again under another name; anything else is still there.
      if (hook.runs && (repeats || twin)) return this.settled(renamed(hook, event), event);
      if (!twin) return repeats ? [] : this.settled(hook, event);
      if (repeats || !/^pre-(install|upgrade)$/.test(event)) return [];
      // Charts repeat an account or a Secret as a hook to have it early, so the lasting one comes early instead.
      this.moved.add(twin);
      return [{ ...hook, object: twin }];
    };
    return events.map((event) =>
      inLevels(
        this.hooks.flatMap((hook) => (hook.events.includes(event) ? place(hook, event) : [])),
        event,
      ),
    );
  }

  /** Says when a hook runs, and how long it stays. */
  private settled(hook: Hook, event: HookEvent): Hook[] {
    const { object, runs, goes } = hook;
    const isFor = (verb: string): boolean => hook.events.some((each) => each === 'sync' || each.endsWith(`-${verb}`));
    if (isForLater({ hook: event })) {
      // What the install left in place is still there, and must not go with this run's helpers.
      if (!runs && !goes && isFor('install')) return [];
      return [
        {
          ...hook,
          settings: { hook: event, run: 'always', [event.endsWith('-delete') ? 'onDestroy' : 'temporary']: true },
        },
      ];
    }
    const occasional: Settings = { hook: event, ...(this.contents.action !== 'resume' && { run: 'always' }) };
    if (goes || object.kind === 'Pod') return [{ ...hook, settings: { ...occasional, temporary: true } }];
    // What every deploy applies is ordinary configuration: a change to it is a change to the release.
    const settings = !runs && isFor('install') && isFor('upgrade') ? undefined : occasional;
    // Helm never deletes these. Manifests get no mark, since releases that hold them already would change by it.
    const isReplaced = runs && (isFor('upgrade') || foreignMarksOn(object).hook?.isDeletedIfFailed);
    return [{ ...hook, object: this.contents.dialect === 'chart' && !isReplaced ? kept(object) : object, settings }];
  }
}

/** Helm's hooks go in turn, and Argo CD's of one wave together, after their configuration. */
function inLevels(hooks: Hook[], event: HookEvent): Level[] {
  const levels: Level[] = [];
  let count = 0;
  for (const [index, hook] of hooks.entries()) {
    const [previous, level] = [hooks[index - 1], levels.at(-1)];
    const isSameWeight = previous?.weight === hook.weight;
    const last = level?.stages.at(-1);
    if (last && isSameWeight && !hook.runs && !previous.runs && isDeepStrictEqual(previous.settings, hook.settings)) {
      last.objects.push(hook.object);
      continue;
    }
    const stage = { name: `${event}.${++count}`, ...hook.settings, objects: [hook.object] };
    const isAtWork = level?.stages.some(({ objects }) => objects.some((each) => runsOnce(each) || hasPods(each)));
    if (isSameWeight && hook.isArgos && previous.isArgos && isAtWork) level?.stages.push(stage);
    else levels.push({ weight: hook.weight, stages: [stage] });
  }
  return levels;
}

function renamed(hook: Hook, event: string): Hook {
  const { metadata } = hook.object;
  const name = safeName(`${metadata.name}-${event.split('-')[0]}`);
  return { ...hook, object: { ...hook.object, metadata: { ...metadata, name } } };
}

/** Marks an object to stay when it leaves the release. */
function kept(object: KubeObject): KubeObject {
  const annotations = { ...object.metadata.annotations, [ANNOTATIONS.keep]: 'true' };
  return { ...object, metadata: { ...object.metadata, annotations } };
}
