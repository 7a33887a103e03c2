import { summaryIn } from '../../src/release/summaries.js';
import { isSummary, list } from '../support/index.js';
import { contentOf } from './writes.js';

const KINDS = ['Deployment', 'StatefulSet', 'PersistentVolumeClaim', 'Job', 'ConfigMap', 'Secret', 'Lease'];

/** All that a release has in its namespace, without what must differ between two releases: UIDs and salted digests. */
export async function stateOf(namespace) {
  const objects = (await Promise.all(KINDS.map((kind) => list(kind, namespace)))).flat();
  const uids = new Set(objects.map(({ metadata }) => metadata.uid));
  const entries = objects.map((object) => {
    const { name, labels, annotations, generation, deletionTimestamp } = object.metadata;
    const { kind, type, spec, data, status } = object;
    if (type === 'falsework.dev/data') return `stored ${Object.keys(contentOf(object))}`;
    if (type === 'falsework.dev/release') return recordOf(contentOf(object), uids);
    if (isSummary(object)) return outlineOf(summaryIn(object));
    const health = [status?.availableReplicas, status?.succeeded];
    return { kind, name, labels, annotations, generation, deletionTimestamp, spec, data, health };
  });
  const plain = (entry) =>
    JSON.stringify(entry)
      .replaceAll(namespace, 'NAMESPACE')
      .replace(/\b([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{10}|[0-9a-f]{32})\b/g, 'ID');
  return entries
    .map(plain)
    .sort()
    .map((text) => JSON.parse(text));
}

function outlineOf({ revision: { number, outcome }, objects }) {
  return {
    summary: { number, outcome, objects: objects.map(({ name, fingerprint }) => [name, Boolean(fingerprint)]).sort() },
  };
}

function recordOf({ revisions, objects, jobs, helpers, pins, rolls }, uids) {
  return {
    revisions: revisions.map(({ number, outcome, rollbackTo, captures }) => ({
      number,
      outcome,
      rollbackTo,
      captures,
    })),
    objects: Object.entries(objects).map(([key, { uid, members, successor }]) => [
      key,
      uids.has(uid) ? 'known' : 'not known',
      members,
      successor,
    ]),
    jobs,
    helpers,
    pins,
    rolls,
  };
}
