import { ENGINE_RULES, FEATURE_RULES, type Rule } from '../engine/permissions.js';
import { groupOf, type KindRef, type KubeObject } from '../protocol/objects.js';
import type { Kind } from './kinds.js';

/** The account that a resource acts as, in its own namespace. */
export const DEFAULT_ACCOUNT = 'falsework-deployer';

const READ = ['get', 'list', 'watch'];
/** An apply is a patch, and a create too if the object is new. */
const MANAGE = [...READ, 'create', 'patch', 'delete'];

/** All that a deploy of a kind needs in its namespace. */
function rulesFor({ creates = [], reads = [], grants = [] }: Kind): Rule[] {
  const on = ({ apiVersion, kind }: KindRef, verbs: string[]): Rule => ({
    apiGroups: [groupOf(apiVersion)],
    resources: [pluralOf(kind)],
    verbs,
  });
  return tidied([
    ...ENGINE_RULES,
    ...FEATURE_RULES,
    ...creates.map((kind) => on(kind, MANAGE)),
    ...reads.map((kind) => on(kind, READ)),
    ...grants.map((rule) => ({ apiGroups: [], resources: [], ...rule })),
  ]);
}

/** By Kubernetes' own convention, so that no cluster is needed. */
function pluralOf(kind: string): string {
  const name = kind.toLowerCase();
  if (name === 'endpoints') return name;
  return /(s|x|ch|sh)$/.test(name) ? `${name}es` : `${name.replace(/(?<=[^aeiou])y$/, 'ie')}s`;
}

export interface AccessOptions {
  namespace: string;
  serviceAccount: string;
  /** Other accounts to bind, such as a worker's own. */
  others?: { namespace: string; name: string }[];
}

/** The account, and for each kind a Role and its binding, so that a later kind adds to an earlier one. */
export function accessFor(kinds: Kind[], { namespace, serviceAccount, others = [] }: AccessOptions): KubeObject[] {
  const apiGroup = 'rbac.authorization.k8s.io';
  const account = { name: serviceAccount, namespace };
  const subjects = [account, ...others].map((each) => ({ kind: 'ServiceAccount', ...each }));
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: account, automountServiceAccountToken: false },
    ...kinds.flatMap((kind) => {
      const metadata = { name: `${serviceAccount}-${kind.plural}`, namespace };
      const roleRef = { apiGroup, kind: 'Role', name: metadata.name };
      return [
        { apiVersion: `${apiGroup}/v1`, kind: 'Role', metadata, rules: rulesFor(kind) },
        { apiVersion: `${apiGroup}/v1`, kind: 'RoleBinding', metadata, roleRef, subjects },
      ];
    }),
  ];
}

/** Names each resource once, and puts those of one group with the same verbs together. */
function tidied(given: Rule[]): Rule[] {
  const permissions = given.flatMap(({ apiGroups, resources, verbs }) =>
    apiGroups.flatMap((group) => resources.map((resource) => ({ group, resource, verbs }))),
  );
  const rules = new Map<string, Rule>();
  for (const { group, resource } of permissions) {
    const same = permissions.filter((each) => each.group === group && each.resource === resource);
    const verbs = [...new Set(same.flatMap((each) => each.verbs))].sort();
    const key = [group, ...verbs].join();
    const resources = [...new Set([...(rules.get(key)?.resources ?? []), resource])].sort();
    rules.set(key, { apiGroups: [group], resources, verbs });
  }
  return [...rules.values()].sort((a, b) => String(a.apiGroups).localeCompare(String(b.apiGroups)));
}
