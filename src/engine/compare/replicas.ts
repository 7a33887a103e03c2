import { ignoring } from '../../kube/errors.js';
import { FIELD_MANAGER } from '../../kube/kube.js';
import { isMapping, type KubeObject } from '../../protocol/objects.js';
import { remembered } from '../batches.js';
import { isAutoscaler, scales } from '../kinds.js';
import type { Workload } from '../pod-spec.js';
import type { Scene } from './scene.js';

type Autoscaler = KubeObject<{ scaleTargetRef?: { kind?: string; name?: string } }>;

/** Leaves `replicas` to an autoscaler while there is one. */
export class Replicas {
  private readonly live = new Map<string | undefined, Promise<Autoscaler[] | undefined>>();
  private planned?: Autoscaler[];

  constructor(private readonly scene: Scene) {}

  async shared(object: KubeObject, live: KubeObject): Promise<KubeObject> {
    if (!scales(object) || !isMapping(object.spec)) return object;
    const { replicas: wanted, ...spec } = object.spec;
    const actual = (live as Workload).spec?.replicas;
    if (wanted === actual || (typeof wanted === 'number' && !(await this.isAutoscaled(object)))) return object;
    if (wanted !== undefined && wanted !== null && typeof wanted !== 'number') return object;
    // A field that its only owner leaves out returns to its default, which is one pod.
    return { ...object, spec: ownsReplicas(live) ? { ...spec, replicas: actual } : spec };
  }

  private async isAutoscaled({ kind, metadata: { name, namespace } }: KubeObject): Promise<boolean> {
    const { index, session } = this.scene;
    const scalesIt = ({ metadata, spec }: Autoscaler): boolean =>
      metadata.namespace === namespace && spec?.scaleTargetRef?.kind === kind && spec.scaleTargetRef.name === name;
    this.planned ??= [...index.items.values()].map(({ object }) => object as Autoscaler).filter(isAutoscaler);
    if (this.planned.some(scalesIt)) return true;
    const selection = { apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler', namespace };
    const found = await remembered(this.live, namespace, () =>
      session.kube.list<Autoscaler>(selection).catch(ignoring(403)),
    );
    return found?.some(scalesIt) ?? false;
  }
}

function ownsReplicas({ metadata: { managedFields = [] } }: KubeObject): boolean {
  return managedFields.some(({ manager, fieldsV1 }) => {
    const spec = fieldsV1?.['f:spec'];
    return manager === FIELD_MANAGER && isMapping(spec) && 'f:replicas' in spec;
  });
}
