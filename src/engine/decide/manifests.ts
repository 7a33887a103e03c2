import { remembered } from '../../collections.js';
import { keyOf, type KubeObject } from '../../protocol/objects.js';
import { ANNOTATIONS, isMarkedBy, markOf } from '../../release/marks.js';
import { digestOf, type ReleaseRecord } from '../../release/record.js';
import { withClaimSizesOf } from '../model/claim-sizes.js';
import { contains } from '../model/fields.js';
import { isJob, isStatefulSet, rolls } from '../model/kinds.js';
import { hasMembers, heldFromRolling } from '../model/members.js';
import { isHelper, type PlanIndex, type PlanItem } from '../model/plan-index.js';
import { configOf, withTemplateAnnotation, type Workload } from '../model/pod-spec.js';
import { taskDigest, withoutTtl } from '../model/tasks.js';
import { normalized } from './like-kubectl.js';
import { withSharedFields } from './shared-fields.js';
import type { Observed } from './snapshot.js';
import { Values, type Resolved } from './values.js';

/** A workload may opt out for all that it reads, and a ConfigMap or Secret for all that read it. */
export function restartsOnConfig({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[ANNOTATIONS.restartOnConfig] !== 'false';
}

/** The configuration whose change restarts a workload. */
export function configFor(index: PlanIndex, workload: PlanItem): PlanItem[] {
  return earlierConfig(index, workload).filter(({ object }) => restartsOnConfig(object));
}

/** Only what is written before the workload counts, or the new pods would read the old. */
function earlierConfig(index: PlanIndex, { step, object }: PlanItem): PlanItem[] {
  if (!rolls(object) || !restartsOnConfig(object)) return [];
  return configOf(object)
    .flatMap((ref) => index.items.get(keyOf(ref)) ?? [])
    .filter((each) => each.step === step || (!isHelper(each.step) && index.upstreamOf(step).has(each.step.name)));
}

export interface Manifest extends Resolved {
  /** Its pods run with configuration that this run changes, and it has no digest by which to tell that later. */
  mustRestart: boolean;
}

/** Makes the manifests that are sent for the objects of a Plan. */
export class Manifests {
  private readonly values: Values;
  private readonly built = new Map<string, Manifest>();

  constructor(
    private readonly index: PlanIndex,
    private readonly record: ReleaseRecord,
    private readonly observed: Observed,
  ) {
    this.values = new Values(index, record, observed);
  }

  of(item: PlanItem, live: KubeObject | undefined): Manifest {
    return remembered(this.built, item.key, () => this.build(item, live));
  }

  private build(item: PlanItem, live: KubeObject | undefined): Manifest {
    const { index, record } = this;
    const isHeld = isStatefulSet(item.object) && hasMembers(item) && !item.step.borrowsMembers;
    const resolved = this.values.resolve(isHeld ? heldFromRolling(item.object) : item.object);
    const config = configFor(index, item).map(({ object }) => this.values.resolve(object));
    const configDigest = this.digestOf(config);

    const digest = isJob(item.object)
      ? taskDigest(record, resolved.object)
      : digestOf(record.salt, [resolved.object, configDigest]);
    const previous =
      live && isMarkedBy(live, index.plan.metadata) && live.metadata.annotations?.[ANNOTATIONS.configDigest];
    const mustRestart =
      !previous &&
      Boolean(live) &&
      (record.objects[item.key]?.mustRestart ??
        config.some((each) => this.isKnown(each) && this.differsFromLive(each)));
    // Opting out changes the digest, and nothing that the pods have read.
    const beforeOptingOut = (): string | undefined =>
      this.digestOf(earlierConfig(index, item).map(({ object }) => this.values.resolve(object)));
    const isOutdated = previous && previous !== configDigest && previous !== beforeOptingOut();
    const stamp = mustRestart || isOutdated ? configDigest : undefined;

    const restartedIn = record.objects[item.key]?.restartedIn?.toString();
    let object = withTemplateAnnotation(normalized(resolved.object), ANNOTATIONS.restartedIn, restartedIn);
    if (isJob(object) && (item.step.wait !== false || isHelper(item.step))) object = withoutTtl(object);
    if (live)
      object = withSharedFields(
        withConfigStamp(withClaimSizesOf(live, object), live, stamp),
        item.step,
        live,
        this.observed,
      );
    const metadata = {
      ...object.metadata,
      labels: { ...object.metadata.labels, ...markOf(index.plan.metadata) },
      annotations: {
        ...object.metadata.annotations,
        [ANNOTATIONS.digest]: digest,
        ...(configDigest && { [ANNOTATIONS.configDigest]: configDigest }),
      },
    };
    return {
      object: { ...object, metadata },
      isKnown: [resolved, ...config].every((each) => this.isKnown(each)),
      mustRestart,
    };
  }

  private isKnown({ object, isKnown }: Resolved): boolean {
    return isKnown && !this.index.unknown.has(keyOf(object));
  }

  private digestOf(config: Resolved[]): string | undefined {
    const contents = config.map(({ object: { data, binaryData } }) => [data, binaryData]);
    return config.length > 0 ? digestOf(this.record.salt, contents) : undefined;
  }

  private differsFromLive({ object }: Resolved): boolean {
    const live = this.observed.live.get(keyOf(object));
    return changesData(object, live);
  }
}

export function changesData({ data, binaryData }: KubeObject, live: KubeObject | undefined): boolean {
  return live !== undefined && !contains(live, { data, binaryData });
}

/** The pod template is touched only when the configuration changes, so that an adoption restarts nothing. */
function withConfigStamp(object: KubeObject, live: KubeObject, changed: string | undefined): KubeObject {
  const stamp = changed ?? (live as Workload).spec?.template?.metadata?.annotations?.[ANNOTATIONS.configDigest];
  return withTemplateAnnotation(object, ANNOTATIONS.configDigest, stamp);
}
