import { isDeepStrictEqual } from 'node:util';
import { FIELD_MANAGER, isMapping, type KubeObject } from '../../protocol/objects.js';

/** True only if applying the manifest is sure to change nothing. Otherwise the server must be asked. */
export function isPlainlyIntact(live: KubeObject, { status, ...manifest }: KubeObject): boolean {
  const others = live.metadata.managedFields?.filter((each) => each.manager !== FIELD_MANAGER && !each.subresource);
  return !others?.length && contains(live, manifest);
}

/** Whether `actual` has all that `wanted` has. It may have more, since the server adds defaults. */
export function contains(actual: unknown, wanted: unknown): boolean {
  if (wanted === null || wanted === undefined) return true;
  if (Array.isArray(wanted)) {
    const items: unknown = actual ?? [];
    return (
      Array.isArray(items) && items.length === wanted.length && wanted.every((item, i) => contains(items[i], item))
    );
  }
  if (!isMapping(wanted)) return actual === wanted;
  const fields = actual ?? {};
  return isMapping(fields) && Object.entries(wanted).every(([key, value]) => contains(fields[key], value));
}

export function hasSameContent(a: KubeObject, b: KubeObject): boolean {
  return isDeepStrictEqual(contentOf(a), contentOf(b));
}

/** An object without what the server keeps for itself. */
export function contentOf({ status, metadata, ...rest }: KubeObject): KubeObject {
  const { managedFields, resourceVersion, generation, uid, creationTimestamp, ...written } = metadata;
  return { ...rest, metadata: written };
}
