import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from '@jest/globals';
import { refOf } from '../../../src/protocol/objects.js';
import {
  cli,
  deployment,
  eventually,
  fileWith,
  get,
  kube,
  launchWorker,
  names,
  plan,
  setPodRules,
  step,
  unique,
} from '../../support/index.js';
import { admit, apply, current, documentsIn, example, gone, install, launchOperator, ranExactly } from './support.js';

test.concurrent('our CRDs store every resource as it was written', async () => {
  const namespace = unique();
  await Promise.all([setPodRules(namespace, []), install(documentsIn((await cli(['crds'])).stdout))]);
  const odd = plan(
    namespace,
    [
      step('a', [deployment('a', { metadata: { labels: null } })], {
        wait: '${params.wait}',
        rollout: { batchSize: '${params.size}' },
        approval: true,
        neds: [],
      }),
    ],
    { parameters: { wait: { type: 'boolean', default: false }, size: { type: 'integer', default: 2 } } },
  );
  const paths = [
    'shop/plan',
    'curve/block',
    'curve/file',
    'doris/cluster',
    'submarine/submarine',
    'node-pools/daemon',
    'operator-fleet/stackrox',
  ];
  for (const resource of [odd, ...paths.map((path) => example(`${path}.yaml`, namespace))]) {
    expect((await kube.create(resource, { dryRun: true })).spec).toEqual(resource.spec);
    expect((await kube.apply(resource, { dryRun: true })).spec).toEqual(resource.spec);
  }
});

test.concurrent(
  "another project's CRD is served as it is, only when named, and its removal destroys nothing",
  async () => {
    const namespace = unique('upstream');
    const group = `${namespace}.example.com`;
    const spec = { type: 'object', properties: { key: { type: 'string' } } };
    const state = { type: 'string' };
    const shapes = {
      // Prunes every status field of ours.
      Narrow: { subresources: { status: {} }, status: { type: 'object', properties: { state } } },
      // Refuses our phases.
      Picky: {
        subresources: { status: {} },
        status: { type: 'object', properties: { state, phase: { type: 'string', enum: ['Up'] } } },
      },
      // Makes a generation of every status that is written.
      Flat: { status: { type: 'object', properties: { state, observedGeneration: { type: 'integer' } } } },
    };
    const kinds = Object.keys(shapes);
    const definitions = Object.entries(shapes).map(([kind, { subresources, status }]) => ({
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `${kind.toLowerCase()}s.${group}` },
      spec: {
        group,
        scope: 'Namespaced',
        names: { kind, plural: `${kind.toLowerCase()}s` },
        versions: [
          {
            name: 'v1',
            served: true,
            storage: true,
            subresources,
            schema: { openAPIV3Schema: { type: 'object', properties: { spec, status } } },
          },
        ],
      },
    }));
    const module = `import { z } from '${pathToFileURL(resolve('dist/plan/blueprint.js'))}';
    export default ${JSON.stringify(kinds)}.map((kind) => ({
      apiVersions: ['${group}/v1'], kind, plural: kind.toLowerCase() + 's', spec: z.object({ key: z.string() }),
      plan: (data, { name }) => ({ steps: [{ name, objects: [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data }] }] }),
      status: (spec, { phase }) => ({ state: phase }),
    }));`;
    const taskQueue = unique('queue');
    const args = ['--blueprint', fileWith(module, 'blueprints.mjs'), '--task-queue', taskQueue];
    const [, chosen, cautious] = await Promise.all([
      launchWorker({ taskQueue, args }),
      launchOperator([namespace], [...args, '--kinds', kinds.join()]),
      launchOperator([unique('none')], args),
      admit(namespace),
    ]);
    await chosen.says('Not serving Flat: its CRD is not installed');
    await install(definitions);
    await cautious.says('another controller may serve it');

    const resources = kinds.map((kind) => ({
      apiVersion: `${group}/v1`,
      kind,
      metadata: { name: kind.toLowerCase(), namespace },
      spec: { key: 'value' },
    }));
    for (const resource of resources) await apply(resource);
    for (const resource of resources)
      await eventually(async () => expect((await current(resource)).status.state).toBe('Ready'));
    const flat = await current(resources[2]);
    expect(flat.status.observedGeneration).toBe(flat.metadata.generation);
    await apply({ ...resources[0], spec: { key: 'other' } });
    await eventually(async () => expect((await get('ConfigMap', namespace, 'narrow')).data).toEqual({ key: 'other' }));
    await ranExactly(resources[0], ['COMPLETED', 'COMPLETED']);
    await ranExactly(resources[2], ['COMPLETED']);
    expect(await current(resources[2])).toEqual(flat);

    for (const definition of definitions) await kube.delete(refOf(definition));
    for (const definition of definitions) await gone(definition);
    expect(await names('ConfigMap', namespace)).toEqual(['flat', 'narrow', 'picky']);
  },
);
