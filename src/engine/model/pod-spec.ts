import { isDeepStrictEqual } from 'node:util';
import type { V1Container, V1PodSpec, V1PodTemplateSpec } from '@kubernetes/client-node';
import { isMapping, type KubeObject, type ObjectRef } from '../../protocol/objects.js';
import { hasPods } from '../../readiness/current-pods.js';
import { contains } from './fields.js';
import { rolls } from './kinds.js';

export type Workload = KubeObject<{ replicas?: number; template?: V1PodTemplateSpec }>;

/** The ConfigMaps and Secrets that an object's pods read. */
export function configOf(object: KubeObject): ObjectRef[] {
  const spec = podSpecOf(object);
  const containers = containersOf(spec);
  const volumes = mappings(spec.volumes);
  const projected = volumes.flatMap((volume) => mappings(volume.projected?.sources));
  const variables = containers.flatMap((container) => mappings(container.env)).map((each) => each.valueFrom);
  const bulk = containers.flatMap((container) => mappings(container.envFrom));
  const names = {
    ConfigMap: [
      ...[...volumes, ...projected].map((each) => each.configMap?.name),
      ...variables.map((each) => each?.configMapKeyRef?.name),
      ...bulk.map((each) => each.configMapRef?.name),
    ],
    Secret: [
      ...volumes.map((each) => each.secret?.secretName),
      ...projected.map((each) => each.secret?.name),
      ...variables.map((each) => each?.secretKeyRef?.name),
      ...bulk.map((each) => each.secretRef?.name),
    ],
  };
  const { namespace } = object.metadata;
  return Object.entries(names).flatMap(([kind, all]) =>
    [...new Set(all)]
      .filter((name) => typeof name === 'string')
      .map((name) => ({ apiVersion: 'v1', kind, name, namespace })),
  );
}

export function imagesOf(object: KubeObject): string[] {
  return containersOf(podSpecOf(object)).flatMap(({ image }) => (typeof image === 'string' ? image : []));
}

export function claimsOf(object: KubeObject): string[] {
  return mappings(podSpecOf(object).volumes).flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []);
}

function podSpecOf(object: KubeObject): Partial<V1PodSpec> {
  const workload =
    object.kind === 'CronJob' ? (object as KubeObject<{ jobTemplate?: Workload }>).spec?.jobTemplate : object;
  return (object.kind === 'Pod' ? object.spec : (workload as Workload | undefined)?.spec?.template?.spec) ?? {};
}

function containersOf({ initContainers, containers }: Partial<V1PodSpec>): V1Container[] {
  return [...mappings(initContainers), ...mappings(containers)];
}

/** A manifest is read before the server has checked it, so a list may be anything. */
function mappings<T>(list: T[] | undefined): T[] {
  return Array.isArray(list) ? list.filter((item) => isMapping(item)) : [];
}

/** The containers that are meant to keep running, and that Kubernetes calls ready as soon as they start. */
export function unprobedContainersOf(object: KubeObject): string[] {
  const { containers, initContainers, restartPolicy = 'Always' } = podSpecOf(object);
  const sidecars = mappings(initContainers).filter((each) => each.restartPolicy === 'Always');
  const lasting = restartPolicy === 'Always' && hasPods(object) ? [...sidecars, ...mappings(containers)] : [];
  return lasting.filter(({ readinessProbe }) => !readinessProbe).map(({ name }) => name);
}

export function replicasOf(workload: KubeObject | undefined): number | undefined {
  return (workload as Workload | undefined)?.spec?.replicas ?? undefined;
}

export function withSpec(workload: KubeObject, fields: object): KubeObject {
  return { ...workload, spec: { ...(workload.spec as object), ...fields } };
}

/** Whether a write gives a workload another pod template. Only the result of a dry run shows a field that is removed. */
export function changesPods(live: KubeObject, manifest: KubeObject, tried: KubeObject | undefined): boolean {
  const [before, after] = [live, tried ?? manifest].map((each) => (each as Workload).spec?.template);
  return !(tried ? isDeepStrictEqual : contains)(before, after);
}

export function withTemplateAnnotation(workload: KubeObject, name: string, value: string | undefined): KubeObject {
  const { template } = (workload as Workload).spec ?? {};
  if (!rolls(workload) || !template || !value) return workload;
  const annotations = { ...template.metadata?.annotations, [name]: value };
  return withSpec(workload, { template: { ...template, metadata: { ...template.metadata, annotations } } });
}

export function containerNamesOf(object: KubeObject): string[] {
  return containersOf(podSpecOf(object)).map(({ name }) => name);
}
