import { stat } from 'node:fs/promises';
import { LRUCache } from 'lru-cache';
import { Falsework } from '../../client/client.js';
import { NotFound } from '../../client/errors.js';
import { RunHandle } from '../../client/handle.js';
import type { Fleet, FleetTarget } from '../../fleet/fleet.js';
import { parse } from '../../plan/issues.js';
import { dnsLabel } from '../../protocol/options.js';
import { refuse } from '../../protocol/problems.js';
import { DEFAULT_TASK_QUEUE } from '../../protocol/workflows.js';
import { RolloutHandle } from '../../rollouts/client/handle.js';
import type { RolloutProgress } from '../../rollouts/protocol.js';
import type { Subject } from '../api.js';

export interface Located extends Pick<FleetTarget, 'client' | 'release' | 'serviceAccount'> {
  environment?: { name: string; targets: string[] };
  /** For people. */
  place: string;
  /** The flags that name it to a command for one release. */
  flags: string[];
}

/** Finds what a request is about, through the viewer's own client. */
export class Sources {
  private loaded?: { modifiedAt: number; fleet: Promise<Fleet> };
  /** A handle keeps its last answer for as long as its run is unchanged, and so saves Temporal the query. */
  private readonly handles = new LRUCache<string, RunHandle<unknown> | RolloutHandle>({ max: 200 });

  constructor(
    readonly client: Falsework,
    readonly settings: { fleetFile?: string; context?: string; namespace?: string; taskQueue?: string },
  ) {}

  /** The file is read again when it has changed. */
  async fleet(): Promise<Fleet | undefined> {
    const { fleetFile } = this.settings;
    if (fleetFile === undefined) return undefined;
    const modifiedAt = (await stat(fleetFile).catch(() => undefined))?.mtimeMs ?? 0;
    if (this.loaded?.modifiedAt !== modifiedAt) this.loaded = { modifiedAt, fleet: this.client.fleet(fleetFile) };
    return this.loaded.fleet;
  }

  async requireFleet(): Promise<Fleet> {
    return (await this.fleet()) ?? refuse('this needs a Fleet');
  }

  fleetFlags(env: string): string[] {
    return ['--env', env, '--fleet', this.settings.fleetFile ?? ''];
  }

  async locate({ scope, name }: Subject): Promise<Located> {
    const fleet = await this.fleet();
    if (!fleet) {
      const release = { name, namespace: parse(dnsLabel, scope, ['namespace']) };
      return {
        client: this.client,
        release,
        place: `namespace ${scope} of ${this.settings.context ? `context ${this.settings.context}` : 'the current context'}`,
        flags: ['-n', scope, ...contextFlags(this.settings.context)],
      };
    }
    const environment = fleet.environments.find(({ targets }) => targets.includes(scope));
    const [target] = environment ? await fleet.targets(name, { env: environment.name, targets: [scope] }) : [];
    if (!target || !environment) throw new NotFound(`The Fleet has no release ${name} in a target ${scope}.`);
    const { release, context = this.settings.context, taskQueue } = target;
    const flags = ['-n', release.namespace, ...contextFlags(context), '--task-queue', taskQueue];
    return {
      ...target,
      environment,
      place: `target ${scope} of ${environment.name}, namespace ${release.namespace}`,
      flags,
    };
  }

  async run(
    { client, release }: Located,
    { workflowId, runId }: { workflowId: string; runId: string },
  ): Promise<RunHandle<unknown> | undefined> {
    const run = (this.handles.get(runId) as RunHandle<unknown> | undefined) ?? (await client.find(release, workflowId));
    return run?.info.runId === runId ? this.kept(run) : undefined;
  }

  async rollout(name: string): Promise<RolloutHandle> {
    const { rollouts } = await this.clientOfRollout(name);
    return this.kept(await rollouts.get(name, { namespace: this.settings.namespace }));
  }

  /** Its cluster says who the viewer is, and its task queue runs an undo. */
  async clientOfRollout(name: string): Promise<Falsework> {
    const fleet = await this.soundFleet();
    const own = fleet?.ofRollout(name);
    const [first] = fleet && own ? await fleet.targets(own.release, own) : [];
    return first?.client ?? this.client;
  }

  /** A Rollout knows a cluster only by its task queue. */
  async scopesOf({ name, targets }: RolloutProgress): Promise<Record<string, string>> {
    const { fleetFile, taskQueue = DEFAULT_TASK_QUEUE } = this.settings;
    if (fleetFile === undefined)
      return Object.fromEntries(
        targets.filter((each) => each.taskQueue === taskQueue).map((each) => [each.name, each.namespace]),
      );
    return Object.fromEntries(
      (await this.soundFleet())?.ofRollout(name) ? targets.map((each) => [each.name, each.name]) : [],
    );
  }

  /** A Rollout can be steered while someone is editing the file. */
  private soundFleet(): Promise<Fleet | undefined> {
    return this.fleet().catch(() => undefined);
  }

  private kept<Handle extends RunHandle<unknown> | RolloutHandle>(handle: Handle): Handle {
    if (!this.handles.has(handle.info.runId)) this.handles.set(handle.info.runId, handle);
    return this.handles.get(handle.info.runId) as Handle;
  }
}

export function contextFlags(context: string | undefined): string[] {
  return context ? ['--context', context] : [];
}
