import type { Access } from './access.js';
import { SERVICE_RANGE } from './nodes/addresses.js';
import { LOOPBACK } from './ports.js';

/** Sockets in the private working directory, since etcd lets in whoever reaches it. It wants names with a port. */
export const ETCD_SOCKET = 'etcd:1';
const [CLIENT_URL, PEER_URL] = [`unix://${ETCD_SOCKET}`, 'unix://etcd:2'];

export const ETCD_FLAGS = [
  '--data-dir=etcd',
  '--unsafe-no-fsync',
  `--listen-client-urls=${CLIENT_URL}`,
  `--advertise-client-urls=${CLIENT_URL}`,
  `--listen-peer-urls=${PEER_URL}`,
  `--initial-advertise-peer-urls=${PEER_URL}`,
  `--initial-cluster=default=${PEER_URL}`,
  // A lone member would otherwise wait up to a second to elect itself.
  '--heartbeat-interval=20',
  '--election-timeout=200',
];

export function apiServerFlags(access: Access): string[] {
  return [
    `--etcd-servers=${CLIENT_URL}`,
    `--bind-address=${LOOPBACK}`,
    `--advertise-address=${LOOPBACK}`,
    `--secure-port=${access.port}`,
    `--cert-dir=${access.directory}`,
    `--token-auth-file=${access.tokenFile}`,
    '--authorization-mode=RBAC',
    '--allow-privileged',
    `--service-account-key-file=${access.signingKeyFile}`,
    `--service-account-signing-key-file=${access.signingKeyFile}`,
    '--service-account-issuer=https://kubernetes.default.svc',
    `--service-cluster-ip-range=${SERVICE_RANGE}`,
    // Endpoints may not be on loopback.
    '--endpoint-reconciler-type=none',
    // Simulated nodes send no heartbeats, so nothing would lift the taint of a new node.
    '--disable-admission-plugins=TaintNodesByCondition',
    '--kubelet-preferred-address-types=InternalDNS',
    `--kubelet-client-certificate=${access.caFile}`,
    `--kubelet-client-key=${access.keyFile}`,
    // Exec then reaches a node as the WebSocket that the client opened, and not as SPDY.
    '--feature-gates=TranslateStreamCloseWebsocketRequests=false',
  ];
}

/** At their default rates the controllers, and not the deploy, would set the pace. */
const RATE = { qps: 2000, burst: 4000 };

export const SCHEDULER_CONFIG_FILE = 'scheduler.json';

export const SCHEDULER_FLAGS = [
  `--config=${SCHEDULER_CONFIG_FILE}`,
  '--secure-port=0',
  // Our volumes bind so fast that the scheduler can miss it. By default the pod would then wait for five minutes.
  '--pod-max-in-unschedulable-pods-duration=5s',
];

export function schedulerConfig({ kubeconfig }: Access, disabledPlugins: string[] = []): unknown {
  return {
    apiVersion: 'kubescheduler.config.k8s.io/v1',
    kind: 'KubeSchedulerConfiguration',
    clientConnection: { kubeconfig, ...RATE },
    leaderElection: { leaderElect: false },
    profiles: [{ plugins: { multiPoint: { disabled: disabledPlugins.map((name) => ({ name })) } } }],
  };
}

export function controllerManagerFlags(access: Access): string[] {
  return [
    `--kubeconfig=${access.kubeconfig}`,
    '--leader-elect=false',
    '--secure-port=0',
    `--kube-api-qps=${RATE.qps}`,
    `--kube-api-burst=${RATE.burst}`,
    '--controllers=*,-node-lifecycle-controller',
    `--service-account-private-key-file=${access.signingKeyFile}`,
    `--root-ca-file=${access.caFile}`,
    // It creates this directory, by default under /usr.
    `--flex-volume-plugin-dir=${access.directory}/volume-plugins`,
  ];
}
