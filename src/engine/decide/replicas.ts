import { FIELD_MANAGER, isMapping, type KubeObject } from '../../protocol/objects.js';
import { scales } from '../model/kinds.js';
import type { Workload } from '../model/pod-spec.js';

type Autoscaler = KubeObject<{ scaleTargetRef?: { kind?: string; name?: string } }>;

/** Whether a workload has other replicas than the Plan gives it, as it would under an autoscaler. */
export function isRescaled(object: KubeObject, live: KubeObject | undefined): boolean {
  const wanted = (object as Workload).spec?.replicas;
  return scales(object) && typeof wanted === 'number' && live !== undefined && wanted !== replicasOf(live);
}

/** Leaves `replicas` as they are if the Plan gives none, or while an autoscaler sets them. */
export function withSharedReplicas(object: KubeObject, live: KubeObject, autoscalers: KubeObject[]): KubeObject {
  if (!scales(object) || !isMapping(object.spec)) return object;
  const { replicas: wanted = null, ...spec } = object.spec;
  const isShared = wanted === null || (isRescaled(object, live) && autoscalers.some((each) => targets(each, object)));
  if (!isShared) return object;
  // A field that its only owner leaves out returns to its default, which is one pod.
  return { ...object, spec: ownsReplicas(live) ? { ...spec, replicas: replicasOf(live) } : spec };
}

function replicasOf(workload: KubeObject): number | undefined {
  return (workload as Workload).spec?.replicas;
}

function targets(autoscaler: KubeObject, { kind, metadata: { name, namespace } }: KubeObject): boolean {
  const target = (autoscaler as Autoscaler).spec?.scaleTargetRef;
  return autoscaler.metadata.namespace === namespace && target?.kind === kind && target.name === name;
}

function ownsReplicas({ metadata: { managedFields = [] } }: KubeObject): boolean {
  return managedFields.some(({ manager, fieldsV1 }) => {
    const spec = fieldsV1?.['f:spec'];
    return manager === FIELD_MANAGER && isMapping(spec) && 'f:replicas' in spec;
  });
}
