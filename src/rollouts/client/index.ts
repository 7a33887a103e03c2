import { commitOf } from '../../client/authorship.js';
import type { ClientOptions } from '../../client/client.js';
import type { SourceOptions } from '../../client/inputs.js';
import type { Runs } from '../../client/runs.js';
import type { Step } from '../../plan/schema.js';
import { locating } from '../../plan/sourced.js';
import type { DeployOptions } from '../../protocol/options.js';
import { refuseAny, type Problem } from '../../protocol/problems.js';
import { DEFAULT_TASK_QUEUE, type ResourceWithOptions } from '../../protocol/workflows.js';
import type { RolloutProgress, UndoRequest } from '../protocol.js';
import { optionsOfUndo, overriddenIn } from '../request.js';
import type { Rollout } from '../schema.js';
import { byTargets, inAnyNamespace } from '../text.js';
import { groupDiffs, type RolloutDiff, type TargetDiff } from './diff.js';
import type { RolloutHandle } from './handle.js';
import { loadRollout, type LoadedRollout, type RolloutSource } from './load.js';
import { forEachTarget, loadTargets, storeInputs } from './prepare.js';
import type { RolloutRecord, RolloutRuns } from './runs.js';
import { saveDiffs, withOwnSecrets } from './saved-diff.js';
import { Contexts, placeOf, type LoadedTarget } from './targets.js';

/** The deploy options hold for every target, unless the target's own `options` or `params` say otherwise. */
export type RolloutOptions = Omit<DeployOptions, 'dryRun'> &
  SourceOptions & {
    /** Parameters below `params`, as `--values` gives them. Unlike those, they may be overridden by every target. */
    values?: Record<string, unknown>;
    skipWorkerCheck?: boolean;
  };

interface SomeTargets {
  /** By name. All by default. */
  targets?: string[];
}

interface InNamespace {
  /** A Rollout that has no target there is not found. */
  namespace?: string;
}

interface RollbackRequest extends UndoRequest, InNamespace {
  /** Told how many queued Rollouts are being cancelled, if any. */
  onCancel?: (queued: number) => void;
}

/** A Rollout with its source read for each target, by a caller that keeps the clusters' connections open. */
export interface ReadRollout {
  given: LoadedRollout;
  targets: LoadedTarget[];
}

export interface PreparedRollout {
  /** The only argument of a `rollout` workflow. */
  input: ResourceWithOptions<Rollout, DeployOptions>;
  warnings: Problem[];
}

/** Takes one change through many namespaces and clusters. */
export class Rollouts {
  constructor(
    private readonly options: ClientOptions,
    private readonly connect: () => Promise<Runs>,
    private readonly user: () => Promise<string | undefined>,
  ) {}

  /** Waits for the end. Throws `InvalidInput`, `Busy`, `RolloutFailed` or `Stopped`. */
  async deploy(source: RolloutSource, options: RolloutOptions = {}): Promise<RolloutProgress> {
    return (await this.start(source, options)).result();
  }

  /** Starting the same again attaches to it. While another of its name runs, this throws `Busy`, or with `ifBusy` queues. */
  start(source: RolloutSource | ReadRollout, options: RolloutOptions = {}): Promise<RolloutHandle> {
    return this.withTargets(source, options, async (given, targets) => {
      if (!options.skipWorkerCheck) await (await this.connect()).requireWorker(', or name its queue with --task-queue');
      const { input, warnings } = await prepare(given, targets, options, true);
      const origin = { warnings, locate: targets[0]?.loaded.locate ?? given.locate };
      const by = options.by ?? (await this.user());

      return (await this.runs()).start(input, { by, origin });
    });
  }

  /** Stores the source in the targets' clusters, if it is large or holds secrets. What it returns is safe to put in a workflow's history. */
  prepare(source: RolloutSource, options: RolloutOptions = {}): Promise<PreparedRollout> {
    return this.withTargets(source, options, (given, targets) => prepare(given, targets, options, false));
  }

  /** What it would change in every target, with secrets masked. It writes nothing, and needs no Temporal. */
  diff(source: RolloutSource | ReadRollout, options: RolloutOptions & SomeTargets = {}): Promise<RolloutDiff> {
    const diffOf = async (each: LoadedTarget): Promise<TargetDiff> => {
      const {
        context: { outage, previews },
        loaded,
        request,
      } = each;
      if (outage) return { ...placeOf(each), outage };
      const { diff } = await previews.diff(request);
      return { ...placeOf(each), diff: { ...diff, warnings: [...loaded.warnings, ...diff.warnings] } };
    };
    return this.withTargets(source, options, async ({ warnings }, targets) =>
      groupDiffs(await forEachTarget(targets, diffOf), warnings),
    );
  }

  /** A Rollout in which each target has its saved diff. Deploying it makes exactly these changes, or is refused. */
  saveDiff(
    source: RolloutSource | ReadRollout,
    options: RolloutOptions = {},
  ): Promise<{ saved: Rollout; diff: RolloutDiff }> {
    return this.withTargets(source, options, (given, targets) => saveDiffs(given, targets, options.commit));
  }

  /** Each target's steps and their objects. Charts are rendered without the clusters. */
  render(
    source: RolloutSource | ReadRollout,
    options: RolloutOptions & SomeTargets = {},
  ): Promise<{ targets: { name: string; steps: Step[] }[]; warnings: Problem[] }> {
    return this.withTargets(source, options, async (given, targets) => {
      const all = await forEachTarget(targets, async (each) => ({
        ...placeOf(each),
        ...(await each.context.inputs.show(each.loaded)),
      }));
      return {
        targets: all.map(({ name, steps }) => ({ name, steps })),
        warnings: [
          ...given.warnings,
          ...byTargets(all.map(({ name, namespace, warnings }) => [name, inAnyNamespace(warnings, namespace)])),
        ],
      };
    });
  }

  /** Undoes the Rollout that runs, or else the last that changed anything. Those that are queued are cancelled. */
  async startRollback(name: string, { namespace, onCancel, ...request }: RollbackRequest = {}): Promise<RolloutHandle> {
    const [runs, by] = [await this.runs(), request.by ?? (await this.user())];
    const queued = await runs.queued(name, namespace);
    if (queued.length > 0) {
      await runs.requireUndoable(name, namespace);
      onCancel?.(queued.length);
      await runs.cancelQueue(name, queued);
    }
    const latest = await runs.latest(name, namespace);
    if (await latest.takesUndo(request)) return latest;
    return runs.startUndo(name, { by, ...optionsOfUndo(request) }, namespace);
  }

  /** The Rollouts of a name that wait for their turn, oldest first. */
  async queued(name: string, { namespace }: InNamespace = {}): Promise<RolloutHandle[]> {
    return (await this.runs()).queued(name, namespace);
  }

  /** Returns how many there were. */
  async cancelQueued(name: string, { namespace }: InNamespace = {}): Promise<number> {
    const runs = await this.runs();
    const queued = await runs.queued(name, namespace);
    if (queued.length > 0) await runs.cancelQueue(name, queued);
    return queued.length;
  }

  /** The last Rollout of a name that has had its turn, running or ended. Throws `NotFound`. */
  async latest(name: string, { namespace }: InNamespace = {}): Promise<RolloutHandle> {
    return (await this.runs()).latest(name, namespace);
  }

  /** The Rollout of a name that runs, or else the next in its queue, or else the last. Throws `NotFound`. */
  async get(name: string, { namespace }: InNamespace = {}): Promise<RolloutHandle> {
    return (await this.runs()).current(name, namespace);
  }

  /** The Rollouts of a name that Temporal still knows, oldest first. */
  async history(name: string, { namespace }: InNamespace = {}): Promise<RolloutRecord[]> {
    return (await this.runs()).history(name, namespace);
  }

  private async withTargets<T>(
    source: RolloutSource | ReadRollout,
    options: RolloutOptions & SomeTargets,
    task: (given: LoadedRollout, targets: LoadedTarget[]) => Promise<T>,
  ): Promise<T> {
    if (typeof source === 'object' && 'given' in source) return task(source.given, source.targets);
    const { name, baseDir, skipWorkerCheck, targets, values, params, ...others } = options;
    const shared = { ...others, params: { ...values, ...params } };
    const given = await withOwnSecrets(await loadRollout(source, { name, baseDir }));
    const warnings = locating(given.locate, () => {
      refuseAny(overriddenIn(given.rollout, params));
      return [...given.warnings, ...overriddenIn(given.rollout, values).map(given.locate)];
    });
    const contexts = new Contexts(this.options);
    try {
      const loaded = await loadTargets(contexts, given, shared, this.options.taskQueue ?? DEFAULT_TASK_QUEUE, targets);
      return await task({ ...given, warnings }, loaded);
    } finally {
      contexts.close();
    }
  }

  /** What Temporal knows of Rollouts, for those who build on them. */
  async runs(): Promise<RolloutRuns> {
    const [{ RolloutRuns }, runs] = await Promise.all([import('./runs.js'), this.connect()]);
    return new RolloutRuns(runs, this.user);
  }
}

async function prepare(
  given: LoadedRollout,
  targets: LoadedTarget[],
  request: RolloutOptions,
  isSingleUse: boolean,
): Promise<PreparedRollout> {
  // Parameters are in each target's input by now, and may be secret.
  const { name, namespace, baseDir, step, skipWorkerCheck, values, params, by, ...shared } = request;
  const { settled } = targets[0]?.loaded ?? {};
  const options = {
    ...shared,
    commit: shared.commit ?? (settled ? settled.commit : given.files && (await commitOf(given.files))),
  };
  const { metadata } = given.rollout;
  const rollout = { ...given.rollout, metadata: { ...metadata, namespace: namespace ?? metadata.namespace } };
  const input = { resource: await storeInputs(rollout, targets, isSingleUse), options };
  const warningsOf = ({ target, context: { outage }, loaded }: LoadedTarget): [string, Problem[]] => [
    target.name,
    [...loaded.warnings, ...(outage ? [{ message: `its cluster cannot be reached from here: ${outage}` }] : [])],
  ];
  const isUnused = namespace && targets.every((each) => placeOf(each).namespace !== namespace);
  const unused = isUnused
    ? [{ message: `every target names its own namespace, so ${namespace} serves only to find this Rollout by` }]
    : [];
  return { input, warnings: [...given.warnings, ...unused, ...byTargets(targets.map(warningsOf))] };
}
