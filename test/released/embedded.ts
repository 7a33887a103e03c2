import { startProxy } from '../durability/proxy.js';
import { configMap, job, plan, step } from '../support/index.js';

const KUBE_SYSTEM = {
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name: 'kube-system', uid: '00000000-0000-4000-8000-000000000000' },
};

/** `--embedded` keeps its state by cluster. With this kubeconfig, every sandbox is the same cluster. */
export async function sameCluster() {
  const headers = { 'content-type': 'application/json' };
  const { kubeconfig } = await startProxy(({ path }, forward) =>
    path === '/api/v1/namespaces/kube-system'
      ? { statusCode: 200, headers, text: JSON.stringify(KUBE_SYSTEM) }
      : forward(),
  );
  return kubeconfig;
}

/** It stops at an approval, which no timeout ends however old the run gets. */
export const embeddedPlan = (namespace) =>
  plan(namespace, [
    step('migrate', [job('migrate')]),
    step('web', [configMap('conf')], { needs: ['migrate'], approval: true }),
  ]);
