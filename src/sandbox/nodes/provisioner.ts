import type { V1PersistentVolumeClaimSpec, V1PersistentVolumeSpec } from '@kubernetes/client-node';
import { ignoring } from '../../kube/errors.js';
import type { Kube } from '../../kube/kube.js';
import { refOf, type KubeObject } from '../../protocol/objects.js';
import { Reconciler } from './reconciler.js';

export type Claim = KubeObject<V1PersistentVolumeClaimSpec>;
export type Volume = KubeObject<V1PersistentVolumeSpec, { phase?: string }>;

export const PROVISIONER = 'sandbox.falsework.dev/simulated';

const STORAGE_CLASS = { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass' };
const PROVISIONED_BY = 'pv.kubernetes.io/provisioned-by';

export const DEFAULT_STORAGE_CLASS: KubeObject = {
  ...STORAGE_CLASS,
  metadata: { name: 'standard', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
  provisioner: PROVISIONER,
};

/** Makes a claim's volume, which stores nothing. The real controller then binds the two. */
export class ClaimWorker extends Reconciler<Claim> {
  constructor(
    private readonly kube: Kube,
    onError: (error: unknown) => void,
  ) {
    super(onError);
  }

  protected async reconcile(claim: Claim): Promise<undefined> {
    const { uid, annotations = {}, deletionTimestamp } = claim.metadata;
    const { volumeName, storageClassName = '', accessModes, volumeMode, resources } = claim.spec ?? {};
    // The controller names us only when it is time: under WaitForFirstConsumer, once a pod has a node.
    const isOurs = annotations['volume.kubernetes.io/storage-provisioner'] === PROVISIONER;
    if (!isOurs || volumeName || deletionTimestamp) return;
    const storageClass = await this.kube.get({ ...STORAGE_CLASS, name: storageClassName });
    const node = annotations['volume.kubernetes.io/selected-node'];
    const onNode = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: [node] }] };
    const volume = {
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name: `pvc-${uid}`, annotations: { [PROVISIONED_BY]: PROVISIONER } },
      spec: {
        ...{ storageClassName, accessModes, volumeMode },
        capacity: { storage: resources?.requests?.storage },
        claimRef: { ...refOf(claim), uid },
        persistentVolumeReclaimPolicy: storageClass?.reclaimPolicy,
        hostPath: { path: `/simulated/pvc-${uid}` },
        nodeAffinity: node && { required: { nodeSelectorTerms: [onNode] } },
      },
    };
    await this.kube.create(volume, { fieldManager: 'provisioner' }).catch(ignoring(409));
  }
}

/** Deletes one of our volumes once its claim is gone, if its policy says so. */
export class VolumeWorker extends Reconciler<Volume> {
  constructor(
    private readonly kube: Kube,
    onError: (error: unknown) => void,
  ) {
    super(onError);
  }

  protected async reconcile(volume: Volume): Promise<undefined> {
    const { metadata, spec, status } = volume;
    if (metadata.annotations?.[PROVISIONED_BY] !== PROVISIONER || metadata.deletionTimestamp) return;
    if (status?.phase !== 'Released' || spec?.persistentVolumeReclaimPolicy !== 'Delete') return;
    await this.kube.delete(refOf(volume), { uid: metadata.uid });
  }
}
