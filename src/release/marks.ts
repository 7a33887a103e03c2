import { foreignMarksOn, PREDECESSORS } from '../helm/annotations.js';
import type { KubeObject } from '../protocol/objects.js';
import type { ReleaseRef } from '../protocol/workflows.js';

export const LABELS = {
  release: 'falsework.dev/release',
  releaseNamespace: 'falsework.dev/release-namespace',
  /** On helpers only: lasting objects carry nothing that changes from run to run. */
  run: 'falsework.dev/run',
  /** On our own records, stored data and locks. */
  bookkeepingOf: 'falsework.dev/bookkeeping-of',
} as const;

export const ANNOTATIONS = {
  digest: 'falsework.dev/digest',
  configDigest: 'falsework.dev/config-digest',
  restartOnConfig: 'falsework.dev/restart-on-config',
  keep: 'falsework.dev/keep',
  description: 'falsework.dev/description',
  /** On a Secret: the `version` of each generated value that has been rotated, as `KEY=VERSION,…`. */
  versions: 'falsework.dev/generated-versions',
  /** On a StatefulSet with members: the `updateStrategy` that its manifest has, as JSON. */
  updateStrategy: 'falsework.dev/update-strategy',
  /** On a pod template: the revision that last asked for a restart. */
  restartedIn: 'falsework.dev/restarted-in',
  /** On a Namespace that was made because a release needed it. */
  createdFor: 'falsework.dev/created-for',
  /** On an object that a release has let go of. */
  releasedBy: 'falsework.dev/released-by',
} as const;

export function markOf({ name, namespace }: ReleaseRef): Record<string, string> {
  return { [LABELS.release]: name, [LABELS.releaseNamespace]: namespace };
}

/** The release whose mark an object carries. */
export function markedBy({ metadata: { labels = {} } }: KubeObject): ReleaseRef | undefined {
  const [name, namespace] = [labels[LABELS.release], labels[LABELS.releaseNamespace]];
  return name && namespace ? { name, namespace } : undefined;
}

export function isMarkedBy(object: KubeObject, release: ReleaseRef): boolean {
  const owner = markedBy(object);
  return owner?.name === release.name && owner.namespace === release.namespace;
}

/** The digest of the manifest that an object was last written from. */
export function digestOn({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[ANNOTATIONS.digest];
}

/** Whether an annotation says that an object is to outlive its release. */
export function asksToBeKept(object: KubeObject): boolean {
  return object.metadata.annotations?.[ANNOTATIONS.keep] === 'true' || foreignMarksOn(object).isKept;
}

export { foreignMarksOn, PREDECESSORS };

/** Our own marks, and annotations that others keep up, which no diff shows. kubectl's holds a copy of the object, secrets and all. */
export const BOOKKEEPING: string[] = [
  LABELS.release,
  LABELS.releaseNamespace,
  LABELS.run,
  ANNOTATIONS.digest,
  ANNOTATIONS.configDigest,
  'deployment.kubernetes.io/revision',
  'deprecated.daemonset.template.generation',
  'kubectl.kubernetes.io/last-applied-configuration',
];
