import { createHash } from 'node:crypto';
import { mapValues, valueAt } from '../../collections.js';
import { isSecret } from '../../plan/late-values.js';
import { canonicalJson, isMapping, type KubeObject } from '../../protocol/objects.js';
import { BOOKKEEPING } from '../../release/marks.js';
import type { Fingerprint } from '../../release/record.js';
import { contentOf } from './fields.js';
import { fieldsOf, isOurEntry } from './managed-fields.js';
import { replicasOf } from './pod-spec.js';

const REPLICAS = ['spec', 'replicas'];
/** It makes the writes of every HorizontalPodAutoscaler. */
const AUTOSCALER = 'kube-controller-manager';

export function fingerprintOf(
  live: KubeObject,
  shared: string[][] = [],
): Pick<Fingerprint, 'fields' | 'content' | 'replicas'> {
  const owned = fieldsOf((live.metadata.managedFields ?? []).filter(isOurEntry));
  const marks = BOOKKEEPING.map((name) => ['metadata', 'annotations', name]);
  const content = [REPLICAS, ...marks, ...shared].reduce(without, contentOf(live));
  return {
    fields: digestOf(without(owned, ['f:spec', 'f:replicas'])),
    content: isSecret(live) ? undefined : digestOf(content),
    replicas:
      valueAt(owned, ['f:spec', 'f:replicas']) && !shared.some((each) => each.join() === REPLICAS.join())
        ? replicasOf(live)
        : undefined,
  };
}

export function hasDrifted(live: KubeObject, { fields, content, replicas, shared }: Fingerprint): boolean {
  const now = fingerprintOf(live, shared);
  const isAutoscaled = live.metadata.managedFields?.some(
    ({ manager, subresource }) => manager === AUTOSCALER && subresource === 'scale',
  );
  if (replicas !== undefined && replicas !== replicasOf(live) && !isAutoscaled) return true;
  return now.fields !== fields && (content === undefined ? !shared : now.content !== content);
}

function without(value: unknown, [segment, ...rest]: string[]): unknown {
  if (segment === undefined) return undefined;
  const part = (each: unknown, key: string | number): unknown =>
    [String(key), '*'].includes(segment) ? without(each, rest) : each;
  if (Array.isArray(value)) return value.map(part);
  return isMapping(value) ? mapValues(value, part) : value;
}

function digestOf(data: unknown): string {
  return createHash('sha256').update(canonicalJson(data)).digest('base64url').slice(0, 8);
}
