/** A rule like those of a Plan, for a group. The general rules apply as well, so it says only what they cannot know. */
export interface KnownKind {
  /** A leading `*.` stands for any subgroup. */
  group: string;
  /** Left out for every kind of the group. */
  kinds?: string[];
  ready?: string;
  /** Only for what the controller will not mend by itself. */
  failed?: string;
  /** It does its work once, and must be made anew to do it again. */
  runsToCompletion?: true;
  /** It goes to work when a workload's pods change. The paths of that workload's reference, and of the time between looks. */
  watches?: { ref: string[]; interval: string[] };
}

const condition = (type: string, status = 'True'): string =>
  `self.status.conditions.exists(c, c.type == "${type}" && c.status == "${status}")`;
const oneOf = (field: string, ...values: string[]): string =>
  values.length === 1
    ? `self.status.${field} == "${values.join()}"`
    : `self.status.${field} in ${JSON.stringify(values)}`;
const attachedTo = (list: string, type: string): string =>
  `self.status.${list}.exists(each, each.conditions.exists(c, c.type == "${type}" && c.status == "True"))`;

export const READY = condition('Ready');
/** Crossplane's managed resources have `forProvider`. Its compositions and configurations get no status. */
const MANAGED = `!has(self.spec.forProvider) || ${READY} && !${condition('LastAsyncOperation', 'False')}`;
/** Gloo reports once for each of its installations, or else once, and by name or by number. It may be set not to. */
const GLOO = `self.?status.?state.orValue(1) in [1, "Accepted"] && self.?status.?statuses.orValue({}).all(each, self.status.statuses[each].state in [1, "Accepted"])`;

/** The first entry that matches an object judges it. */
export const KNOWN_KINDS: KnownKind[] = [
  // Delivery
  {
    group: 'argoproj.io',
    kinds: ['Rollout'],
    ready: `!has(self.status.phase) && ${condition('Available')} || ${oneOf('phase', 'Healthy')}`,
    failed: oneOf('phase', 'Degraded'),
  },
  {
    group: 'argoproj.io',
    kinds: ['AnalysisRun', 'Experiment'],
    ready: oneOf('phase', 'Successful'),
    failed: oneOf('phase', 'Failed', 'Error'),
    runsToCompletion: true,
  },
  {
    group: 'argoproj.io',
    kinds: ['Workflow'],
    ready: oneOf('phase', 'Succeeded'),
    failed: oneOf('phase', 'Failed', 'Error'),
    runsToCompletion: true,
  },
  { group: 'tekton.dev', kinds: ['TaskRun', 'PipelineRun'], ready: condition('Succeeded'), runsToCompletion: true },
  {
    group: 'flagger.app',
    kinds: ['Canary'],
    ready: oneOf('phase', 'Succeeded', 'Initialized'),
    failed: oneOf('phase', 'Failed'),
    watches: { ref: ['spec', 'targetRef'], interval: ['spec', 'analysis', 'interval'] },
  },
  { group: 'keda.sh', kinds: ['ScaledObject', 'ScaledJob'], ready: `${READY} && !${condition('Fallback')}` },
  {
    group: 'operators.coreos.com',
    kinds: ['Subscription'],
    ready: oneOf('state', 'AtLatestKnown'),
    failed: condition('InstallPlanFailed'),
  },
  {
    group: 'promoter.argoproj.io',
    kinds: [
      'ArgoCDCommitStatus',
      'ChangeTransferPolicy',
      'ClusterScmProvider',
      'GitRepository',
      'PromotionStrategy',
      'PullRequest',
      'ScmProvider',
    ],
    ready: READY,
  },
  {
    group: 'promoter.argoproj.io',
    kinds: ['GitCommitStatus', 'TimedCommitStatus', 'WebRequestCommitStatus'],
    ready: `${READY} && self.status.?environments.orValue([]).all(each, each.phase == "success")`,
  },
  {
    group: 'work.karmada.io',
    kinds: ['ResourceBinding', 'ClusterResourceBinding'],
    ready: `${condition('FullyApplied')} && self.status.aggregatedStatus.all(each, each.?health.orValue("") != "Unhealthy")`,
  },
  {
    group: 'policy.open-cluster-management.io',
    kinds: ['Policy', 'CertificatePolicy', 'ConfigurationPolicy', 'OperatorPolicy'],
    ready: 'self.?status.?compliant.orValue("") != "NonCompliant"',
  },

  // Traffic
  { group: 'gateway.networking.k8s.io', kinds: ['Gateway'], ready: condition('Programmed') },
  { group: 'gateway.networking.k8s.io', kinds: ['GatewayClass'], ready: condition('Accepted') },
  {
    group: 'gateway.networking.k8s.io',
    kinds: ['HTTPRoute', 'GRPCRoute', 'TLSRoute', 'TCPRoute', 'UDPRoute'],
    ready: `!has(self.spec.parentRefs) || ${attachedTo('parents', 'Accepted')}`,
  },
  { group: 'route.openshift.io', kinds: ['Route'], ready: attachedTo('ingress', 'Admitted') },
  { group: 'projectcontour.io', kinds: ['HTTPProxy'], ready: condition('Valid') },
  {
    group: 'gateway.networking.k8s.io',
    kinds: ['BackendTLSPolicy'],
    ready: `self.?status.?ancestors.orValue([]).size() == 0 || ${attachedTo('ancestors', 'Accepted')}`,
  },
  { group: 'gateway.solo.io', ready: GLOO },
  { group: 'gloo.solo.io', ready: GLOO },

  // Certificates and secrets
  { group: 'cert-manager.io', kinds: ['Certificate', 'Issuer', 'ClusterIssuer'], ready: READY },
  { group: 'external-secrets.io', kinds: ['ExternalSecret'], ready: READY },
  { group: 'networking.gke.io', kinds: ['ManagedCertificate'], ready: oneOf('certificateStatus', 'Active') },
  { group: 'bitnami.com', kinds: ['SealedSecret'], ready: condition('Synced') },

  // Infrastructure
  {
    group: 'pkg.crossplane.io',
    kinds: ['Provider', 'Configuration', 'Function'],
    ready: `${condition('Installed')} && ${condition('Healthy')}`,
  },
  { group: '*.crossplane.io', ready: MANAGED },
  { group: '*.upbound.io', ready: MANAGED },
  {
    group: 'cluster.x-k8s.io',
    kinds: ['Cluster'],
    ready: oneOf('phase', 'Provisioned'),
    failed: oneOf('phase', 'Failed'),
  },
  {
    group: 'cluster.x-k8s.io',
    kinds: ['MachineDeployment'],
    ready: oneOf('phase', 'Running'),
    failed: oneOf('phase', 'Failed'),
  },
  { group: 'karpenter.sh', kinds: ['NodePool', 'NodeClaim'], ready: READY },

  // Data
  {
    group: 'kafka.strimzi.io',
    kinds: ['Kafka', 'KafkaTopic', 'KafkaUser', 'KafkaConnect', 'KafkaConnector', 'KafkaBridge'],
    ready: READY,
  },
  {
    group: 'rabbitmq.com',
    kinds: ['RabbitmqCluster'],
    ready: `${condition('ClusterAvailable')} && ${condition('AllReplicasReady')}`,
  },
  {
    group: 'elasticsearch.k8s.elastic.co',
    kinds: ['Elasticsearch'],
    ready: `${oneOf('phase', 'Ready')} && ${oneOf('health', 'green')}`,
    failed: oneOf('phase', 'Invalid'),
  },
  {
    group: 'acid.zalan.do',
    kinds: ['postgresql'],
    ready: oneOf('PostgresClusterStatus', 'Running'),
    failed: oneOf('PostgresClusterStatus', 'Invalid'),
  },
  { group: '*.percona.com', kinds: ['PerconaXtraDBCluster', 'PerconaServerMongoDB'], ready: oneOf('state', 'ready') },
  {
    group: '*.altinity.com',
    kinds: ['ClickHouseInstallation', 'ClickHouseKeeperInstallation'],
    ready: oneOf('status', 'Completed'),
    failed: oneOf('status', 'Aborted'),
  },
  { group: 'ceph.rook.io', kinds: ['CephCluster'], ready: oneOf('ceph.health', 'HEALTH_OK') },
  { group: 'ceph.rook.io', kinds: ['CephObjectStore'], ready: oneOf('phase', 'Ready', 'Connected') },
  { group: 'minio.min.io', kinds: ['Tenant'], ready: oneOf('currentState', 'Initialized') },
  {
    group: 'snapshot.storage.k8s.io',
    kinds: ['VolumeSnapshot', 'VolumeSnapshotContent'],
    ready: 'self.status.readyToUse',
  },
  {
    group: 'sparkoperator.k8s.io',
    kinds: ['SparkApplication'],
    ready: `${oneOf('applicationState.state', 'COMPLETED')} || ${oneOf('applicationState.state', 'RUNNING')} && self.status.executorState.exists(pod, self.status.executorState[pod] == "RUNNING")`,
    failed: oneOf('applicationState.state', 'FAILED'),
  },
  {
    group: 'flink.apache.org',
    kinds: ['FlinkDeployment'],
    ready: `${oneOf('reconciliationStatus.state', 'DEPLOYED')} || self.status.reconciliationStatus.success`,
  },

  // Monitoring
  {
    group: 'operator.victoriametrics.com',
    kinds: ['VMAgent', 'VMAlert', 'VMAlertmanager', 'VMAuth', 'VMCluster', 'VMSingle'],
    ready: `${oneOf('updateStatus', 'operational')} || ${oneOf('status', 'operational')}`,
  },
  {
    group: 'opentelemetry.io',
    kinds: ['OpenTelemetryCollector'],
    ready:
      'self.spec.?mode.orValue("") == "sidecar" || cel.bind(n, self.status.scale.statusReplicas.split("/"), n[0] == n[1])',
  },
];
