import { gunzipSync, gzipSync } from 'node:zlib';
import { keyOf, refOf } from '../../src/protocol/objects.js';
import { kube, list, setPodRules } from '../support/index.js';

/** Jobs are left out: made again, they would run again. The record alone says that they have run. */
const KINDS = ['Secret', 'ConfigMap', 'Service', 'Deployment', 'Lease'];

/** A namespace's releases and their objects, without what only the cluster that they came from could give them. */
export async function objectsIn(namespace) {
  const objects = (await Promise.all(KINDS.map((kind) => list(kind, namespace)))).flat();
  return objects
    .filter(({ metadata }) => metadata.name !== 'kube-root-ca.crt')
    .map(({ metadata: { name, labels, annotations, managedFields }, status, ...object }) => ({
      ...object,
      metadata: { name, namespace, labels, annotations, managedFields },
    }));
}

/** Puts objects from `objectsIn` into the sandbox, as if they had always been there. Returns their namespace. */
export async function restore(objects) {
  const { namespace } = objects[0].metadata;
  await setPodRules(namespace, []);
  const create = async ({ metadata: { managedFields, ...metadata }, ...object }) => {
    const created = await kube.create({ ...object, metadata });
    return managedFields ? kube.patch(refOf(created), 'merge', { metadata: { managedFields } }) : created;
  };
  const record = objects.find(({ kind, metadata }) => kind === 'Secret' && /^falsework\.[^.]+$/.test(metadata.name));
  const created = await Promise.all(objects.filter((each) => each !== record).map(create));

  // The API server chooses UIDs, so the record is given the new ones.
  const uids = new Map(created.map((each) => [keyOf(each), each.metadata.uid]));
  const content = JSON.parse(gunzipSync(Buffer.from(record.data.content, 'base64')).toString());
  for (const [key, entry] of Object.entries(content.objects)) entry.uid &&= uids.get(key) ?? entry.uid;
  await create({ ...record, data: { content: gzipSync(JSON.stringify(content)).toString('base64') } });
  return namespace;
}
