import { parseRequest } from '../engine/request.js';
import type { Verb } from '../protocol/workflows.js';
import type { ClusterAccess } from './cluster.js';
import type { RunHandle } from './handle.js';
import type { SourceOptions } from './inputs.js';
import type { Runs, RunsOptions } from './runs.js';
import type { Origin } from './workflow-run.js';

export interface StartOptions {
  /** By default made from the input and options, so that starting the same again attaches to it. */
  workflowId?: string;
  /** Attaches to a run of that ID even if it has ended, so that the ID never runs twice. */
  once?: boolean;
  /** Starts the run even if no worker is on the queue. */
  skipWorkerCheck?: boolean;
  /** Has a successful run return its last progress too, so that `progress()` then needs no worker. */
  returnsProgress?: boolean;
}

/** Connects to Temporal on first use, and starts runs that say who started them and for which cluster. */
export class Starter {
  private connecting?: Promise<Runs>;

  constructor(
    private readonly cluster: ClusterAccess,
    private readonly options: RunsOptions,
  ) {}

  runs(): Promise<Runs> {
    this.connecting ??= import('./runs.js').then(({ Runs }) => Runs.connect(this.options));
    this.connecting.catch(() => (this.connecting = undefined));
    return this.connecting;
  }

  /** Asks Temporal and the cluster for all that a start needs. A caller may read its input meanwhile. */
  async prepare({ skipWorkerCheck, by }: StartOptions & { by?: string }): Promise<[Runs, string?, string?]> {
    const withWorker = async (runs: Runs): Promise<Runs> => {
      if (!skipWorkerCheck) await runs.requireWorker();
      return runs;
    };
    const [cluster, user] = [this.cluster.identity(), by ?? this.cluster.user()];
    return Promise.all([this.runs().then(withWorker), cluster, user]);
  }

  async start<Result>(
    verb: Verb,
    target: object,
    given: object,
    request: StartOptions & { by?: string },
    origin?: Origin,
  ): Promise<RunHandle<Result>> {
    const { release, options } = parseRequest(verb, target, given);
    const [runs, cluster, by] = await this.prepare({ ...request, by: options.by });
    const { workflowId, once, returnsProgress } = request;
    return runs.start({
      verb,
      release,
      target,
      options: { ...options, cluster: options.cluster ?? cluster, by },
      workflowId,
      once,
      returnsProgress,
      origin,
    });
  }

  async close(): Promise<void> {
    await (await this.connecting?.catch(() => undefined))?.close();
  }
}

/** The part of a request that the workflow takes as its options. */
export function runOptionsOf<Given extends SourceOptions & StartOptions>(
  request: Given,
): Omit<Given, 'name' | 'namespace' | 'baseDir' | 'step' | keyof StartOptions> {
  const { name, namespace, baseDir, step, workflowId, once, skipWorkerCheck, returnsProgress, ...options } = request;
  return options;
}
