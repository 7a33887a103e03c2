import pLimit from 'p-limit';
import { suggestion } from '../../plan/suggest.js';
import type { DeployOptions } from '../../protocol/options.js';
import { InvalidInput, located, refuse, type Problem } from '../../protocol/problems.js';
import { listSome } from '../../protocol/text.js';
import { sharedPlaces, type Rollout, type Target } from '../schema.js';
import { byTargets } from '../text.js';
import type { LoadedRollout } from './load.js';
import type { Contexts, LoadedTarget, SharedOptions } from './targets.js';

const AT_ONCE = 16;
/** Half of a Temporal payload. The Rollout's progress needs the rest. */
const LARGEST_INPUT = 2 ** 20;
/** A source that travels in the workflow is in its history again for each target. */
const LARGEST_INLINE = { each: 16 * 1024, all: 256 * 1024 };

/** Does something for every target, and then refuses with the problems of all of them. */
export async function forEachTarget<Item extends { target: Target }, Result>(
  items: Item[],
  task: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const limit = pLimit(AT_ONCE);
  const outcomes = await Promise.allSettled(items.map((item) => limit(task, item)));
  const problems = outcomes.flatMap((outcome, index): [string, Problem[]][] => {
    if (outcome.status === 'fulfilled') return [];
    if (!(outcome.reason instanceof InvalidInput)) throw outcome.reason;
    return [[items[index]?.target.name ?? '', outcome.reason.problems]];
  });
  if (problems.length > 0) throw new InvalidInput(byTargets(problems));
  return outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? [outcome.value] : []));
}

export async function loadTargets(
  contexts: Contexts,
  given: LoadedRollout,
  options: SharedOptions,
  defaultQueue: string,
  only?: string[],
): Promise<LoadedTarget[]> {
  const all = given.rollout.spec.targets;
  const names = all.map(({ name }) => name);
  for (const name of only ?? [])
    if (!names.includes(name))
      refuse(`no target is named "${name}"${suggestion(name, names) || `; there are ${listSome(names, 10)}`}`);

  const items = all
    .map((target, index) => ({ target, index }))
    .filter(({ target }) => only?.includes(target.name) ?? true);
  const targets = await forEachTarget(items, ({ index }) => contexts.load(given, index, options));
  const places = targets.map(({ target: { name, taskQueue = defaultQueue }, loaded }) => ({
    name,
    taskQueue,
    namespace: loaded.reading.release.namespace,
  }));
  const clashes = [...sharedPlaces(places)];
  if (clashes.length > 0) throw located(new InvalidInput(clashes), given.locate);
  return targets;
}

/** Stores each target's input in its cluster, unless all have one small source. The Rollout that it returns holds no secret, and names no file. */
export async function storeInputs(
  { spec, ...rollout }: Rollout,
  targets: LoadedTarget[],
  isSingleUse: boolean,
): Promise<Rollout> {
  const isInline = await fitInline(targets);
  const reachable = isInline ? [] : targets.filter(({ context }) => !context.outage);
  // Storing makes the namespace and the record of a first install, and a refused Rollout is to leave nothing behind.
  const isFirst = await forEachTarget(reachable, async ({ context, loaded, request }) => {
    const { records } = context.cluster.access(loaded.reading.release, request.options.serviceAccount);
    return !(await records.read()).version;
  });
  if (isFirst.includes(true))
    await forEachTarget(reachable, ({ context, request }) => context.previews.dryRun(request));

  const resolved = await forEachTarget(targets, (each) => resolve(each, targets, { isInline, isSingleUse }));
  const prepared = { ...rollout, spec: { ...spec, source: undefined, ...withSharedSource(resolved) } };
  if (JSON.stringify(prepared).length <= LARGEST_INPUT) return prepared;
  refuse('the inputs of the unreachable targets do not fit a workflow; reach their clusters, or leave them out');
}

async function fitInline(targets: LoadedTarget[]): Promise<boolean> {
  const sources = new Set(targets.map(({ loaded }) => contentOf(loaded.resource)));
  const [source = ''] = sources;
  const paramBytes = targets.reduce((sum, { loaded }) => sum + JSON.stringify(loaded.params ?? {}).length, 0);
  if (sources.size > 1 || source.length > LARGEST_INLINE.each || paramBytes > LARGEST_INLINE.all) return false;
  const fits = ({ context, loaded }: LoadedTarget): Promise<boolean> =>
    loaded.reading.hasCharts ? Promise.resolve(false) : context.inputs.fitsHistory(loaded);
  return (await Promise.all(targets.map(fits))).every(Boolean);
}

async function resolve(
  { target, ownParams, context, loaded, request }: LoadedTarget,
  all: LoadedTarget[],
  { isInline, isSingleUse }: { isInline: boolean; isSingleUse: boolean },
): Promise<Target> {
  // A saved diff brings what was reviewed.
  const { params, ...options } = { ...loaded.settled, commit: undefined, ...target.options } as DeployOptions;
  const known = {
    ...target,
    namespace: loaded.reading.release.namespace,
    params: undefined,
    input: undefined,
    // Whoever starts it later may give more parameters.
    ownParams: isSingleUse ? undefined : ownParams,
    options,
  };
  if (!context.outage) {
    const cluster = request.options.cluster ?? (await context.cluster.identity());
    if (isInline) return { ...known, input: loaded.resource, params: loaded.params, options: { ...options, cluster } };
    const input = await context.inputs.store(loaded, { serviceAccount: request.options.serviceAccount, isSingleUse });
    return { ...known, input: { ...input }, options: { ...options, cluster } };
  }
  // Without its cluster's identity, only its queue keeps it from being deployed to another cluster.
  const sharesQueue = all.some((other) => other.target.taskQueue === target.taskQueue && other.context !== context);
  if (target.context && (!target.taskQueue || sharesQueue) && !request.options.cluster)
    return { ...known, unavailable: `it has no task queue of its own, and ${context.outage}` };
  if (await context.inputs.fitsHistory(loaded)) return { ...known, input: loaded.resource, params: loaded.params };
  return { ...known, unavailable: `its input is large or holds secrets, and could not be stored: ${context.outage}` };
}

/** Inputs that are not stored travel in the workflow. They mostly differ only in their namespace. */
function withSharedSource(targets: Target[]): Pick<Rollout['spec'], 'source' | 'targets'> {
  const source = targets.find(({ input }) => input && input.kind !== 'StoredInput')?.input;

  const isShared = ({ input }: Target): boolean => Boolean(source) && contentOf(input) === contentOf(source);
  return { source, targets: targets.map((target) => (isShared(target) ? { ...target, input: undefined } : target)) };
}

function contentOf(resource: Target['input']): string {
  return JSON.stringify({ ...resource, metadata: { ...(resource?.metadata as object), namespace: undefined } });
}
