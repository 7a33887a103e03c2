import type { V1PolicyRule } from '@kubernetes/client-node';
import type { KubeObject, StepInput } from '../../plan/blueprint.js';
import { ROLE, ROLE_BINDING, SERVICE_ACCOUNT } from '../shared/objects.js';
import { nameOf } from './parts.js';

const READ = ['get', 'list', 'watch'];
const READ_WRITE = [...READ, 'create', 'update', 'patch', 'delete', 'deletecollection'];

const withStatus = (...resources: string[]): string[] => resources.flatMap((each) => [each, `${each}/status`]);

const OBSERVED = [
  { apiGroups: ['kubeflow.org'], resources: withStatus('tfjobs', 'pytorchjobs', 'notebooks') },
  { apiGroups: [''], resources: ['pods', 'pods/log', 'services', 'persistentvolumeclaims', 'events', 'configmaps'] },
];

export const SERVER_RULES: V1PolicyRule[] = [
  ...OBSERVED,
  { apiGroups: ['apps'], resources: withStatus('deployments') },
  { apiGroups: ['traefik.containo.us'], resources: ['ingressroutes', 'middlewares'] },
  { apiGroups: ['machinelearning.seldon.io'], resources: ['seldondeployments'] },
  { apiGroups: ['networking.istio.io'], resources: ['virtualservices'] },
].map((rule) => ({ ...rule, verbs: READ_WRITE }));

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

export function rbacStep(namespace: string): StepInput {
  const server = nameOf('server');
  const observing = OBSERVED.map((rule) => ({ ...rule, verbs: READ }));
  return {
    name: 'rbac',
    objects: [
      { ...SERVICE_ACCOUNT, metadata: { name: server } },
      ...grant(server, server, namespace, SERVER_RULES),
      ...grant('submarine-observer', 'default', namespace, observing),
    ],
  };
}
