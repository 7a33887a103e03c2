import * as z from 'zod';
import { parse } from '../plan/issues.js';
import { PLAN_API_VERSION } from '../plan/schema.js';
import { suggestion } from '../plan/suggest.js';
import { isMapping } from '../protocol/objects.js';
import { dnsLabel, duration } from '../protocol/options.js';
import { refuseAny, type Path, type Problem } from '../protocol/problems.js';

/** These keep a Rollout's state within one Temporal payload, and its children within Temporal's limit. */
const MOST = { targets: 1000, waves: 100, parallel: 500 };

const text = z.string().min(1);
const name = z.string().regex(/^\w[\w.-]{0,62}$/, 'must be up to 63 letters, digits, dots and dashes');
const mapping = z.record(z.string(), z.unknown());
const labels = z.record(z.string(), z.string());

const targetSchema = z.strictObject({
  name,
  context: text.optional(),
  taskQueue: text.optional(),
  namespace: dnsLabel.optional(),
  labels: labels.optional(),
  params: mapping.optional(),
  options: mapping.optional(),
  /** The client fills in one of these two. */
  input: mapping.optional(),
  unavailable: text.optional(),
});

const waveSchema = z.strictObject({
  name,
  targets: z.array(text).min(1).optional(),
  selector: labels.optional(),
  approval: z.boolean().default(false),
  maxParallel: z.int().min(1).max(MOST.parallel).default(10),
  maxFailures: z.int().min(0).default(0),
  bake: duration.default('0s'),
});

const rolloutSchema = z.strictObject({
  apiVersion: z.literal(PLAN_API_VERSION),
  kind: z.literal('Rollout'),
  metadata: z.looseObject({ name: dnsLabel, namespace: dnsLabel.optional() }),
  spec: z.strictObject({
    source: z.union([text, mapping]).optional(),
    targets: z.array(targetSchema).min(1).max(MOST.targets),
    waves: z.array(waveSchema).min(1).max(MOST.waves),
    onFailure: z.enum(['rollback', 'stop']).default('rollback'),
  }),
});

export type RolloutInput = z.input<typeof rolloutSchema>;
export type Rollout = z.output<typeof rolloutSchema>;
export type Target = z.output<typeof targetSchema>;
export type Wave = z.output<typeof waveSchema>;

export function isRollout(resource: unknown): boolean {
  return isMapping(resource) && resource.kind === 'Rollout' && /^falsework\.dev\//.test(String(resource.apiVersion));
}

/** Throws `InvalidInput`. */
export function readRollout(resource: unknown): Rollout {
  const rollout = parse(rolloutSchema, resource);
  const problems = [...problemsIn(rollout)];
  refuseAny(problems);
  return rollout;
}

export function selects({ targets, selector }: Wave, { name, labels = {} }: Target): boolean {
  if (targets) return targets.includes(name);
  return selector !== undefined && Object.entries(selector).every(([key, value]) => labels[key] === value);
}

/** Targets that would be one release. Each place is a task queue and a namespace. */
export function* sharedPlaces(places: { name: string; taskQueue: string; namespace: string }[]): Generator<Problem> {
  const first = new Map<string, string>();
  for (const [index, { name, taskQueue, namespace }] of places.entries()) {
    const other = first.get(`${namespace}/${taskQueue}`);
    if (other === undefined) first.set(`${namespace}/${taskQueue}`, name);
    else
      yield at(
        ['targets', index],
        `"${other}" has namespace ${namespace} on task queue "${taskQueue}" too; give each target a namespace of its own, or each cluster a queue of its own`,
      );
  }
}

function* problemsIn({ spec: { source, targets, waves } }: Rollout): Generator<Problem> {
  if (source === undefined && targets.some(({ input, unavailable }) => !input && !unavailable))
    yield at(['source'], 'is required');
  const names = targets.map((target) => target.name);
  for (const [index, wave] of waves.entries()) {
    if (waves.findIndex((other) => other.name === wave.name) < index)
      yield at(['waves', index, 'name'], `another wave is named "${wave.name}"`);
    if (!wave.targets === !wave.selector) yield at(['waves', index], 'give it either targets or selector');
    else if (wave.selector && !targets.some((target) => selects(wave, target)))
      yield at(['waves', index, 'selector'], 'no target has these labels');
    for (const [place, listed] of (wave.targets ?? []).entries())
      if (!names.includes(listed))
        yield at(['waves', index, 'targets', place], `no target is named "${listed}"${suggestion(listed, names)}`);
  }
  for (const [index, target] of targets.entries()) {
    const own = waves.filter((wave) => selects(wave, target)).map((wave) => wave.name);
    if (names.indexOf(target.name) < index)
      yield at(['targets', index, 'name'], `another target is named "${target.name}"`);
    else if (own.length === 0) yield at(['targets', index], `no wave selects "${target.name}"`);
    else if (own.length > 1)
      yield at(['targets', index], `"${target.name}" is in more than one wave: ${own.join(', ')}`);
  }
}

function at(path: Path, message: string): Problem {
  return { path: ['spec', ...path], message };
}
