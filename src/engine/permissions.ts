export interface Rule {
  apiGroups: string[];
  resources: string[];
  resourceNames?: string[];
  verbs: string[];
}

/** What a run needs in its release's namespace, besides the right to manage the Plan's own objects. */
export const ENGINE_RULES: Rule[] = [
  { apiGroups: [''], resources: ['secrets'], verbs: ['get', 'list', 'create', 'update', 'patch', 'delete'] },
  { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['get', 'create', 'patch', 'delete'] },
  { apiGroups: [''], resources: ['pods', 'events'], verbs: ['list', 'watch'] },
  { apiGroups: ['apps'], resources: ['replicasets'], verbs: ['list', 'watch'] },
  { apiGroups: [''], resources: ['pods/log'], verbs: ['get'] },
];

/** What only some Plans need there: to capture files, to track and delete claims, to yield to an autoscaler. */
export const FEATURE_RULES: Rule[] = [
  { apiGroups: [''], resources: ['pods'], verbs: ['get'] },
  // The release's summary, for those who may read no Secret.
  { apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'create', 'patch', 'delete'] },
  // The operator watches the release's record.
  { apiGroups: [''], resources: ['secrets'], verbs: ['watch'] },
  // A broken pod of a StatefulSet blocks its own fix until it is deleted.
  { apiGroups: [''], resources: ['pods'], verbs: ['delete'] },
  // An exec over a WebSocket is a get, and on some servers a create as well.
  { apiGroups: [''], resources: ['pods/exec'], verbs: ['get', 'create'] },
  { apiGroups: [''], resources: ['persistentvolumeclaims'], verbs: ['get', 'list'] },
  // A check reaches a Service through the API server's proxy.
  { apiGroups: [''], resources: ['services/proxy'], verbs: ['get'] },
  // Members are evicted within their budgets, asked over HTTP, and have claims that grow or are left over.
  { apiGroups: [''], resources: ['pods/eviction'], verbs: ['create'] },
  { apiGroups: [''], resources: ['pods/proxy'], verbs: ['get', 'create', 'update', 'delete'] },
  { apiGroups: [''], resources: ['persistentvolumeclaims'], verbs: ['patch', 'delete'] },
  { apiGroups: ['policy'], resources: ['poddisruptionbudgets'], verbs: ['list'] },
  // A claim is deleted only if these show that nothing uses it.
  { apiGroups: ['apps'], resources: ['deployments', 'statefulsets', 'daemonsets'], verbs: ['list'] },
  { apiGroups: ['batch'], resources: ['jobs', 'cronjobs'], verbs: ['list'] },
  { apiGroups: ['autoscaling'], resources: ['horizontalpodautoscalers'], verbs: ['list'] },
];

/** What a worker reads as itself, whichever account a run acts as: the cluster's identity, and blueprints' facts. */
export const WORKER_RULES: Rule[] = [
  { apiGroups: [''], resources: ['namespaces'], resourceNames: ['kube-system'], verbs: ['get'] },
  { apiGroups: [''], resources: ['nodes'], verbs: ['list'] },
  { apiGroups: ['storage.k8s.io'], resources: ['storageclasses'], verbs: ['get'] },
  { apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'], verbs: ['get'] },
  // For the NodePool blueprint.
  { apiGroups: ['apps.openyurt.io'], resources: ['nodepools'], verbs: ['list'] },
];
