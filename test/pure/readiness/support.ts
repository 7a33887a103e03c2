import { readinessOf } from '../../../src/readiness/index.js';

/** An object at generation 2. */
export function object(apiVersion, kind, { metadata, ...rest } = {}) {
  return { apiVersion, kind, metadata: { name: 'db', uid: 'db-uid', generation: 2, ...metadata }, ...rest };
}

export const condition = (type, status, more = {}) => ({ type, status, ...more });

export const line = ({ state, message }) => `${state}: ${message}`;

export const verdictOn = (...args) => line(readinessOf(...args));

export function pod(status, spec = {}, metadata = {}) {
  return object('v1', 'Pod', {
    metadata: { name: 'db-2', uid: 'pod-uid', ...metadata },
    spec: { containers: [{ name: 'main' }], ...spec },
    status,
  });
}

export const running = (container, spec) =>
  pod({ phase: 'Running', containerStatuses: [{ name: 'main', ...container }] }, spec);

export const blockedBy = (reason, message) =>
  pod({ phase: 'Pending', containerStatuses: [{ name: 'main', state: { waiting: { reason, message } } }] });
