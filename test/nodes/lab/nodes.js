import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { bareEnvironment, Daemon } from '../../../dist/sandbox/daemon.js';
import { findTool } from '../../../dist/sandbox/index.js';
import { GATEWAY, IMAGES } from './layout.js';

/** Starts a host with containerd and a kubelet, and waits until it is Ready. */
export async function startNode(node, { access, kube }, disks) {
  const { name, address, home } = node;
  const files = {
    'containerd.toml': containerdConfig(node),
    'cni/lab.conflist': JSON.stringify(podNetwork(node)),
    'kubelet.json': JSON.stringify(KUBELET_CONFIG),
    kubeconfig: JSON.stringify(kubeconfig(access)),
  };
  for (const [file, text] of Object.entries(files)) {
    mkdirSync(dirname(join(home, file)), { recursive: true });
    writeFileSync(join(home, file), text);
  }
  const script = [join(import.meta.dirname, 'node.sh'), name, address, node.podRange, home, await findTool('kubelet')];
  const args = ['--net', '--mount', '--uts', 'bash', ...script, disks.folder, disks.size, ...disks.names];
  const host = new Daemon('unshare', args, { env: bareEnvironment() });
  await host.until(async () => {
    const { status } = await kube.get({ apiVersion: 'v1', kind: 'Node', name });
    return status.conditions.some(({ type, status }) => type === 'Ready' && status === 'True');
  });
  return host;
}

const containerdConfig = ({ home }) => `version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "${IMAGES.v1}"
  restrict_oom_score_adj = true
  disable_apparmor = true
  disable_hugetlb_controller = true
  cni = { bin_dir = "/usr/lib/cni", conf_dir = "${home}/cni" }
[plugins."io.containerd.internal.v1.opt"]
  path = "${home}/opt"
`;

const podNetwork = ({ podRange }) => ({
  cniVersion: '1.0.0',
  name: 'pods',
  plugins: [
    {
      type: 'bridge',
      isDefaultGateway: true,
      ipam: { type: 'host-local', subnet: podRange },
    },
  ],
});

const KUBELET_CONFIG = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  // Nothing outside the lab can reach a node.
  authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
  authorization: { mode: 'AlwaysAllow' },
  containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock',
  volumePluginDir: '/var/lib/kubelet/volume-plugins',
  clusterDomain: 'cluster.local',
  clusterDNS: [GATEWAY],
  resolvConf: '',
  // The nodes share one machine, so none of them may manage it.
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  failSwapOn: false,
  makeIPTablesUtilChains: false,
  oomScoreAdj: 0,
  imageGCHighThresholdPercent: 100,
  evictionHard: { 'nodefs.available': '0%', 'imagefs.available': '0%' },
};

function kubeconfig({ port, caFile, token }) {
  const cluster = { server: `https://${GATEWAY}:${port}`, 'certificate-authority': caFile };
  return {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'lab', cluster: { ...cluster, 'tls-server-name': 'kubernetes' } }],
    users: [{ name: 'lab', user: { token } }],
    contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'lab' } }],
    'current-context': 'lab',
  };
}
