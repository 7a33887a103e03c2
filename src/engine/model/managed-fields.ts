import { FIELD_MANAGER, isMapping, type KubeObject, type ManagedFields } from '../../protocol/objects.js';
import { PREDECESSORS } from '../../release/marks.js';
import { contains } from './fields.js';

type FieldSet = Record<string, unknown>;

export function isOurEntry({ manager, subresource }: ManagedFields): boolean {
  return manager === FIELD_MANAGER && !subresource;
}

/** Whether an adoption takes over a manager's fields. Those set by controllers, or by hand, stay theirs. */
export function isTakenOver(entry: ManagedFields): boolean {
  const spec = entry.fieldsV1?.['f:spec'];
  // Whoever set the selector wrote the object, as an operator that is being replaced did.
  const isAuthor = isMapping(spec) && 'f:selector' in spec;
  return isOurEntry(entry) || (!entry.subresource && (PREDECESSORS.includes(entry.manager) || isAuthor));
}

export function fieldsOf(entries: ManagedFields[]): FieldSet {
  return entries.reduce((all, each) => union(all, each.fieldsV1 ?? {}), {});
}

/** The result of an apply, less what an adoption removes besides: the fields that it takes over, and the manifest lacks. */
export function withoutTakenOver(applied: KubeObject, { metadata: { managedFields = [] } }: KubeObject): KubeObject {
  const staying = (applied.metadata.managedFields ?? []).filter((entry) => isOurEntry(entry) || !isTakenOver(entry));
  return withoutFields(applied, fieldsOf(managedFields.filter(isTakenOver)), fieldsOf(staying)) as KubeObject;
}

/** A set names a mapping's field as `f:NAME`, and a list's item as `k:KEYS` or `v:VALUE`. */
function withoutFields(value: unknown, going: FieldSet, staying: FieldSet): unknown {
  const rest = (part: unknown, name: string | undefined): unknown[] => {
    const [gone, kept] = [going[name ?? ''], staying[name ?? '']];
    if (!isMapping(gone)) return [part];
    if (isMapping(kept)) return [withoutFields(part, gone, kept)];
    return Object.keys(gone).length === 0 || '.' in gone ? [] : [withoutFields(part, gone, {})];
  };
  if (isMapping(value))
    return Object.fromEntries(
      Object.entries(value).flatMap(([key, part]) => rest(part, `f:${key}`).map((each) => [key, each])),
    );
  const isNameOf = (item: unknown, name: string): boolean =>
    /^[kv]:/.test(name) && contains(item, JSON.parse(name.slice(2)));
  return Array.isArray(value)
    ? value.flatMap((item) =>
        rest(
          item,
          Object.keys(going).find((name) => isNameOf(item, name)),
        ),
      )
    : value;
}

function union(a: FieldSet, b: FieldSet): FieldSet {
  const merged = { ...a };
  for (const [key, value] of Object.entries(b))
    merged[key] = isMapping(a[key]) && isMapping(value) ? union(a[key], value) : value;
  return merged;
}
