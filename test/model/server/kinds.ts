// What the API server and its controllers do that is particular to a kind.

const kind = (apiVersion, kind, name, namespaced = true) => ({ apiVersion, kind, name, namespaced });

export const BUILT_IN = [
  ...['ConfigMap', 'Secret', 'Service', 'Pod', 'Event', 'PersistentVolumeClaim'].map((each) =>
    kind('v1', each, `${each.toLowerCase()}s`),
  ),
  ...['Namespace', 'PersistentVolume', 'Node'].map((each) => kind('v1', each, `${each.toLowerCase()}s`, false)),
  ...['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet'].map((each) =>
    kind('apps/v1', each, `${each.toLowerCase()}s`),
  ),
  ...['Job', 'CronJob'].map((each) => kind('batch/v1', each, `${each.toLowerCase()}s`)),
  kind('coordination.k8s.io/v1', 'Lease', 'leases'),
  kind('rbac.authorization.k8s.io/v1', 'ClusterRole', 'clusterroles', false),
  kind('autoscaling/v2', 'HorizontalPodAutoscaler', 'horizontalpodautoscalers'),
  kind('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'customresourcedefinitions', false),
];

export const kindsDefinedBy = ({ spec }) =>
  spec.versions.map(({ name }) =>
    kind(`${spec.group}/${name}`, spec.names.kind, spec.names.plural, spec.scope !== 'Cluster'),
  );

/** The fields of `spec` that no update may change. */
export const IMMUTABLE = {
  Deployment: ['selector'],
  StatefulSet: ['selector', 'serviceName', 'volumeClaimTemplates'],
  Job: ['template'],
  PersistentVolumeClaim: ['accessModes'],
};

const podDefaults = ({ spec, ...template }) => ({
  ...template,
  spec: {
    dnsPolicy: 'ClusterFirst',
    restartPolicy: 'Always',
    schedulerName: 'default-scheduler',
    securityContext: {},
    terminationGracePeriodSeconds: 30,
    ...spec,
    containers: spec.containers.map((container) => ({
      imagePullPolicy: 'IfNotPresent',
      resources: {},
      terminationMessagePath: '/dev/termination-log',
      terminationMessagePolicy: 'File',
      ...container,
      ...(container.readinessProbe && {
        readinessProbe: {
          failureThreshold: 3,
          periodSeconds: 10,
          successThreshold: 1,
          timeoutSeconds: 1,
          ...container.readinessProbe,
        },
      }),
    })),
  },
});

const workloadDefaults = (spec) => ({
  replicas: 1,
  revisionHistoryLimit: 10,
  ...spec,
  template: podDefaults(spec.template),
});

const SPEC_DEFAULTS = {
  Namespace: () => ({ finalizers: ['kubernetes'] }),
  PersistentVolumeClaim: (spec) => ({ volumeMode: 'Filesystem', ...spec }),
  Deployment: (spec) => ({
    progressDeadlineSeconds: 600,
    strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: '25%', maxUnavailable: '25%' } },
    ...workloadDefaults(spec),
  }),
  StatefulSet: (spec) => ({
    podManagementPolicy: 'OrderedReady',
    updateStrategy: { type: 'RollingUpdate', rollingUpdate: { partition: 0 } },
    ...workloadDefaults(spec),
    persistentVolumeClaimRetentionPolicy: {
      whenDeleted: 'Retain',
      whenScaled: 'Retain',
      ...spec.persistentVolumeClaimRetentionPolicy,
    },
    volumeClaimTemplates: spec.volumeClaimTemplates?.map((claim) => ({
      ...withDefaults(claim),
      status: { phase: 'Pending' },
    })),
  }),
  CustomResourceDefinition: ({ names, ...spec }) => ({
    conversion: { strategy: 'None' },
    ...spec,
    names: { singular: names.kind.toLowerCase(), listKind: `${names.kind}List`, ...names },
  }),
};

export function withDefaults(object) {
  const { kind, metadata, spec } = object;
  const labels = kind === 'Namespace' && {
    labels: { ...metadata.labels, 'kubernetes.io/metadata.name': metadata.name },
  };
  return {
    ...(kind === 'Secret' && { type: 'Opaque' }),
    ...object,
    metadata: { ...metadata, ...labels },
    spec: SPEC_DEFAULTS[kind]?.(spec) ?? spec,
  };
}

const holds = (...types) => ({ conditions: types.map((type) => ({ type, status: 'True' })) });

/** Every controller is done at once, so nothing is ever waited for. */
export function statusOf({ kind, metadata, spec, status }) {
  const { replicas } = spec ?? {};
  const running = {
    observedGeneration: metadata.generation,
    replicas,
    readyReplicas: replicas,
    availableReplicas: replicas,
    updatedReplicas: replicas,
  };
  const statuses = {
    Namespace: { phase: 'Active' },
    PersistentVolumeClaim: { phase: 'Bound' },
    PersistentVolume: { phase: 'Available' },
    CustomResourceDefinition: holds('NamesAccepted', 'Established'),
    Job: holds('Complete'),
    Deployment: { ...running, ...holds('Available') },
    StatefulSet: { ...running, currentReplicas: replicas, currentRevision: 'now', updateRevision: 'now' },
  };
  return statuses[kind] ?? status;
}

/** The claims that a StatefulSet's controller makes. */
export function claimsOf({ kind, metadata: { name, namespace }, spec }) {
  const templates = kind === 'StatefulSet' ? (spec.volumeClaimTemplates ?? []) : [];
  return templates.flatMap((template) =>
    Array.from({ length: spec.replicas }, (_, ordinal) => ({
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: { name: `${template.metadata.name}-${name}-${ordinal}`, namespace, labels: spec.selector.matchLabels },
      spec: template.spec,
    })),
  );
}
