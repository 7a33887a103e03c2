import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { ClientInterceptors } from '@temporalio/client';
import type { DataConverter } from '@temporalio/common';
import type { WorkerInterceptors } from '@temporalio/worker';
import type { Falsework } from '../client/client.js';
import type { ReleaseName } from '../client/cluster.js';
import type { RunHandle } from '../client/handle.js';
import type { SourceOptions } from '../client/inputs.js';
import type { Fleet } from '../fleet/fleet.js';
import { createClient, type ConnectOptions } from '../index.js';
import { readParams } from '../input/values.js';
import type { Blueprint } from '../plan/blueprint.js';
import { isMapping } from '../protocol/objects.js';
import { InvalidInput, messageOf, refuse } from '../protocol/problems.js';
import type { WorkerOptions } from '../worker.js';
import { flagOf, type Flags } from './flags.js';
import { DEFAULT_FLEET } from './fleet-names.js';
import importModule from './import-module.cjs';
import { warn } from './view/terminal.js';

export async function clientFor(flags: Flags, overrides: ConnectOptions = {}): Promise<Falsework> {
  return createClient({ ...(await clientOptionsOf(flags)), ...overrides });
}

export function fleetFileOf({ fleet }: Flags): string | undefined {
  return fleet || (existsSync(DEFAULT_FLEET) ? DEFAULT_FLEET : undefined);
}

/** What a Fleet says for itself, or has no use for. One that was ignored would mislead. */
const NOT_FOR_FLEETS = ['namespace', 'name', 'commit', 'embedded', 'logs', 'grace', 'replace', 'protect', 'allowUrl'];

export async function fleetFor(flags: Flags, client?: Falsework): Promise<Fleet> {
  const refused =
    flags.wait === false ? 'noWait' : NOT_FOR_FLEETS.find((name) => Reflect.get(flags, name) !== undefined);
  if (refused) refuse(`${flagOf(refused)} cannot be used with a Fleet`);
  const file =
    fleetFileOf(flags) ?? refuse(`there is no ${DEFAULT_FLEET} here; name the Fleet with --fleet or FALSEWORK_FLEET`);
  return (client ?? (await clientFor(flags))).fleet(file);
}

export async function clientOptionsOf(flags: Flags): Promise<ConnectOptions> {
  const { kubeconfig, context, taskQueue } = flags;
  const { dataConverter, clientInterceptors: interceptors } = await loadTemporalOptions();
  return { kubeconfig, context, taskQueue, dataConverter, interceptors, blueprints: await loadBlueprints(flags) };
}

export async function workerOptionsOf(flags: Flags): Promise<WorkerOptions> {
  const { workerInterceptors: interceptors } = await loadTemporalOptions();
  return {
    ...(await clientOptionsOf(flags)),
    maxRequests: flags.maxRequests,
    allowedUrls: flags.allowUrl,
    helm: flags.helm,
    interceptors,
  };
}

export async function sourceOptionsOf(flags: Flags): Promise<SourceOptions> {
  const { name, namespace, set = [], values = [], wait, grace, replace, protect } = flags;
  const params = set.length + values.length > 0 ? await readParams({ set, values }, { warn }) : undefined;
  const step = {
    ...(wait === false && { wait }),
    ...(grace && { grace }),
    ...(replace && { replace }),
    ...(protect && { protect }),
  };
  return { name, namespace, params, ...(Object.keys(step).length > 0 && { step }) };
}

export async function loadBlueprints({ blueprint: files = [] }: Flags): Promise<Blueprint[]> {
  const load = async (file: string): Promise<Blueprint[]> => {
    const exported = [(await importFile(file)).default].flat();
    const isBlueprint = (each: unknown): boolean =>
      isMapping(each) && typeof each.plan === 'function' && Array.isArray(each.apiVersions);
    if (exported.every(isBlueprint)) return exported as Blueprint[];
    throw new InvalidInput([{ file, message: 'its default export must be a blueprint, or a list of them' }]);
  };
  return (await Promise.all(files.map(load))).flat();
}

/** What the module in `FALSEWORK_TEMPORAL_OPTIONS` may export. */
export interface OwnTemporalOptions {
  dataConverter?: DataConverter;
  clientInterceptors?: ClientInterceptors;
  workerInterceptors?: WorkerInterceptors;
}

const EXPORTS = ['dataConverter', 'clientInterceptors', 'workerInterceptors'];

export async function loadTemporalOptions(): Promise<OwnTemporalOptions> {
  const file = process.env.FALSEWORK_TEMPORAL_OPTIONS;
  if (!file) return {};
  const module = await importFile(file);
  // A misspelt export could otherwise leave payloads unencrypted in silence.
  const names = Object.keys(module);
  if (names.length > 0 && names.every((name) => EXPORTS.includes(name))) return module;
  const message = `it must export only ${EXPORTS.join(', ')}, and it exports ${names.join(', ') || 'nothing'}`;
  throw new InvalidInput([{ file, message }]);
}

/** Loads a module of the user's. */
async function importFile(file: string): Promise<Record<string, unknown>> {
  try {
    return (await importModule(pathToFileURL(resolve(file)).href)) as Record<string, unknown>;
  } catch (error) {
    throw new InvalidInput([{ file, message: `cannot be loaded: ${messageOf(error)}` }]);
  }
}

/**
 * Starts or finds a release's runs with `begin`, and gives them to `watch`. That is on the user's Temporal or, with
 * `--embedded`, on the release's own, where no worker may be running yet during `begin`.
 */
export async function withRuns<Runs extends RunHandle<unknown>[]>(
  flags: Flags,
  release: ReleaseName,
  begin: (client: Falsework) => Promise<Runs>,
  watch: (runs: Runs, client: Falsework) => Promise<void>,
): Promise<void> {
  if (!flags.embedded) {
    const client = await clientFor(flags);
    return watch(await begin(client), client);
  }
  const embedded = await (await import('./embedded/index.js')).Embedded.of(release, flags);
  try {
    const [runs, client] = await embedded.open(begin);
    await Promise.race([watch(runs, client), embedded.keepServed(client, runs)]);
  } finally {
    await embedded.close();
  }
}
