import type { KindRef } from '../kube/discovery.js';
import { groupOf, type KubeObject } from '../protocol/objects.js';
import type { Kind } from './kinds.js';

/** Verbs on one resource, as RBAC spells them. */
export interface Permission {
  /** Empty for the core group. */
  group: string;
  /** Such as `secrets` or `pods/log`. */
  resource: string;
  verbs: string[];
  /** Only the object of this name. */
  name?: string;
}

export type Need = Permission & { why: string };

/** The account that a resource acts as, in its own namespace. */
export const DEFAULT_ACCOUNT = 'falsework-deployer';

const READ = ['get', 'list', 'watch'];
/** An apply is a patch, and a create too if the object is new. */
const MANAGE = [...READ, 'create', 'patch', 'delete'];

/** What any run needs in its release's namespace, besides the kinds in its Plan. */
export const ENGINE_PERMISSIONS: Need[] = [
  {
    group: '',
    resource: 'secrets',
    verbs: ['get', 'list', 'create', 'update', 'patch', 'delete'],
    why: "to keep the release's record and revisions",
  },
  {
    group: 'coordination.k8s.io',
    resource: 'leases',
    verbs: ['get', 'create', 'patch', 'delete'],
    why: 'to lock the release',
  },
  { group: '', resource: 'pods', verbs: READ, why: 'to see why a workload is not ready' },
  { group: 'apps', resource: 'replicasets', verbs: ['list', 'watch'], why: "to find a Deployment's current pods" },
  { group: '', resource: 'events', verbs: ['list', 'watch'], why: 'to see why a pod does not start' },
  { group: '', resource: 'pods/log', verbs: ['get'], why: "to show a failed container's last lines" },
  // Over a WebSocket it is a get, and from Kubernetes 1.35 a create as well.
  { group: '', resource: 'pods/exec', verbs: ['get', 'create'], why: 'to capture files from a pod' },
  { group: '', resource: 'persistentvolumeclaims', verbs: ['get', 'list'], why: "to track a StatefulSet's claims" },
  {
    group: 'autoscaling',
    resource: 'horizontalpodautoscalers',
    verbs: ['list'],
    why: 'to leave replicas to an autoscaler',
  },
];

/** What a worker reads as itself, outside any namespace, whichever account a run acts as. */
export const WORKER_PERMISSIONS: Need[] = [
  { group: '', resource: 'namespaces', name: 'kube-system', verbs: ['get'], why: 'to tell which cluster this is' },
  { group: '', resource: 'nodes', verbs: ['list'], why: 'for Curve, and for forEach.nodeLabel' },
  { group: 'storage.k8s.io', resource: 'storageclasses', verbs: ['get'], why: 'to know when a claim can be bound' },
  {
    group: 'apiextensions.k8s.io',
    resource: 'customresourcedefinitions',
    verbs: ['get'],
    why: 'for Submarine and YurtAppDaemon',
  },
  { group: 'apps.openyurt.io', resource: 'nodepools', verbs: ['list'], why: 'for YurtAppDaemon' },
];

/** All that a deploy of a kind needs in its namespace. */
export function permissionsFor({ creates = [], reads = [], grants = [] }: Kind): Permission[] {
  const on = (kind: KindRef, verbs: string[]): Permission => ({
    group: groupOf(kind.apiVersion),
    resource: pluralOf(kind.kind),
    verbs,
  });
  return [
    ...ENGINE_PERMISSIONS,
    ...creates.map((kind) => on(kind, MANAGE)),
    ...reads.map((kind) => on(kind, READ)),
    ...grants.flatMap(({ apiGroups = [], resources = [], verbs }) =>
      apiGroups.flatMap((group) => resources.map((resource) => ({ group, resource, verbs }))),
    ),
  ];
}

/** By Kubernetes' own convention, so that no cluster is needed. */
function pluralOf(kind: string): string {
  const name = kind.toLowerCase();
  if (name === 'endpoints') return name;
  return /(s|x|ch|sh)$/.test(name) ? `${name}es` : `${name.replace(/(?<=[^aeiou])y$/, 'ie')}s`;
}

export interface Grantee {
  namespace: string;
  serviceAccount: string;
  /** Other accounts to bind, such as a worker's own. */
  others?: { namespace: string; name: string }[];
}

/** The account, and for each kind a Role and its binding, so that a later kind adds to an earlier one. */
export function accessFor(kinds: Kind[], { namespace, serviceAccount, others = [] }: Grantee): KubeObject[] {
  const apiGroup = 'rbac.authorization.k8s.io';
  const account = { name: serviceAccount, namespace };
  const subjects = [account, ...others].map((each) => ({ kind: 'ServiceAccount', ...each }));
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: account, automountServiceAccountToken: false },
    ...kinds.flatMap((kind) => {
      const metadata = { name: `${serviceAccount}-${kind.plural}`, namespace };
      const roleRef = { apiGroup, kind: 'Role', name: metadata.name };
      return [
        { apiVersion: `${apiGroup}/v1`, kind: 'Role', metadata, rules: rulesOf(permissionsFor(kind)) },
        { apiVersion: `${apiGroup}/v1`, kind: 'RoleBinding', metadata, roleRef, subjects },
      ];
    }),
  ];
}

interface Rule {
  apiGroups: [string];
  resources: string[];
  verbs: string[];
}

/** Names each resource once, and puts those of one group with the same verbs together. */
function rulesOf(permissions: Permission[]): Rule[] {
  const rules = new Map<string, Rule>();
  for (const { group, resource } of permissions) {
    const same = permissions.filter((each) => each.group === group && each.resource === resource);
    const verbs = [...new Set(same.flatMap((each) => each.verbs))].sort();
    const key = [group, ...verbs].join();
    const resources = [...new Set([...(rules.get(key)?.resources ?? []), resource])].sort();
    rules.set(key, { apiGroups: [group], resources, verbs });
  }
  return [...rules.values()].sort((a, b) => a.apiGroups[0].localeCompare(b.apiGroups[0]));
}
