import type { ClientOptions, Falsework } from '../client/client.js';
import type { Runs } from '../client/runs.js';
import { remembered } from '../collections.js';
import { KubeconfigError } from '../kube/errors.js';
import { Rollouts } from '../rollouts/client/index.js';
import { Contexts } from '../rollouts/client/targets.js';
import type { LoadedFleet } from './load.js';
import { placesOf, rolloutNameOf, type Deployment, type Place, type PlaceDefaults } from './places.js';
import type { FleetStatus, StatusOptions } from './standing.js';
import { statusOfFleet } from './status.js';

/** Where a Fleet's releases are, and the way to their clusters and task queues. */
export class FleetAccess {
  private readonly places = new Map<string, Promise<Place[]>>();

  constructor(
    readonly file: LoadedFleet,
    private readonly options: ClientOptions,
    readonly client: Falsework,
  ) {}

  get defaults(): PlaceDefaults {
    const namespaceOf = (context?: string): string | undefined => {
      try {
        return this.client.sources.clusterAt(context).kube.defaultNamespace;
      } catch (error) {
        // Whoever goes on to that cluster is told.
        if (!(error instanceof KubeconfigError)) throw error;
      }
    };
    return { taskQueue: this.options.taskQueue, namespaceOf };
  }

  placesOf(deployment: Deployment): Promise<Place[]> {
    return remembered(this.places, rolloutNameOf(deployment), () => placesOf(deployment, this.defaults));
  }

  status(options: StatusOptions): Promise<FleetStatus> {
    return statusOfFleet(this.file, this.client.sources, (deployment) => this.placesOf(deployment), options);
  }

  async withContexts<T>(task: (contexts: Contexts) => Promise<T>): Promise<T> {
    const contexts = new Contexts(this.options);
    return task(contexts).finally(() => contexts.close());
  }

  /** A Rollout runs on the client's own task queue if it has one, and else on that of a target which answers. */
  async rolloutsFor(places: Place[], contexts: Contexts): Promise<Rollouts> {
    const taskQueue = this.options.taskQueue ?? (await firstReachable(places, contexts)).taskQueue;
    const runs = async (): Promise<Runs> => (await this.client.sources.runs()).on(taskQueue);
    return new Rollouts({ ...this.options, taskQueue }, runs, () => userFor(places, contexts));
  }
}

export async function userFor(places: Place[], contexts: Contexts): Promise<string | undefined> {
  return (await contexts.of(await firstReachable(places, contexts))).cluster.user();
}

async function firstReachable(places: Place[], contexts: Contexts): Promise<Place> {
  for (const place of places) if (!(await contexts.of(place)).outage) return place;
  return places[0] as Place;
}
