import { ApiError, hasCode, KindNotServed } from '../../kube/errors.js';
import type { Kube } from '../../kube/kube.js';
import { groupKindOf, isMapping, labelOf, type KubeObject } from '../../protocol/objects.js';
import type { Problem } from '../../protocol/problems.js';
import type { ReleaseRecord } from '../../release/record.js';
import { mapConcurrently, remembered } from '../batches.js';
import { writes, type Change } from '../compare/comparer.js';
import { contains } from '../compare/drift.js';
import { obstacleToReplacing } from '../compare/replacing.js';
import type { Scene } from '../compare/scene.js';
import { immutableCause, isImmutable } from '../errors.js';
import { isDefinition, isStatefulSet } from '../kinds.js';
import { namespaceExists } from '../cluster.js';
import { definedBy } from './placement.js';
import { faultsIn } from '../server-faults.js';

/** A change, with the object that the server said it would result in. */
export type Tried = Change & { outcome?: KubeObject };

/** Once this many new objects of one shape have passed, the rest are taken on trust. */
const SAMPLE = 25;
/** Objects for a namespace that does not exist yet are tried in this one. */
const STAND_IN = 'default';

/** Has the server try each write without making it, so that what it would refuse is refused before any. */
export class Preflight {
  private readonly namespaces = new Map<string, Promise<boolean>>();
  private readonly problems: Problem[] = [];

  constructor(
    private readonly scene: Scene,
    private readonly before: ReleaseRecord,
  ) {}

  /** Turns an update that needs a replacement into one. */
  async run(changes: Tried[], { isThorough }: { isThorough: boolean }): Promise<Problem[]> {
    const writing = changes.filter(writes);
    const redefined = new Set(
      writing
        .map(({ manifest }) => manifest)
        .filter(isDefinition)
        .map(definedBy),
    );
    const shapes = new Map<string, number>();
    const isSampled = ({ action, manifest }: Change): boolean => {
      if (action !== 'create' || isThorough) return true;
      const shape = `${manifest.kind} ${manifest.metadata.namespace} ${shapeOf(manifest)}`;
      return (shapes.set(shape, (shapes.get(shape) ?? 0) + 1).get(shape) ?? 0) <= SAMPLE;
    };
    const chosen = writing.filter((change) => !redefined.has(groupKindOf(change.manifest)) && isSampled(change));
    await mapConcurrently(chosen, (change) => this.attempt(change));
    return this.problems;
  }

  private async attempt(change: Tried): Promise<void> {
    const { session, index } = this.scene;
    const { manifest, action, live } = change;
    const { namespace } = manifest.metadata;
    const isElsewhere =
      namespace !== undefined &&
      !live &&
      !(await remembered(this.namespaces, namespace, () => namespaceExists(session, namespace)));
    const kube = session.kube.with({
      onWarning: (warning) => isElsewhere || session.warn({ message: index.mask(`${labelOf(manifest)}: ${warning}`) }),
    });
    try {
      if (action === 'replace' || live?.metadata.deletionTimestamp) return await tryCreating(kube, manifest);
      const metadata = isElsewhere
        ? { ...manifest.metadata, namespace: STAND_IN, resourceVersion: '1' }
        : manifest.metadata;
      const outcome = await kube.apply({ ...manifest, metadata }, { dryRun: true });
      if (!isElsewhere) change.outcome = outcome;
    } catch (error) {
      const tryAlone = (): Promise<void> =>
        tryCreating(kube, manifest).catch((error: unknown) => this.report(change, error, false));
      // The manifest may clash only with fields of the previous tool, which the real write takes over first.
      if (action === 'adopt' && hasCode(error, 422) && !isImmutable(error)) return tryAlone();
      if (!live || !isImmutable(error)) return this.report(change, error, isElsewhere);
      const cause = statefulSetCause(live, manifest) ?? immutableCause(error);
      Object.assign(change, { action: 'replace', note: index.mask(cause) });
      const obstacle = this.obstacleToReplacing(change, live);
      if (obstacle)
        this.problems.push(index.problemWith(change, `cannot be changed in place (${change.note}); ${obstacle}`));
      else await tryAlone();
    }
  }

  private obstacleToReplacing({ key, step }: Change, live: KubeObject): string | undefined {
    if (this.before.objects[key]?.protected) return 'it is protected, so it is not replaced';
    const obstacle = obstacleToReplacing(live, step);
    // Nobody can edit the steps that a blueprint makes.
    const needsOnlyReplace = obstacle && !obstacleToReplacing(live, { ...step, replace: true });
    return needsOnlyReplace && this.scene.index.stored.kind !== 'Plan'
      ? 'to recreate it, delete it and deploy again'
      : obstacle;
  }

  private async report(change: Change, error: unknown, isElsewhere: boolean): Promise<void> {
    if (error instanceof KindNotServed) return;
    if (!(error instanceof ApiError) || hasCode(error, 0, 401, 429)) throw error;
    const faults = await faultsIn(this.scene.session.worker, change.manifest, error, isElsewhere);
    this.problems.push(...faults.map(({ message, path }) => this.scene.index.problemWith(change, message, path)));
  }
}

/** The server lists the fields of a StatefulSet that may change, and not the one that did. */
function statefulSetCause(live: KubeObject, { spec }: KubeObject): string | undefined {
  if (!isStatefulSet(live) || !isMapping(spec)) return undefined;
  const fields = ['selector', 'serviceName', 'podManagementPolicy', 'volumeClaimTemplates'];
  const changed = fields.filter((field) => !contains(live.spec, { [field]: spec[field] }));
  return changed.map((field) => `spec.${field}: field is immutable`).join('; ') || undefined;
}

/** The server validates an object before it notices that the name is taken. */
async function tryCreating(kube: Kube, manifest: KubeObject): Promise<void> {
  await kube.create(manifest, { dryRun: true }).catch((error: unknown) => {
    if (!hasCode(error, 409)) throw error;
  });
}

/** Field names and types, without the values. */
function shapeOf(value: unknown, field?: string): string {
  if (Array.isArray(value)) return `[${[...new Set(value.map((item) => shapeOf(item)))].join()}]`;
  if (!isMapping(value)) return typeof value;
  if (field === 'data') return shapeOf(Object.values(value));
  return `{${Object.entries(value)
    .map(([key, item]) => `${key}:${shapeOf(item, key)}`)
    .join()}}`;
}
