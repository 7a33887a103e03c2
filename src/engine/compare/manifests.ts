import { keyOf, type KubeObject } from '../../protocol/objects.js';
import { ANNOTATIONS, isMarkedBy, markOf } from '../../release/marks.js';
import { digestOf } from '../../release/record.js';
import { isJob, rolls } from '../kinds.js';
import { isHelper, type Item } from '../plan-index.js';
import { configOf, type Workload } from '../pod-spec.js';
import { jobDigest, withoutTtl } from './jobs.js';
import { Replicas } from './replicas.js';
import type { Scene } from './scene.js';
import { Values, type Resolved } from './values.js';

/** Makes the manifest that is sent for an object of the Plan. */
export class Manifests {
  private readonly values: Values;
  private readonly replicas: Replicas;

  constructor(private readonly scene: Scene) {
    this.values = new Values(scene);
    this.replicas = new Replicas(scene);
  }

  async build(item: Item, live: KubeObject | undefined): Promise<Resolved> {
    const { session, record } = this.scene;
    const resolved = await this.values.resolve(item.object);
    const config = await Promise.all(this.configFor(item).map(({ object }) => this.values.resolve(object)));
    const contents = config.map(({ object: { data, binaryData } }) => [data, binaryData]);
    const configDigest = config.length > 0 ? digestOf(record.salt, contents) : undefined;

    let object = resolved.object;
    const digest = isJob(object) ? jobDigest(record, object) : digestOf(record.salt, [object, configDigest]);
    if (isJob(object) && (item.step.wait !== false || isHelper(item.step))) object = withoutTtl(object);
    if (live) object = await this.replicas.shared(this.restarted(object, live, configDigest), live);
    const metadata = {
      ...object.metadata,
      labels: { ...object.metadata.labels, ...markOf(session.release) },
      annotations: {
        ...object.metadata.annotations,
        [ANNOTATIONS.digest]: digest,
        ...(configDigest && { [ANNOTATIONS.configDigest]: configDigest }),
      },
    };
    return { object: { ...object, metadata }, isKnown: [resolved, ...config].every(({ isKnown }) => isKnown) };
  }

  /** Only what is sure to be written first: a pod restarted any earlier would keep the old content. */
  private configFor({ step, object }: Item): Item[] {
    if (!rolls(object) || object.metadata.annotations?.[ANNOTATIONS.restartOnConfig] === 'false') return [];
    const { index } = this.scene;
    return configOf(object)
      .flatMap((ref) => index.items.get(keyOf(ref)) ?? [])
      .filter(
        (config) => config.step === step || (!isHelper(config.step) && index.upstreamOf(step).has(config.step.name)),
      );
  }

  /** The pod template is touched only when the configuration changes, so that an adoption restarts nothing. */
  private restarted(object: KubeObject, live: KubeObject, configDigest: string | undefined): KubeObject {
    const { spec } = object as Workload;
    if (!rolls(object) || !spec?.template) return object;
    const previous =
      isMarkedBy(live, this.scene.session.release) && live.metadata.annotations?.[ANNOTATIONS.configDigest];
    const present = (live as Workload).spec?.template?.metadata?.annotations?.[ANNOTATIONS.configDigest];
    const stamp = previous && configDigest && previous !== configDigest ? configDigest : present;
    if (!stamp) return object;
    const { metadata } = spec.template;
    const annotations = { ...metadata?.annotations, [ANNOTATIONS.configDigest]: stamp };
    return { ...object, spec: { ...spec, template: { ...spec.template, metadata: { ...metadata, annotations } } } };
  }
}
