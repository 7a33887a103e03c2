import { expect } from '@jest/globals';
import { eventually, kube, unique } from '../../support/index.js';

export const OPEN = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };

/** A CRD in a group of its own, and a maker of its objects. No controller serves it, so tests write the status. */
export function customKind({ group = `${unique()}.example.com`, plural = 'widgets', spec = OPEN } = {}) {
  const schema = { openAPIV3Schema: { type: 'object', properties: { spec, status: OPEN } } };
  const versions = [{ name: 'v1', served: true, storage: true, subresources: { status: {} }, schema }];
  return {
    group,
    definition: {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `${plural}.${group}` },
      spec: { group, scope: 'Namespaced', names: { kind: 'Widget', plural }, versions },
    },
    widget: (name, spec = {}) => ({ apiVersion: `${group}/v1`, kind: 'Widget', metadata: { name }, spec }),
    setStatus: (namespace, name, status) =>
      kube.patch(
        { apiVersion: `${group}/v1`, kind: 'Widget', namespace, name },
        'merge',
        { status },
        { subresource: 'status' },
      ),
  };
}

export const isGone = (ref) => eventually(async () => expect(await kube.get(ref)).toBeUndefined());
