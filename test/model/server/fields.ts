// Server-side apply and its field managers. A list counts as one field.
import { isDeepStrictEqual } from 'node:util';
import { isMapping } from '../../../src/protocol/objects.js';

/** The part of an object that managers can own. */
function managedPartOf({ apiVersion, kind, status, metadata: { labels, annotations, ownerReferences }, ...content }) {
  return JSON.parse(JSON.stringify({ ...content, metadata: { labels, annotations, ownerReferences } }));
}

function leavesOf(value, path = []) {
  const keys = isMapping(value) ? Object.keys(value) : [];
  return keys.length > 0 ? keys.flatMap((key) => leavesOf(value[key], [...path, key])) : [path];
}

const pathsIn = (object) => leavesOf(managedPartOf(object)).filter((path) => path.join() !== 'metadata');
const ownedBy = ({ fieldsV1 }) =>
  leavesOf(fieldsV1).flatMap((path) => (path.length > 0 ? [path.map((key) => key.slice(2))] : []));
const valueAt = (object, path) => path.reduce((value, key) => value?.[key], object);
const includes = (paths, path) => paths.some((each) => isDeepStrictEqual(each, path));

function entryOf(entry, paths) {
  const fieldsV1 = {};
  for (const path of paths) path.reduce((set, key) => (set[`f:${key}`] ??= {}), fieldsV1);
  return paths.length > 0 ? [{ ...entry, fieldsType: 'FieldsV1', fieldsV1 }] : [];
}

/** A JSON merge patch. */
export function merged(base, patch) {
  if (!isMapping(patch)) return patch;
  const result = isMapping(base) ? { ...base } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else result[key] = merged(result[key], value);
  }
  return result;
}

function without(object, [key, ...rest]) {
  if (!isMapping(object)) return object;
  const { [key]: value, ...others } = object;
  const left = rest.length > 0 ? without(value, rest) : undefined;
  return left === undefined || isDeepStrictEqual(left, {}) ? others : { ...others, [key]: left };
}

/** The manager gets the fields that its write has changed, and whoever had them loses them. */
export function updated(before, after, manager) {
  const earlier = before?.metadata.managedFields ?? [];
  if (after.metadata.managedFields && !isDeepStrictEqual(after.metadata.managedFields, earlier)) return after;
  const isSame = (path) => isDeepStrictEqual(valueAt(before, path), valueAt(after, path));
  const isOwn = (entry) => entry.manager === manager && entry.operation === 'Update';
  const own = [
    ...earlier.filter(isOwn).flatMap(ownedBy).filter(isSame),
    ...pathsIn(after).filter((path) => !isSame(path)),
  ];
  const others = earlier
    .filter((entry) => !isOwn(entry))
    .flatMap((entry) => entryOf(entry, ownedBy(entry).filter(isSame)));
  const managedFields = [...others, ...entryOf({ manager, operation: 'Update', apiVersion: after.apiVersion }, own)];
  return { ...after, metadata: { ...after.metadata, managedFields } };
}

/** A forced apply. A field that the manager no longer sends goes, unless another manager has it too. */
export function applied(live, manifest, manager) {
  const earlier = live?.metadata.managedFields ?? [];
  const isOwn = (entry) => entry.manager === manager && entry.operation === 'Apply';
  const sent = pathsIn(manifest);
  const agrees = (path) => !includes(sent, path) || isDeepStrictEqual(valueAt(live, path), valueAt(manifest, path));
  const others = earlier
    .filter((entry) => !isOwn(entry))
    .flatMap((entry) => entryOf(entry, ownedBy(entry).filter(agrees)));
  const staying = [...sent, ...others.flatMap(ownedBy)];
  const isWanted = (path) => staying.some((each) => path.every((key, at) => each[at] === key));
  const dropped = earlier
    .filter(isOwn)
    .flatMap(ownedBy)
    .filter((path) => !isWanted(path));
  const after = merged(dropped.reduce(without, live), manifest);
  const managedFields = [...entryOf({ manager, operation: 'Apply', apiVersion: manifest.apiVersion }, sent), ...others];
  return { ...after, metadata: { ...after.metadata, managedFields } };
}
