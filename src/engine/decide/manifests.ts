import { keyOf, type KubeObject } from '../../protocol/objects.js';
import { ANNOTATIONS, isMarkedBy, markOf } from '../../release/marks.js';
import { digestOf, type ReleaseRecord } from '../../release/record.js';
import { remembered } from '../model/collections.js';
import { jobDigest, withoutTtl } from '../model/jobs.js';
import { isJob, rolls } from '../model/kinds.js';
import { isHelper, type PlanIndex, type PlanItem } from '../model/plan-index.js';
import { configOf, type Workload } from '../model/pod-spec.js';
import { withSharedReplicas } from './replicas.js';
import type { Observed } from './snapshot.js';
import { Values, type Resolved } from './values.js';

/** The configuration whose change restarts a workload. It must be written first, or the new pods would read the old. */
export function configFor(index: PlanIndex, { step, object }: PlanItem): PlanItem[] {
  if (!rolls(object) || object.metadata.annotations?.[ANNOTATIONS.restartOnConfig] === 'false') return [];
  return configOf(object)
    .flatMap((ref) => index.items.get(keyOf(ref)) ?? [])
    .filter((each) => each.step === step || (!isHelper(each.step) && index.upstreamOf(step).has(each.step.name)));
}

/** Makes the manifests that are sent for the objects of a Plan. */
export class Manifests {
  private readonly values: Values;
  private readonly built = new Map<string, Resolved>();

  constructor(
    private readonly index: PlanIndex,
    private readonly record: ReleaseRecord,
    private readonly observed: Observed,
  ) {
    this.values = new Values(index, record, observed);
  }

  of(item: PlanItem, live: KubeObject | undefined): Resolved {
    return remembered(this.built, item.key, () => this.build(item, live));
  }

  private build(item: PlanItem, live: KubeObject | undefined): Resolved {
    const { index, record } = this;
    const resolved = this.values.resolve(item.object);
    const config = configFor(index, item).map(({ object }) => this.values.resolve(object));
    const contents = config.map(({ object: { data, binaryData } }) => [data, binaryData]);
    const configDigest = config.length > 0 ? digestOf(record.salt, contents) : undefined;

    let object = resolved.object;
    const digest = isJob(object) ? jobDigest(record, object) : digestOf(record.salt, [object, configDigest]);
    if (isJob(object) && (item.step.wait !== false || isHelper(item.step))) object = withoutTtl(object);
    if (live) object = withSharedReplicas(this.restarted(object, live, configDigest), live, this.observed.autoscalers);
    const metadata = {
      ...object.metadata,
      labels: { ...object.metadata.labels, ...markOf(index.plan.metadata) },
      annotations: {
        ...object.metadata.annotations,
        [ANNOTATIONS.digest]: digest,
        ...(configDigest && { [ANNOTATIONS.configDigest]: configDigest }),
      },
    };
    return { object: { ...object, metadata }, isKnown: [resolved, ...config].every(({ isKnown }) => isKnown) };
  }

  /** The pod template is touched only when the configuration changes, so that an adoption restarts nothing. */
  private restarted(object: KubeObject, live: KubeObject, configDigest: string | undefined): KubeObject {
    const { spec } = object as Workload;
    if (!rolls(object) || !spec?.template) return object;
    const previous =
      isMarkedBy(live, this.index.plan.metadata) && live.metadata.annotations?.[ANNOTATIONS.configDigest];
    const present = (live as Workload).spec?.template?.metadata?.annotations?.[ANNOTATIONS.configDigest];
    const stamp = previous && configDigest && previous !== configDigest ? configDigest : present;
    if (!stamp) return object;
    const { metadata } = spec.template;
    const annotations = { ...metadata?.annotations, [ANNOTATIONS.configDigest]: stamp };
    return { ...object, spec: { ...spec, template: { ...spec.template, metadata: { ...metadata, annotations } } } };
  }
}
