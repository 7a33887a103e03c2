import type { Falsework } from '../client/client.js';
import type { SourceOptions } from '../client/inputs.js';
import { createClient, type ConnectOptions } from '../index.js';
import { readParams } from '../input/index.js';
import type { Blueprint } from '../plan/blueprint.js';
import { isMapping } from '../protocol/objects.js';
import { InvalidInput } from '../protocol/problems.js';
import type { WorkerOptions } from '../worker.js';
import type { Flags } from './flags.js';
import { importFile } from './import-file.js';
import { loadTemporalOptions } from './temporal-options.js';

export async function clientFor(flags: Flags, overrides: ConnectOptions = {}): Promise<Falsework> {
  return createClient({ ...(await clientOptionsOf(flags)), ...overrides });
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
    helm: flags.helm ?? flags.embedded,
    interceptors,
  };
}

export async function sourceOptionsOf(flags: Flags): Promise<SourceOptions> {
  const { name, namespace, set = [], values = [], wait, grace, replace, protect } = flags;
  const params = set.length + values.length > 0 ? await readParams({ set, values }) : undefined;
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
