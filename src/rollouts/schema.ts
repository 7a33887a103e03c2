import * as z from 'zod';
import { parse } from '../plan/issues.js';
import { PLAN_API_VERSION } from '../plan/schema.js';
import { suggestion } from '../plan/suggest.js';
import { isMapping } from '../protocol/objects.js';
import { dnsLabel, duration, fieldPath } from '../protocol/options.js';
import { refuseAny, under, type Path, type Problem } from '../protocol/problems.js';
import { lineageSchema } from '../protocol/version.js';

/** These keep a Rollout's state within one Temporal payload, and its children within Temporal's limit. */
export const MOST = { targets: 1000, waves: 100, parallel: 500 };

const text = z.string().min(1);
const name = z.string().regex(/^\w[\w.-]{0,62}$/, 'must be up to 63 letters, digits, dots and dashes');
const mapping = z.record(z.string(), z.unknown());
const labels = z.record(z.string(), z.string());

export const targetSchema = z.strictObject({
  name: name.describe('Unique among the targets'),
  context: text.optional().describe("In the kubeconfig; the command's by default"),
  taskQueue: text.optional().describe("That of its cluster's workers; the command's by default"),
  namespace: dnsLabel.optional().describe("By default --namespace, then the Rollout's, then the source's"),
  labels: labels.optional().describe('For selectors'),
  params: mapping.optional().describe('Merged over those of the command'),
  options: mapping.optional().describe("A deploy's, such as serviceAccount; they override the command's"),
  /** The client fills in one of these two. */
  input: mapping.optional(),
  unavailable: text.optional(),
  /** The client has merged the command's parameters into `params` or `input`. The target itself had set only these. */
  ownParams: z.array(fieldPath).optional(),
  /** Of a saved diff: the Rollout's file, from which the target's secret parameters are read again. */
  paramsFile: text.optional(),
});

export const waveSchema = z.strictObject({
  name: name.describe('Unique among the waves'),
  targets: z.array(text).min(1).optional().describe('By name. Every target must be in exactly one wave'),
  selector: labels.optional().describe('In place of `targets`: labels that must all match'),
  approval: z.boolean().default(false).describe('Waits for a person before it begins'),
  maxParallel: z
    .int()
    .min(1)
    .max(MOST.parallel)
    .default(10)
    .describe('How many deploy at once; 10 by default, and never over 100'),
  maxFailures: z
    .int()
    .min(0)
    .default(0)
    .describe('How many of its targets may fail, and are then left as they are; none by default'),
  bake: duration.default('0s').describe('How long all targets deployed so far must then stay healthy'),
});

export const rolloutName = z
  .string()
  .max(253)
  .refine(
    (given) => given.split('.').every((part) => dnsLabel.safeParse(part).success),
    'must be up to 63 lower-case letters, digits and dashes',
  );

export const rolloutSchema = z.strictObject({
  apiVersion: z.literal(PLAN_API_VERSION),
  kind: z.literal('Rollout'),
  metadata: z.looseObject({ name: rolloutName, namespace: dnsLabel.optional() }),
  spec: z.strictObject({
    release: dnsLabel.optional().describe("The name of its targets' releases; its own by default"),
    source: z
      .union([text, mapping])
      .optional()
      .describe("A Plan or a blueprint's resource, by path or inline, or the path of manifests"),
    /** In place of a source: the targets that run the version with this key return to the one before. */
    rollBack: text.optional(),
    /** If it queues, it takes the place of those that have not begun to write, unless their commits are newer. */
    coalesce: z.strictObject({ lineage: lineageSchema.optional() }).optional(),
    targets: z.array(targetSchema).min(1).max(MOST.targets).describe('Namespaces of clusters'),
    waves: z.array(waveSchema).min(1).max(MOST.waves).describe('In order'),
    onFailure: z
      .enum(['rollback', 'stop'])
      .default('rollback')
      .describe('Whether a failure undoes it, as it does by default'),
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

export function releaseNameOf({ metadata, spec }: Rollout): string {
  return spec.release ?? metadata.name;
}

function* problemsIn(rollout: Rollout): Generator<Problem> {
  const { source, rollBack, targets, waves } = rollout.spec;
  if (releaseNameOf(rollout).includes('.'))
    yield { path: ['metadata', 'name'], message: 'must be up to 63 lower-case letters, digits and dashes' };
  if (source === undefined && !rollBack && targets.some(({ input, unavailable }) => !input && !unavailable))
    yield at(['source'], 'is required');
  const names = targets.map((target) => target.name);
  for (const [index, wave] of waves.entries()) {
    if (waves.findIndex((other) => other.name === wave.name) < index)
      yield at(['waves', index, 'name'], `another wave is named "${wave.name}"`);
    yield* [...selectionProblems(wave, targets)].map(under('spec', 'waves', index));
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

export function* selectionProblems(wave: Wave, targets: Target[]): Generator<Problem> {
  const names = targets.map(({ name }) => name);
  if (!wave.targets === !wave.selector) yield { path: [], message: 'give it either targets or selector' };
  else if (wave.selector && !targets.some((target) => selects(wave, target)))
    yield { path: ['selector'], message: 'no target has these labels' };
  for (const [index, listed] of (wave.targets ?? []).entries())
    if (!names.includes(listed))
      yield { path: ['targets', index], message: `no target is named "${listed}"${suggestion(listed, names)}` };
}

function at(path: Path, message: string): Problem {
  return { path: ['spec', ...path], message };
}
