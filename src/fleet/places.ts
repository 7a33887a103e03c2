import { statSync } from 'node:fs';
import { valueAt } from '../collections.js';
import { pathFrom } from '../input/files.js';
import { Reader, type Witness } from '../input/reader.js';
import { suggestion } from '../plan/suggest.js';
import { isMapping } from '../protocol/objects.js';
import { asGiven, refuse, unlessRefused } from '../protocol/problems.js';
import { listSome } from '../protocol/text.js';
import { DEFAULT_TASK_QUEUE } from '../protocol/workflows.js';
import type { Target, Wave } from '../rollouts/schema.js';
import type { LoadedFleet } from './load.js';
import { namespaceIn, runsIn, targetsIn, type Environment, type FleetRelease } from './schema.js';

/** One release in one environment. Each has a Rollout of its own. */
export interface Deployment {
  fleet: LoadedFleet;
  release: FleetRelease;
  environment: Environment;
}

/** Where a release runs in one target. */
export interface Place extends Target {
  wave: Wave;
  namespace: string;
  taskQueue: string;
}

export interface PlaceDefaults {
  taskQueue?: string;
  namespaceOf(context: string | undefined): string | undefined;
}

export function rolloutNameOf({ fleet, environment, release }: Deployment): string {
  return [fleet.metadata.name, environment.name, release.name].join('.');
}

export function environmentNamed({ spec }: LoadedFleet, name: string): Environment {
  return spec.environments.find((each) => each.name === name) ?? refuseName('environment', name, spec.environments);
}

export function refuseName(noun: string, name: string, all: { name: string }[]): never {
  const names = all.map((each) => each.name);
  refuse(`no ${noun} is named "${name}"${suggestion(name, names) || `; there are ${listSome(names, 10)}`}`);
}

export function deploymentsOf(fleet: LoadedFleet, releases: string | string[], env: string): Deployment[] {
  const [environment, all] = [environmentNamed(fleet, env), fleet.spec.releases];
  const chosen =
    releases === 'all'
      ? all.filter((each) => runsIn(each, environment))
      : [...new Set([releases].flat())].map(
          (name) => all.find((each) => each.name === name) ?? refuseName('release', name, all),
        );
  for (const release of chosen) if (!runsIn(release, environment)) refuse(`${release.name} is not enabled in ${env}`);
  return chosen.map((release) => ({ fleet, release, environment }));
}

/** In the order of their waves. `only` are names of targets. */
export async function placesOf(deployment: Deployment, defaults: PlaceDefaults, only?: string[]): Promise<Place[]> {
  const { fleet, release, environment } = deployment;
  const targets = targetsIn(fleet, environment);
  for (const name of only ?? [])
    if (!targets.some((each) => each.name === name)) refuseName(`target of ${environment.name}`, name, targets);
  const isUnsaid = targets.some((target) => !namespaceIn(release, environment, target));
  const own =
    isUnsaid && release.source ? (await declarationsIn(pathFrom(fleet.baseDir, release.source))).namespace : undefined;
  return targets
    .filter(({ name }) => only?.includes(name) ?? true)
    .map((target) => ({
      ...target,
      namespace: namespaceIn(release, environment, target) ?? own ?? defaults.namespaceOf(target.context) ?? 'default',
      taskQueue: target.taskQueue ?? defaults.taskQueue ?? DEFAULT_TASK_QUEUE,
    }));
}

export interface Declarations {
  namespace?: string;
  parameters: Record<string, { secret?: boolean } | null>;
}

/** What a source says of itself. Whatever is wrong with it is left to whoever deploys it. */
export async function declarationsIn(path: string, witness?: Witness): Promise<Declarations> {
  const isFile = statSync(path, { throwIfNoEntry: false })?.isFile();
  const [first, other] = (isFile && (await new Reader(witness).file(path, asGiven).catch(unlessRefused))) || [];
  const [namespace, parameters] = [
    ['metadata', 'namespace'],
    ['spec', 'parameters'],
  ].map((field) => (other ? undefined : valueAt(first?.value, field)));
  const isDeclaring = valueAt(first?.value, ['kind']) === 'Plan' && isMapping(parameters);
  return {
    namespace: typeof namespace === 'string' ? namespace : undefined,
    parameters: isDeclaring ? (parameters as Declarations['parameters']) : {},
  };
}

export function serviceAccountOf({ options }: Target): string | undefined {
  return typeof options?.serviceAccount === 'string' ? options.serviceAccount : undefined;
}
