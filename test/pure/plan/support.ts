import { readResource } from '../../../src/plan/compile.js';
import { formatProblem, InvalidInput } from '../../../src/protocol/problems.js';

export const configMap = (name, data = {}) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data });
export const secret = (name, stringData) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name }, stringData });
export const step = (name, fields = {}) => ({ name, objects: [configMap(name)], ...fields });

export const planOf = (steps, spec = {}) => ({
  apiVersion: 'falsework.dev/v1',
  kind: 'Plan',
  metadata: { name: 'shop' },
  spec: { steps, ...spec },
});

export const compile = (resource, params = {}, nodes = []) => readResource(resource, [], params).compile({ nodes });

/** The lines with which `work` refuses its input, or none if it does not. */
export function refusalsOf(work) {
  try {
    work();
    return [];
  } catch (error) {
    if (error instanceof InvalidInput) return error.problems.map(formatProblem);
    throw error;
  }
}

export const refusals = (...args) => refusalsOf(() => compile(...args));
