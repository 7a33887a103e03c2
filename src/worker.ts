import { NativeConnection, Runtime, Worker, type WorkerInterceptors } from '@temporalio/worker';
import { createActivities, surroundingsOf, type Surroundings } from './activities/index.js';
import { builtInBlueprints } from './blueprints/index.js';
import { withEncryption, workerIdentity } from './client/encryption.js';
import { temporalClient, temporalSettings, unreachable, type TemporalOptions } from './client/temporal.js';
import { Engine } from './engine/engine.js';
import { checkCluster } from './engine/observe/cluster.js';
import { HelmRenderer } from './helm/renderer.js';
import type { KubeconfigSource } from './kube/credentials.js';
import { Kube } from './kube/kube.js';
import type { Blueprint } from './plan/blueprint.js';
import { messageOf } from './protocol/problems.js';
import { DEFAULT_TASK_QUEUE } from './protocol/workflows.js';
import { upgradeOpenRollouts } from './rollouts/upgrade.js';
import { createRolloutActivities } from './rollouts/worker/activities.js';
import { RolloutTargets } from './rollouts/worker/targets.js';
import { laterRunsOn } from './worker/later-runs.js';
import { OrphanSweeper } from './worker/orphans.js';
import { pendingActivitiesOn, runLookupOn } from './worker/runs.js';
import { offerSearchAttributes } from './worker/search-attribute.js';
import { webhookAt } from './worker/webhook.js';
import { workflowCodeFor } from './worker/workflow-code.js';

export interface WorkerOptions extends KubeconfigSource, TemporalOptions {
  /** `falsework` by default. Give each cluster its own. */
  taskQueue?: string;
  /** Your own, besides the built-in ones. */
  blueprints?: Blueprint[];
  /** The most requests in flight to the API server, watches aside. 16 by default. */
  maxRequests?: number;
  /** Checks may fetch only URLs that lie under these. None by default. */
  allowedUrls?: string[];
  /** The Helm that renders charts: the one on PATH by default, or a path, or a way to find it. `false` refuses charts. */
  helm?: boolean | string | (() => Promise<string>);
  /** Your own, such as for tracing. */
  interceptors?: WorkerInterceptors;
  /** A webhook, such as Slack's, that is told of requests for approval and of how runs end. */
  notify?: string;
}

export interface RunningWorker {
  taskQueue: string;
  temporalAddress: string;
  /** The API server's URL. */
  server: string;
  /** Settles when the worker has stopped. */
  done: Promise<void>;
  /** For health checks. */
  isPolling(): boolean;
  /** Hands its work to the other workers, or leaves it for the next one. No run is cancelled. */
  stop(): Promise<void>;
}

export { withEncryption };
export { workflowBundle } from './worker/workflow-code.js';

/** Starts a worker in this process. */
export async function startWorker(options: WorkerOptions = {}): Promise<RunningWorker> {
  const { kubeconfig, context, helm, maxRequests, blueprints = [], taskQueue = DEFAULT_TASK_QUEUE } = options;
  const allowedUrls = (options.allowedUrls ?? []).map((url) => new URL(url).href);
  const dataConverter = withEncryption(options.dataConverter, options.payloadKeys);
  const { address, namespace, connection: settings } = temporalSettings(options);
  const server = { temporalAddress: address, temporalNamespace: namespace };
  const post = options.notify ? webhookAt(options.notify, server) : undefined;
  const { metricMeter, logger } = Runtime.instance();
  const retries = metricMeter.createCounter(
    'falsework_api_retries_total',
    undefined,
    'Requests to the API server that failed in passing',
  );
  const kube = Kube.connect({ kubeconfig, context, maxRequests, onRetry: ({ code }) => retries.add(1, { code }) });
  await checkCluster(kube, undefined);
  const connection = await NativeConnection.connect(settings).catch((error: unknown) => {
    throw unreachable(address, error);
  });
  const client = await temporalClient({ ...options, interceptors: undefined }, () => Promise.resolve(connection));
  const lookUp = runLookupOn(client);
  const engine = new Engine({
    kube,
    allowedUrls,
    blueprints: [...blueprints, ...builtInBlueprints],
    lookUp,
    laterRuns: laterRunsOn(client, taskQueue, logger),
    renderer: new HelmRenderer({ helm }),
  });
  const orphans = new OrphanSweeper(client, taskQueue, lookUp, logger);
  const [pending, searchAttributes] = [pendingActivitiesOn(client), await offerSearchAttributes(connection, namespace)];
  const surroundings = (): Promise<Surroundings> => surroundingsOf({ ...server, searchAttributes, post });
  await upgradeOpenRollouts(client, taskQueue, logger).catch((error: unknown) => {
    logger.error('Cannot take up the Rollouts of an earlier version, if there are any. They wait for the next worker', {
      cause: messageOf(error),
    });
  });
  const worker = await Worker.create({
    identity: workerIdentity(dataConverter),
    connection,
    namespace,
    taskQueue,
    dataConverter,
    interceptors: options.interceptors,
    ...workflowCodeFor(dataConverter, options.interceptors),
    activities: {
      ...createActivities({
        engine,
        ...server,
        lookUp,
        post,
        orphans,
        pending,
        searchAttributes,
      }),
      ...createRolloutActivities({
        targets: new RolloutTargets(engine, { kube, client, allowedUrls }),
        client,
        pending,
        surroundings,
      }),
    },
    // A wait costs a watch and a timer. With few slots, long ones would starve applies and cleanup.
    maxConcurrentActivityTaskExecutions: 20_000,
    maxConcurrentLocalActivityExecutions: 1000,
    maxCachedWorkflows: 500,
    // These two bound how long a cancellation, or a dead worker, goes unnoticed.
    maxHeartbeatThrottleInterval: 700,
    stickyQueueScheduleToStartTimeout: 1000,
  });
  const watches = metricMeter.createGauge('falsework_open_watches', 'int', undefined, 'Watches on the API server');
  const sampling = setInterval(() => watches.set(kube.openWatches), 1000).unref();
  const sweeping = new AbortController();
  void orphans.runUntil(sweeping.signal);
  const done = worker.run().finally(async () => {
    sweeping.abort();
    clearInterval(sampling);
    kube.close();
    await connection.close();
  });
  return {
    taskQueue,
    temporalAddress: address,
    server: kube.server,
    done,
    isPolling: () => worker.getState() === 'RUNNING',
    stop() {
      if (worker.getState() === 'RUNNING') worker.shutdown();
      return done;
    },
  };
}
