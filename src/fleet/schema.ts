import { z } from 'zod';
import { valueAt } from '../collections.js';
import { isWithin, salvage, withLaterProblems, type Checked } from '../plan/issues.js';
import { withValueAt } from '../plan/merging.js';
import { chartSchema, PLAN_API_VERSION } from '../plan/schema.js';
import { suggestion } from '../plan/suggest.js';
import { dnsLabel } from '../protocol/options.js';
import { asGiven, InvalidInput, refuse, under, type Path, type Problem } from '../protocol/problems.js';
import { targetOptionsOf } from '../rollouts/request.js';
import type { Target, Wave } from '../rollouts/schema.js';
import { MOST, selectionProblems, selects, targetSchema, waveSchema } from '../rollouts/schema.js';

/** `deployments` are releases times targets. Each of them is a row of a status. */
const LIMITS = { targets: 2 * MOST.targets, environments: 50, releases: 1000, deployments: 20_000 };

const text = z.string().min(1);
const params = z.record(z.string(), z.unknown());
const waveFields = waveSchema.omit({ name: true }).shape;

const environmentSchema = z.strictObject({
  name: dnsLabel.describe('As --env names it'),
  from: text.optional().describe('The environment whose versions are promoted to this one'),
  targets: waveFields.targets,
  selector: waveFields.selector,
  approval: waveFields.approval.unwrap().optional(),
  maxParallel: waveFields.maxParallel.unwrap().optional(),
  maxFailures: waveFields.maxFailures.unwrap().optional(),
  bake: waveFields.bake.unwrap().optional(),
  waves: z
    .array(waveSchema)
    .min(1)
    .max(MOST.waves)
    .optional()
    .describe('An environment has either these, or the fields of one wave'),
  onFailure: z.enum(['rollback', 'stop']).optional().describe("As a Rollout's"),
});

const settingsSchema = z.strictObject({
  params: params.optional().describe("Merged over the version's"),
  values: z.array(text).optional().describe('Files of parameters, which may be encrypted with SOPS'),
  namespace: dnsLabel.optional().describe("In place of the release's"),
  enabled: z.boolean().optional().describe('False if the release does not run in this environment'),
});

const releaseSchema = z.strictObject({
  name: dnsLabel.describe('Of the release in every target'),
  source: text.optional().describe("A Plan, a blueprint's resource, or plain manifests"),
  chart: chartSchema.optional().describe("In place of `source`: as a step's"),
  kustomize: text.optional().describe("In place of `source`: as a step's"),
  namespace: dnsLabel
    .optional()
    .describe("In place of each target's. With neither, it is the source's, and then the context's"),
  environments: z.record(z.string(), settingsSchema).optional().describe('Its settings, by environment'),
});

export const fleetSchema = z.strictObject({
  apiVersion: z.literal(PLAN_API_VERSION),
  kind: z.literal('Fleet'),
  metadata: z.looseObject({ name: dnsLabel }),
  spec: z.strictObject({
    targets: z
      .array(targetSchema.omit({ input: true, unavailable: true, ownParams: true, paramsFile: true }))
      .min(1)
      .max(LIMITS.targets)
      .describe("As a Rollout's. Their `params` reach only the Plans that declare them"),
    environments: z.array(environmentSchema).min(1).max(LIMITS.environments).describe('Groups of targets'),
    releases: z.array(releaseSchema).max(LIMITS.releases).describe('What runs in them'),
  }),
});

export type FleetInput = z.input<typeof fleetSchema>;
export type FleetFile = z.output<typeof fleetSchema>;
export type Environment = z.output<typeof environmentSchema>;
export type FleetRelease = z.output<typeof releaseSchema>;

export function fleetJsonSchema(): object {
  return { title: 'Falsework Fleet', ...z.toJSONSchema(fleetSchema, { target: 'draft-7', io: 'input' }) };
}

/** Gives all that is wrong with it, and what is left without that. Throws `InvalidInput` if too little is. */
export function readFleet(resource: unknown): Checked<FleetFile> {
  for (const list of ['targets', 'environments', 'releases'] as const) {
    const given = listAt(resource, list);
    if (given.length > LIMITS[list])
      refuse(`a Fleet may have ${LIMITS[list]} ${list}, and this has ${given.length}`, ['spec', list]);
  }
  const { length: targets } = listAt(resource, 'targets');
  const deployments = targets * listAt(resource, 'releases').length;
  if (deployments > LIMITS.deployments)
    refuse(`a Fleet's releases times its targets may come to ${LIMITS.deployments}, and not ${deployments}`, [
      'spec',
      'releases',
    ]);

  const { value, problems } = salvage(fleetSchema, resource, [], withNames);
  const later = [...problemsIn(value)].filter(
    (whole) => !problems.some((each) => isWithin(each, whole) && each.message.startsWith('must')),
  );
  return { value, problems: withLaterProblems(problems, later) };
}

function listAt(resource: unknown, name: string): unknown[] {
  const list = valueAt(resource, ['spec', name]);
  return Array.isArray(list) ? list : [];
}

/** An entry whose name is missing or bad gets one, so that the rest can still be checked. */
function withNames(resource: unknown): unknown {
  return ['targets', 'environments', 'releases'].reduce(
    (all, list) =>
      withValueAt(
        all,
        ['spec', list],
        listAt(all, list).map((entry, index) => ({ name: `unnamed-${index}`, ...(entry as object) })),
      ) ?? all,
    withValueAt(resource, ['metadata', 'name'], 'unnamed'),
  );
}

function wavesOf({ waves, from, onFailure, ...wave }: Environment): Wave[] {
  return waves ?? [waveSchema.parse(wave)];
}

/** In the order of their waves. */
export function targetsIn({ spec }: FleetFile, environment: Environment): (Target & { wave: Wave })[] {
  return wavesOf(environment).flatMap((wave) =>
    spec.targets.filter((target) => selects(wave, target)).map((target) => ({ ...target, wave })),
  );
}

export function runsIn({ environments }: FleetRelease, { name }: Environment): boolean {
  return environments?.[name]?.enabled !== false;
}

export function namespaceIn(release: FleetRelease, { name }: Environment, target: Target): string | undefined {
  return release.environments?.[name]?.namespace ?? release.namespace ?? target.namespace;
}

function* problemsIn(fleet: FleetFile): Generator<Problem> {
  const { targets, environments, releases } = fleet.spec;
  for (const [list, noun] of [
    ['targets', 'target'],
    ['environments', 'environment'],
    ['releases', 'release'],
  ] as const)
    yield* repeatedNamesIn(fleet.spec[list], noun, ['spec', list]);

  const homes = new Map<string, string>();
  for (const [index, environment] of environments.entries()) {
    const at = ['spec', 'environments', index];
    yield* [...environmentProblems(fleet, environment)].map(under(...at));
    const own = targetsIn(fleet, environment);
    if (own.length > MOST.targets)
      yield { path: at, message: `an environment may have ${MOST.targets} targets, and this has ${own.length}` };
    for (const { name, wave } of own) {
      const home = environment.waves ? `wave ${wave.name} of ${environment.name}` : environment.name;
      if (homes.has(name)) yield { path: at, message: `target "${name}" is in both ${homes.get(name)} and ${home}` };
      else homes.set(name, home);
    }
  }
  for (const [index, target] of targets.entries()) {
    try {
      targetOptionsOf(target, index);
    } catch (error) {
      if (!(error instanceof InvalidInput)) throw error;
      yield* error.problems;
    }
  }
  for (const [index, release] of releases.entries())
    yield* [...releaseProblems(fleet, release)].map(under('spec', 'releases', index));
}

function* environmentProblems({ spec }: FleetFile, environment: Environment): Generator<Problem> {
  const { name, from, waves, onFailure, ...ofOneWave } = environment;
  const names = spec.environments.map((each) => each.name);
  const chain = [name];
  for (let next = from; next && chain.length <= names.length; next = spec.environments[names.indexOf(next)]?.from)
    if (chain.push(next) && next === name) break;
  if (from && !names.includes(from))
    yield { path: ['from'], message: `no environment is named "${from}"${suggestion(from, names)}` };
  else if (from && chain.at(-1) === name)
    yield { path: ['from'], message: `these are promoted from each other: ${chain.join(' ← ')}` };

  for (const field of waves ? Object.keys(ofOneWave) : [])
    yield { path: [field], message: 'belongs in one of the waves' };
  yield* repeatedNamesIn(waves ?? [], 'wave', ['waves']);
  for (const [index, wave] of wavesOf(environment).entries())
    yield* [...selectionProblems(wave, spec.targets)].map(waves ? under('waves', index) : asGiven);
}

function* releaseProblems(
  { spec }: FleetFile,
  { source, chart, kustomize, environments = {} }: FleetRelease,
): Generator<Problem> {
  if ([source, chart, kustomize].filter(Boolean).length !== 1)
    yield { path: [], message: 'give it one of source, chart and kustomize' };
  const names = spec.environments.map((each) => each.name);
  for (const name of Object.keys(environments))
    if (!names.includes(name))
      yield { path: ['environments', name], message: `no environment is named "${name}"${suggestion(name, names)}` };
}

function* repeatedNamesIn(list: { name: string }[], noun: string, at: Path): Generator<Problem> {
  const seen = new Set<string>();
  for (const [index, { name }] of list.entries())
    if (seen.size === seen.add(name).size)
      yield { path: [...at, index, 'name'], message: `another ${noun} is named "${name}"` };
}
