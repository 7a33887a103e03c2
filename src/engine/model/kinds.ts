import type { Step } from '../../plan/schema.js';
import { groupKindOf, type KindRef, type KubeObject } from '../../protocol/objects.js';
import type { DataKind } from '../../protocol/options.js';
import { count, listSome } from '../../protocol/text.js';

export type Definition = KubeObject<{
  group?: string;
  scope?: string;
  names?: { kind?: string; plural?: string };
  versions?: { name: string; served?: boolean; subresources?: { scale?: { specReplicasPath: string } } }[];
}>;

const oneOf =
  (...groupKinds: string[]) =>
  (kind: KindRef): boolean =>
    groupKinds.includes(groupKindOf(kind));

export const DEFINITION = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' };
export const CLAIM = { apiVersion: 'v1', kind: 'PersistentVolumeClaim' };

export const isJob = oneOf('Job.batch');
export const isNamespace = oneOf('Namespace');
export const isClaim = oneOf('PersistentVolumeClaim');
export const isVolume = oneOf('PersistentVolume');
export const isService = oneOf('Service');
export const isDeployment = oneOf('Deployment.apps');
export const isStatefulSet = oneOf('StatefulSet.apps');
export const isAutoscaler = oneOf('HorizontalPodAutoscaler.autoscaling');
export const isDefinition = oneOf('CustomResourceDefinition.apiextensions.k8s.io');
/** Workloads that replace their pods when their template changes. */
export const rolls = oneOf('Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps');
export const scales = oneOf('Deployment.apps', 'StatefulSet.apps', 'ReplicaSet.apps', 'ReplicationController');

const DATA_KINDS = new Map<string, DataKind>([
  ['PersistentVolumeClaim', 'claims'],
  ['PersistentVolume', 'volumes'],
  ['Namespace', 'namespaces'],
  ['CustomResourceDefinition.apiextensions.k8s.io', 'crds'],
]);

/** Set for kinds whose deletion takes data with it. */
export function dataKindOf(kind: KindRef): DataKind | undefined {
  return DATA_KINDS.get(groupKindOf(kind));
}

/** The group and kind that a CRD defines, as `groupKindOf` writes them. */
export function definedBy({ spec }: KubeObject): string {
  const { names, group } = (spec ?? {}) as NonNullable<Definition['spec']>;
  return `${names?.kind}.${group}`;
}

/** `3 Deployments, 1 Service`, or the kind and name of a lone object. */
export function summaryOf(objects: (KubeObject | { kind: string; name: string })[]): string {
  const [only] = objects;
  if (only && objects.length === 1) return `${only.kind} ${'metadata' in only ? only.metadata.name : only.name}`;
  const amounts = new Map<string, number>();
  for (const { kind } of objects) amounts.set(kind, (amounts.get(kind) ?? 0) + 1);
  const parts = [...amounts].sort(([, a], [, b]) => b - a).map(([kind, amount]) => count(amount, kind));
  return parts.length > 4 ? `${count(objects.length, 'object')}: ${listSome(parts)} kinds` : parts.join(', ');
}

export function stepSummary({ objects, waitFor, approval, endsModule, isPostponed }: Step): string {
  if (isPostponed) return 'a chart that is rendered when its step starts';
  if (endsModule) return 'the end of a module';
  if (objects.length > 0) return summaryOf(objects);
  return waitFor ? summaryOf(waitFor) : approval ? 'approval' : 'no objects';
}

const STABILITIES = ['alpha', 'beta', ''];

/** Whether a CRD serves a version that is newer than any of this manifest's. */
export function isNewerDefinition(live: KubeObject | undefined, manifest: KubeObject): boolean {
  return live !== undefined && isDefinition(live) && newestVersionOf(live) > newestVersionOf(manifest);
}

/** A number that grows with the version: v1alpha1, v1beta1, v1, v2alpha1. */
function newestVersionOf(definition: KubeObject): number {
  const { versions } = (definition as Definition).spec ?? {};
  const ranks = (Array.isArray(versions) ? versions : []).map((version) => {
    const [, major = 0, stability = '', minor = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(version?.name) ?? [];
    return Number(major) * 1e6 + STABILITIES.indexOf(stability) * 1e3 + Number(minor);
  });
  return ranks.length > 0 ? Math.max(...ranks) : NaN;
}
