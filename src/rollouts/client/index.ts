import { commitOf } from '../../client/authorship.js';
import type { ClientOptions } from '../../client/client.js';
import type { SourceOptions } from '../../client/inputs.js';
import type { Runs } from '../../client/runs.js';
import type { DeployOptions } from '../../protocol/options.js';
import type { Problem } from '../../protocol/problems.js';
import { DEFAULT_TASK_QUEUE, type ResourceWithOptions } from '../../protocol/workflows.js';
import { byTargets, type RolloutProgress } from '../protocol.js';
import type { Rollout } from '../schema.js';
import { groupDiffs, type RolloutDiff, type TargetDiff } from './diff.js';
import type { RolloutHandle } from './handle.js';
import { loadRollout, type LoadedRollout, type RolloutSource } from './load.js';
import { forEachTarget, loadTargets, storeInputs } from './prepare.js';
import type { RolloutRecord, RolloutRuns } from './runs.js';
import { Contexts, type LoadedTarget } from './targets.js';

/** The deploy options hold for every target, unless the target's own `options` or `params` say otherwise. */
export type RolloutOptions = Omit<DeployOptions, 'dryRun'> & SourceOptions & { skipWorkerCheck?: boolean };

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

  /** Starting the same again attaches to it. While another of its name runs, this throws `Busy`. */
  start(source: RolloutSource, options: RolloutOptions = {}): Promise<RolloutHandle> {
    return this.withTargets(source, options, async (given, targets) => {
      if (!options.skipWorkerCheck) await (await this.connect()).requireWorker(', or name its queue with --task-queue');
      const { input, warnings } = await prepare(given, targets, options);
      const origin = { warnings, locate: targets[0]?.loaded.locate ?? given.locate };
      const by = options.by ?? (await this.user());

      return (await this.runs()).start(input, { by, origin, waits: options.ifBusy === 'wait' });
    });
  }

  /** Stores the source in every target's cluster. What it returns is safe to put in a workflow's history. */
  prepare(source: RolloutSource, options: RolloutOptions = {}): Promise<PreparedRollout> {
    return this.withTargets(source, options, (given, targets) => prepare(given, targets, options));
  }

  /** What it would change in every target, with secrets masked. It writes nothing, and needs no Temporal. */
  diff(source: RolloutSource, options: RolloutOptions = {}): Promise<RolloutDiff> {
    const diffOf = async ({ target: { name }, context, loaded, request }: LoadedTarget): Promise<TargetDiff> => {
      const { namespace } = loaded.reading.release;
      if (context.outage) return { name, namespace, outage: context.outage };
      const { diff } = await context.previews.diff(request);
      return { name, namespace, diff: { ...diff, warnings: [...loaded.warnings, ...diff.warnings] } };
    };
    return this.withTargets(source, options, async (_given, targets) =>
      groupDiffs(await forEachTarget(targets, diffOf)),
    );
  }

  /** The latest Rollout of a name, running or ended. Throws `NotFound`. */
  async get(name: string): Promise<RolloutHandle> {
    return (await this.runs()).latest(name);
  }

  /** The Rollouts of a name that Temporal still knows, oldest first. */
  async history(name: string): Promise<RolloutRecord[]> {
    return (await this.runs()).history(name);
  }

  private async withTargets<T>(
    source: RolloutSource,
    options: RolloutOptions,
    task: (given: LoadedRollout, targets: LoadedTarget[]) => Promise<T>,
  ): Promise<T> {
    const { name, baseDir, skipWorkerCheck, ...shared } = options;
    const given = loadRollout(source, { name, baseDir });
    const contexts = new Contexts(this.options);
    try {
      return await task(
        given,
        await loadTargets(contexts, given, shared, this.options.taskQueue ?? DEFAULT_TASK_QUEUE),
      );
    } finally {
      contexts.close();
    }
  }

  private async runs(): Promise<RolloutRuns> {
    const [{ RolloutRuns }, runs] = await Promise.all([import('./runs.js'), this.connect()]);
    return new RolloutRuns(runs, this.user);
  }
}

async function prepare(
  given: LoadedRollout,
  targets: LoadedTarget[],
  request: RolloutOptions,
): Promise<PreparedRollout> {
  // Parameters are in each target's input by now, and may be secret.
  const { name, namespace, baseDir, step, skipWorkerCheck, params, by, ...shared } = request;
  const options = { ...shared, commit: shared.commit ?? (given.files && (await commitOf(given.files))) };
  const input = { resource: await storeInputs(given.rollout, targets), options };
  const warningsOf = ({ target, context: { outage }, loaded }: LoadedTarget): [string, Problem[]] => [
    target.name,
    [...loaded.warnings, ...(outage ? [{ message: `the input was not stored: ${outage}` }] : [])],
  ];
  return { input, warnings: byTargets(targets.map(warningsOf)) };
}
