import { Kube } from '../../kube/kube.js';
import type { KubeObject } from '../../protocol/objects.js';
import { messageOf } from '../../protocol/problems.js';
import type { Access } from '../access.js';
import type { Log } from '../daemon.js';
import { LOOPBACK } from '../ports.js';
import { THIS_PLATFORM, TOOLS } from '../tools/catalog.js';
import { nodeAddress, podAddress } from './addresses.js';
import { ANNOTATIONS } from './behaviour.js';
import { serveKubeletApi, type KubeletApi } from './kubelet-api.js';
import { PodWorker } from './pod-worker.js';
import { NAMESPACE, POD, timestamp, type Pod } from './pod.js';
import { ClaimWorker, DEFAULT_STORAGE_CLASS, VolumeWorker } from './provisioner.js';
import { reconcileEach, type Reconciler } from './reconciler.js';

const CAPACITY = { cpu: '10000', memory: '100Ti', 'ephemeral-storage': '1Pi', pods: '10000' };
const BOUND_PODS = { ...POD, fieldSelector: 'spec.nodeName!=' };
const CLAIMS = { apiVersion: 'v1', kind: 'PersistentVolumeClaim' };
const VOLUMES = { apiVersion: 'v1', kind: 'PersistentVolume' };

/** Nodes that run nothing. They report on their pods as a kubelet would, and the real controllers do the rest. */
export class SimulatedNodes {
  private readonly addresses = new Map<string, string>();
  private readonly reconcilers: Map<unknown, { stop(): void }>[];
  private podsSeen = 0;

  private constructor(
    private readonly kube: Kube,
    private readonly api: KubeletApi,
    log: Log | undefined,
  ) {
    const onError = (error: unknown): void => log?.(`A simulated node keeps failing: ${messageOf(error)}`);
    const pods = reconcileEach<Pod>(kube, BOUND_PODS, ({ spec }) => {
      const hostIP = this.addresses.get(spec.nodeName ?? '');
      return hostIP ? new PodWorker(kube, { hostIP, podIP: podAddress(this.podsSeen++) }, onError) : undefined;
    });
    this.followRules(pods);
    this.reconcilers = [
      pods,
      reconcileEach(kube, CLAIMS, () => new ClaimWorker(kube, onError)),
      reconcileEach(kube, VOLUMES, () => new VolumeWorker(kube, onError)),
    ];
  }

  static async start(options: { access: Access; imageRoot?: string; log?: Log }): Promise<SimulatedNodes> {
    const { access, imageRoot, log } = options;
    const kube = Kube.connect({ kubeconfig: access.kubeconfig });
    await kube.create(DEFAULT_STORAGE_CLASS);
    return new SimulatedNodes(kube, await serveKubeletApi(kube, access, imageRoot), log);
  }

  async add(name: string, labels: Record<string, string> = {}): Promise<void> {
    const address = this.addresses.get(name) ?? nodeAddress(this.addresses.size);
    this.addresses.set(name, address);
    await this.kube.create(nodeOf(name, labels, address, this.api.port), { fieldManager: 'kubelet' });
  }

  stop(): void {
    for (const group of this.reconcilers) for (const reconciler of group.values()) reconciler.stop();
    this.api.close();
    this.kube.close();
  }

  /** Has a namespace's pods looked at again when its rules change. */
  private followRules(pods: Map<unknown, Reconciler<Pod>>): void {
    const rules = new Map<string, string | undefined>();
    const see = ({ metadata: { name, annotations } }: KubeObject): void => {
      if (rules.get(name) === annotations?.[ANNOTATIONS.pods]) return;
      rules.set(name, annotations?.[ANNOTATIONS.pods]);
      for (const worker of pods.values()) if (worker.object?.metadata.namespace === name) worker.wake();
    };
    const { watch } = this.kube.watch(NAMESPACE, (change) => {
      if (change) return see(change.object);
      // Changes may have been missed, even one that was undone again.
      watch.objects.forEach(see);
      for (const worker of pods.values()) worker.wake();
    });
  }
}

function nodeOf(name: string, labels: Record<string, string>, address: string, port: number): KubeObject {
  const { arch } = THIS_PLATFORM;
  const now = timestamp(Date.now());
  const wellKnown = { 'kubernetes.io/os': 'linux', 'kubernetes.io/arch': arch, 'kubernetes.io/hostname': name };
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name, labels: { ...wellKnown, ...labels } },
    status: {
      capacity: CAPACITY,
      allocatable: CAPACITY,
      conditions: [{ type: 'Ready', status: 'True', reason: 'Simulated', lastTransitionTime: now }],
      addresses: [
        { type: 'InternalIP', address },
        { type: 'Hostname', address: name },
        // The one that the API server dials for logs and exec.
        { type: 'InternalDNS', address: LOOPBACK },
      ],
      daemonEndpoints: { kubeletEndpoint: { Port: port } },
      nodeInfo: { operatingSystem: 'linux', architecture: arch, kubeletVersion: `v${TOOLS.kubelet.version}-simulated` },
    },
  };
}
