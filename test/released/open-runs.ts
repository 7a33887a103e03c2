import { expect } from '@jest/globals';
import { startProxy } from '../durability/proxy.js';
import { waitingFor, workflowOf } from '../sandbox/durability/support.js';
import {
  configMap,
  unprobedDeployment,
  eventually,
  job,
  kube,
  plan,
  ref,
  setPodRules,
  step,
  stepIn,
} from '../support/index.js';

/** A kubeconfig for a worker that is to stall in the captures of some namespaces. Their exec requests get no answer. */
export async function stallingCaptures(isStalled) {
  const stalled = new Set();
  const { kubeconfig } = await startProxy(({ path }, forward) => {
    const [, namespace] = /namespaces\/(.*)\/pods\/.*\/exec$/.exec(path) ?? [];
    return namespace && isStalled(namespace) ? void stalled.add(namespace) : forward();
  });
  return { kubeconfig, reached: (namespace) => eventually(() => expect(stalled).toContain(namespace)) };
}

const FILES = { match: '^sync', files: { '/app.conf': 'captured' } };

/** Has a helper with a capture, a Job, a workload, and whatever objects are added. */
export const fullPlan = (namespace, { image = 'app:1', more = [], approval = false } = {}) =>
  plan(namespace, [
    step('sync', [unprobedDeployment('sync')], { temporary: true, capture: { from: 'sync', paths: ['/app.conf'] } }),
    step('migrate', [job('migrate')], { run: 'once' }),
    step(
      'web',
      [
        configMap('conf', { conf: { captured: { step: 'sync', path: '/app.conf' } } }),
        unprobedDeployment('web', { image }),
        ...more,
      ],
      { needs: ['sync', 'migrate'], ...(approval && { approval }) },
    ),
    step('farewell', [job('farewell')], { onDestroy: true }),
  ]);

export const serveFiles = (namespace, ...rules) => setPodRules(namespace, [FILES, ...rules]);

/** Each starts a deploy of `fullPlan`, and returns once it is held at that point. `unblock()` lets it go on. */
export const OPEN_RUNS = {
  async wait(client, namespace) {
    await serveFiles(namespace, { match: '^web', hold: true });
    const run = await client.startDeploy(fullPlan(namespace));
    await waitingFor(run, 'web');
    return { run, unblock: () => serveFiles(namespace) };
  },

  /** Needs a worker from `stallingCaptures`. Any other worker gets past the capture. */
  async capture(client, namespace, captures) {
    await serveFiles(namespace);
    const run = await client.startDeploy(fullPlan(namespace));
    await captures.reached(namespace);
    return { run, unblock: () => undefined };
  },

  async approval(client, namespace) {
    await serveFiles(namespace);
    const run = await client.startDeploy(fullPlan(namespace, { approval: true }));
    await stepIn(run, 'web', 'approval');
    await eventually(async () => expect((await workflowOf(run).describe()).raw.pendingActivities).toHaveLength(1));
    return { run, unblock: () => run.approve('web') };
  },

  async prune(client, namespace) {
    await serveFiles(namespace);
    const extra = configMap('extra', {}, { finalizers: ['example.com/hold'] });
    await client.deploy(fullPlan(namespace, { more: [extra] }));
    const run = await client.startDeploy(fullPlan(namespace));
    await waitingFor(run, '(prune)');
    const unblock = () => kube.patch(ref('ConfigMap', namespace, 'extra'), 'merge', { metadata: { finalizers: null } });
    return { run, unblock };
  },
};
