import type { V1PolicyRule } from '@kubernetes/client-node';
import type { KubeObject, StepInput } from '../../plan/blueprint.js';
import { ROLE, ROLE_BINDING, SERVICE_ACCOUNT } from '../shared/objects.js';
import { nameOf } from './parts.js';

const READ = ['get', 'list', 'watch'];
const READ_WRITE = [...READ, 'create', 'update', 'patch', 'delete', 'deletecollection'];

const KINDS_OF_07 = ['tfjobs', 'pytorchjobs', 'notebooks'];
const KINDS_OF_08 = [...KINDS_OF_07, 'xgboostjobs'];

const CORE = {
  apiGroups: [''],
  resources: ['pods', 'pods/log', 'services', 'persistentvolumeclaims', 'events', 'configmaps'],
};

function kubeflow(is08: boolean, subresources: string[]): Omit<V1PolicyRule, 'verbs'> {
  const kinds = is08 ? KINDS_OF_08 : KINDS_OF_07;
  const resources = kinds.flatMap((kind) => [kind, ...subresources.map((each) => `${kind}/${each}`)]);
  return { apiGroups: ['kubeflow.org'], resources };
}

/** 0.7 gets none of the later rules, since whoever deploys a Role must hold all that it grants. */
export function serverRules(is08: boolean): V1PolicyRule[] {
  const managed = [
    kubeflow(is08, is08 ? ['status', 'finalizers'] : ['status']),
    CORE,
    { apiGroups: ['apps'], resources: ['deployments', 'deployments/status'] },
    { apiGroups: ['traefik.containo.us'], resources: ['ingressroutes', 'middlewares'] },
    { apiGroups: ['machinelearning.seldon.io'], resources: ['seldondeployments'] },
    { apiGroups: ['networking.istio.io'], resources: ['virtualservices'] },
  ].map((rule) => ({ ...rule, verbs: READ_WRITE }));
  // The server makes the Submarine the owner of each job, which some clusters allow only with this right.
  const owning = { apiGroups: ['submarine.apache.org'], resources: ['submarines/finalizers'], verbs: ['update'] };
  return is08 ? [...managed, owning] : managed;
}

function grant(name: string, account: string, namespace: string, rules: V1PolicyRule[]): KubeObject[] {
  return [
    { ...ROLE, metadata: { name }, rules },
    {
      ...ROLE_BINDING,
      metadata: { name },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name },
      subjects: [{ kind: 'ServiceAccount', name: account, namespace }],
    },
  ];
}

export function rbacStep(namespace: string, is08: boolean): StepInput {
  const server = nameOf('server');
  const observing = [kubeflow(is08, ['status']), CORE].map((rule) => ({ ...rule, verbs: READ }));
  return {
    name: 'rbac',
    objects: [
      { ...SERVICE_ACCOUNT, metadata: { name: server } },
      ...grant(server, server, namespace, serverRules(is08)),
      ...grant('submarine-observer', 'default', namespace, observing),
    ],
  };
}
