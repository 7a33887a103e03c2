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

/** Puts objects from `objectsIn` into the sandbox, with the field managers that they had. Returns their namespace. */
export async function restore(objects) {
  const { namespace } = objects[0].metadata;
  await setPodRules(namespace, []);
  for (const {
    metadata: { managedFields, ...metadata },
    ...object
  } of objects) {
    await kube.create({ ...object, metadata });
    const ref = { apiVersion: object.apiVersion, kind: object.kind, namespace, name: metadata.name };
    if (managedFields) await kube.patch(ref, 'merge', { metadata: { managedFields } });
  }
  return namespace;
}
