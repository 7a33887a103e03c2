import type { Sourced } from '../plan/sourced.js';
import type { Draft, Fields } from '../input/steps.js';
import type { Stage, Staging } from './phases.js';
import { isObject, numberIn, SYNC_WAVE, type Origin } from './hooks.js';

/** The steps that stand for one that has hooks or sync waves. */
export interface Chain {
  links: Draft[];
  /** The names of the links that end it, which its dependants need. */
  ends: unknown[];
}

/** Every link has these fields of its step. A wave holds the step's own objects, so it has some more. */
const INHERITED = [
  'namespace',
  'forEach',
  'temporary',
  'onDestroy',
  'readiness',
  'timeout',
  'grace',
  'replace',
  'ignore',
];
const OF_WAVES = ['run', 'wait', 'rollout', 'protect'];

/** Makes a step into a chain: its gate, CRDs, hooks, its own objects wave by wave, and hooks again. */
export function chainOf(draft: Draft, staging: Staging, origin: Origin, definitions: Sourced[] = []): Chain {
  const { chart, needs, ...fields } = draft.fields;
  // A step that a run makes and deletes again is never rolled back or uninstalled.
  const later = fields.temporary || fields.onDestroy ? undefined : staging.later;
  const hasCrdStage = staging.before.length > 0 && definitions.length > 0;
  const own = [...(hasCrdStage ? [] : definitions), ...staging.own];
  const waves = origin === 'manifests' && !fields.capture ? wavesOf(own) : new Map([[0, own]]);

  const lastWave = Math.max(...waves.keys());
  const main: Stage = { suffix: '', fields, objects: waves.get(lastWave) ?? [] };
  const stageOf = (wave: number): Stage =>
    wave === lastWave
      ? main
      : { suffix: `wave.${wave}`, fields: pick(fields, OF_WAVES), objects: waves.get(wave) ?? [] };
  const numbers = [...new Set([...waves.keys(), ...staging.beside.map(({ wave }) => wave)])].sort((a, b) => a - b);
  const before = [...(hasCrdStage ? [{ suffix: 'crds', fields: {}, objects: definitions }] : []), ...staging.before];
  // The stages of one level run side by side.
  const levels = [
    ...[...before, ...(later?.preRollback ?? [])].map((each) => [each]),
    ...numbers.map((wave) => [stageOf(wave), ...staging.beside.filter((each) => each.wave === wave)]),
    ...[...staging.after, ...(later?.postRollback ?? [])].map((each) => [each]),
  ]
    .map((level) => level.filter((each) => each.objects.length > 0 || each.fields.checks !== undefined))
    .filter((level) => level.length > 0);
  const isMainFirst = levels[0]?.length === 1 && levels[0][0] === main;
  if (!isMainFirst && (fields.approval || fields.waitFor)) levels.unshift([takeGate(fields)]);

  const ordered = linked(draft, levels, needs);
  const apart = [later?.delete ?? [], later?.test ?? []].flatMap(
    (stages) =>
      linked(
        draft,
        stages.map((each) => [each]),
      ).links,
  );
  return { links: [...ordered.links, ...apart], ends: ordered.ends };
}

function wavesOf(objects: Sourced[]): Map<number, Sourced[]> {
  const waves = new Map<number, Sourced[]>();
  for (const object of objects) {
    const wave = isObject(object) ? numberIn(object.value, SYNC_WAVE) : 0;
    if (!waves.get(wave)?.push(object)) waves.set(wave, [object]);
  }
  return waves;
}

function linked({ fields: step, locate }: Draft, levels: Stage[][], firstNeeds?: unknown): Chain {
  const links: Draft[] = [];
  let needs = firstNeeds;
  for (const level of levels) {
    const drafts = level.map(({ suffix, fields, objects }): Draft => {
      const own = suffix ? { name: `${String(step.name)}.${suffix}`, ...pick(step, INHERITED), ...fields } : fields;
      return { fields: needs === undefined ? own : { ...own, needs }, objects, locate };
    });
    links.push(...drafts);
    needs = drafts.map(({ fields }) => fields.name);
  }
  return { links, ends: Array.isArray(needs) ? needs : [] };
}

/** What a step waits for before it changes anything must hold back its hooks too. */
function takeGate(fields: Fields): Stage {
  const gate = pick(fields, ['approval', 'waitFor']);
  delete fields.approval;
  delete fields.waitFor;
  return { suffix: 'gate', fields: { ...gate, run: 'always' }, objects: [] };
}

function pick(fields: Fields, names: string[]): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([name]) => names.includes(name)));
}
