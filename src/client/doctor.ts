import { setTimeout as sleep } from 'node:timers/promises';
import { checkCluster } from '../engine/observe/cluster.js';
import { ENGINE_RULES } from '../engine/permissions.js';
import type { Kube } from '../kube/kube.js';
import { PLAN_API_VERSION } from '../plan/schema.js';
import type { KubeObject } from '../protocol/objects.js';
import { messageOf } from '../protocol/problems.js';
import { count, listSome } from '../protocol/text.js';
import type { ClusterAccess } from './cluster.js';
import { waitingRunsUrl } from './links.js';
import { Runs, type RunsOptions } from './runs.js';

export interface Check {
  subject: 'cluster' | 'permissions' | 'temporal' | 'workers';
  ok: boolean;
  message: string;
}

const ANSWER_MS = 10_000;

/** Checks all that a deploy to a namespace depends on. A check is left out if one that it needs has failed. */
export async function diagnose(cluster: ClusterAccess, options: RunsOptions, namespace: string): Promise<Check[]> {
  const checks: Check[] = [];
  const check = async (subject: Check['subject'], probe: () => Promise<string>): Promise<boolean> => {
    const outcome = await probe().then(
      (message) => ({ ok: true, message }),
      (error: unknown) => ({ ok: false, message: messageOf(error) }),
    );
    checks.push({ subject, ...outcome });
    return outcome.ok;
  };
  const hasCluster = await check(
    'cluster',
    async () => `${await checkCluster(cluster.kube, undefined)} at ${cluster.kube.server}`,
  );
  if (hasCluster) await check('permissions', () => permissions(cluster.kube, namespace));

  const connecting = Runs.connect(options);
  const hasTemporal = await check('temporal', async () => {
    const runs = await connecting;
    await runs.workers();
    const server = { temporalAddress: runs.address, temporalNamespace: runs.client.options.namespace };
    const link = waitingRunsUrl(server);
    return `namespace ${server.temporalNamespace} at ${runs.address}${link ? `\nruns that wait for a person: ${link}` : ''}`;
  });
  if (hasTemporal)
    await check('workers', async () =>
      workers(await connecting, namespace, hasCluster ? await cluster.identity() : undefined),
    );
  await connecting.then(
    (runs) => runs.close(),
    () => undefined,
  );
  return checks;
}

async function permissions(kube: Kube, namespace: string): Promise<string> {
  type Review = KubeObject<unknown, { allowed: boolean }>;
  const wanted = ENGINE_RULES.flatMap(({ apiGroups, resources, verbs }) =>
    apiGroups.flatMap((group) => resources.flatMap((path) => verbs.map((verb) => ({ group, path, verb })))),
  );
  const lacking = await Promise.all(
    wanted.map(async ({ group, path, verb }) => {
      const [resource, subresource] = path.split('/');
      const spec = { resourceAttributes: { namespace, group, resource, subresource, verb } };
      const review = {
        apiVersion: 'authorization.k8s.io/v1',
        kind: 'SelfSubjectAccessReview',
        metadata: { name: '' },
        spec,
      };
      return (await kube.create<Review>(review)).status?.allowed ? [] : [`${verb} ${path}`];
    }),
  );
  if (lacking.flat().length > 0)
    throw new Error(`in ${namespace}, this kubeconfig cannot ${lacking.flat().join(', ')}`);
  return `this kubeconfig has all that the engine itself needs in ${namespace}`;
}

/** A listed worker may be dead, on another cluster or short of rights. A dry run shows all three. */
async function workers(runs: Runs, namespace: string, cluster: string | undefined): Promise<string> {
  await runs.requireWorker();
  const release = { name: 'falsework-doctor', namespace };
  const objects = [{ apiVersion: 'v1', kind: 'Secret', metadata: { name: release.name } }];
  const plan = {
    apiVersion: PLAN_API_VERSION,
    kind: 'Plan',
    metadata: release,
    spec: { steps: [{ name: 'probe', objects }] },
  };
  const run = await runs.start({ verb: 'deploy', release, target: plan, options: { dryRun: true, cluster } });
  if (!(await Promise.race([run.result(), sleep(ANSWER_MS, undefined, { ref: false })]))) {
    await run.cancel();
    throw new Error(`no worker on "${runs.taskQueue}" finished a dry run within ${ANSWER_MS / 1000} s`);
  }
  const listed = await runs.workers();
  return `${count(listed.length, 'worker')} on "${runs.taskQueue}" (${listSome(listed)}), and a dry run passed`;
}
