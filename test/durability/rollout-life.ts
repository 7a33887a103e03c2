import { configMap, job, plan, setPodRules, step } from '../support/index.js';

const TARGETS = ['-a', '-b'];

const rollout = (namespace) => ({
  apiVersion: 'falsework.dev/v1',
  kind: 'Rollout',
  // Lives run side by side, and Rollouts of one name do not.
  metadata: { name: namespace },
  spec: {
    source: plan(
      undefined,
      [
        step('config', [configMap('config', { tag: '${params.tag}' })]),
        step('migrate', [job('migrate', { image: 'app:${params.tag}' })], { needs: ['config'] }),
      ],
      { parameters: { tag: {} } },
    ),
    targets: TARGETS.map((suffix) => ({ name: `target${suffix}`, namespace: namespace + suffix })),
    waves: TARGETS.map((suffix) => ({ name: `wave${suffix}`, targets: [`target${suffix}`], bake: '1s' })),
  },
});

/** Reasons name pods, which differ from one life to the next. */
async function ship(client, namespace, tag) {
  const { phase, targets } = await client.rollouts
    .deploy(rollout(namespace), { params: { tag } })
    .catch((error) => error.progress ?? Promise.reject(error));
  return { phase, targets: targets.map(({ state, revision, undo }) => ({ state, revision, undo })) };
}

/** A good version through two waves, and then one that fails in the second and is undone in both. */
export const ROLLOUT_LIFE = {
  suffixes: TARGETS,
  operations: {
    good: (client, namespace) => ship(client, namespace, 'good'),
    async bad(client, namespace) {
      await setPodRules(`${namespace}-b`, [{ match: '', image: ':bad$', fail: 'exit' }]);
      return ship(client, namespace, 'bad');
    },
  },
};

export const ROLLOUT_RESULTS = [
  { phase: 'succeeded', targets: [{ revision: 1 }, { revision: 1 }] },
  {
    phase: 'failed',
    targets: ['ready', 'failed'].map((state) => ({ state, undo: { state: 'rolled-back', to: 1, revision: 3 } })),
  },
];
