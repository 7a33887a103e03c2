import { expect } from '@jest/globals';
import { configMap, eventually, get, plan, step, unique } from '../../support/index.js';

/** A Plan with one ConfigMap that holds the parameter `version`. */
export const versioned = (more = [], parameters = {}) =>
  plan(undefined, [step('web', [configMap('web', { version: '${params.version}' })]), ...more], {
    parameters: { version: { default: '1' }, ...parameters },
  });

/** A Rollout whose targets are namespaces of their own. `targets` adds to those that the waves name. */
export function rolloutOf(waves, { source = versioned(), targets = {}, ...spec } = {}) {
  const name = unique('shop');
  const names = waves.flatMap((wave) => wave.targets);
  const namespace = (target) => `${name}-${target}`;
  const resource = {
    apiVersion: 'falsework.dev/v1',
    kind: 'Rollout',
    metadata: { name },
    spec: {
      source,
      targets: names.map((each) => ({ name: each, namespace: namespace(each), ...targets[each] })),
      waves: waves.map((wave, index) => ({ name: `wave-${index + 1}`, ...wave })),
      ...spec,
    },
  };
  return {
    name,
    resource,
    namespace,
    release: (target) => ({ name, namespace: namespace(target) }),
    versions: () =>
      Promise.all(names.map(async (each) => (await get('ConfigMap', namespace(each), 'web'))?.data.version)),
  };
}

export const version = (value, more = {}) => ({ params: { version: value }, ...more });

export const waveIn = (run, index, state) =>
  eventually(async () => expect((await run.progress()).waves[index].state).toBe(state));
