import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Falsework } from '../client/client.js';
import type { SourceOptions } from '../client/inputs.js';
import { createClient, type ConnectOptions } from '../index.js';
import { readParams } from '../input/index.js';
import type { Blueprint } from '../plan/blueprint.js';
import { isMapping } from '../protocol/objects.js';
import { InvalidInput, messageOf } from '../protocol/problems.js';
import type { WorkerOptions } from '../worker.js';
import type { Flags } from './flags.js';

export async function clientFor(flags: Flags, overrides: ConnectOptions = {}): Promise<Falsework> {
  const { kubeconfig, context, taskQueue } = flags;
  return createClient({ kubeconfig, context, taskQueue, blueprints: await loadBlueprints(flags), ...overrides });
}

export async function workerOptionsOf(flags: Flags): Promise<WorkerOptions> {
  const { kubeconfig, context, taskQueue, maxRequests } = flags;
  return { kubeconfig, context, taskQueue, maxRequests, blueprints: await loadBlueprints(flags) };
}

export async function sourceOptionsOf({ name, namespace, set = [], values = [] }: Flags): Promise<SourceOptions> {
  return { name, namespace, params: set.length + values.length > 0 ? await readParams({ set, values }) : undefined };
}

export async function loadBlueprints({ blueprint: files = [] }: Flags): Promise<Blueprint[]> {
  const load = async (file: string): Promise<Blueprint[]> => {
    const module = (await import(pathToFileURL(resolve(file)).href).catch((error: unknown) => {
      throw new InvalidInput([{ file, message: `cannot be loaded: ${messageOf(error)}` }]);
    })) as { default?: unknown };
    const exported = [module.default].flat();
    const isBlueprint = (each: unknown): boolean =>
      isMapping(each) && typeof each.plan === 'function' && Array.isArray(each.apiVersions);
    if (exported.every(isBlueprint)) return exported as Blueprint[];
    throw new InvalidInput([{ file, message: 'its default export must be a blueprint, or a list of them' }]);
  };
  return (await Promise.all(files.map(load))).flat();
}
