import { expect, test } from '@jest/globals';
import { builtInBlueprints } from '../../../src/blueprints/index.js';
import { blueprintFor } from '../../../src/plan/compile.js';
import { client, failureOf, get, kube, list, names, ref, setPodRules, stepIn } from '../../support/index.js';
import { releaseOf } from './support.js';

const only =
  (...parts) =>
  (spec) => {
    for (const part of Object.keys(spec)) if (!parts.includes(part)) delete spec[part];
  };
const replicasOf = async (namespace, name) => (await get('StatefulSet', namespace, name)).spec.replicas;

test.concurrent('the others start with the first ready frontend, and not before', async () => {
  const { release, namespace, resource } = releaseOf('doris/cluster.yaml');
  await setPodRules(namespace, [{ match: '-fe-', hold: true }]);
  const run = await client.startDeploy(resource());
  await stepIn(run, 'fe', 'running', /0 of 3/);
  for (const step of ['be', 'cn', 'broker']) await stepIn(run, step, 'running', /Endpoints sales-fe-service/);
  expect(await names('StatefulSet', namespace)).toEqual(['sales-fe']);

  await setPodRules(namespace, [{ match: '-fe-[12]', hold: true }]);
  for (const step of ['be', 'cn', 'broker']) await stepIn(run, step, 'ready');
  await stepIn(run, 'fe', 'running', /1 of 3/);
  const blueprint = blueprintFor(resource(), builtInBlueprints);
  const [workloads, pods] = await Promise.all([list('StatefulSet', namespace), list('Pod', namespace)]);
  expect(blueprint.status(blueprint.spec.parse(resource().spec), { ...release, workloads, pods })).toMatchObject({
    feStatus: { runningInstances: ['sales-fe-0'], creatingInstances: ['sales-fe-1', 'sales-fe-2'] },
    beStatus: { componentCondition: { phase: 'available' } },
  });

  await setPodRules(namespace, []);
  await run.result();
  expect(await client.deploy(resource())).toMatchObject({ changed: false });
});

test.concurrent('the autoscaler owns the replicas, in either version, and leaves with its policy', async () => {
  const { namespace, resource } = releaseOf('doris/cluster.yaml', only('feSpec', 'cnSpec'));
  await client.deploy(resource());
  // What the autoscaler would do, if simulated nodes had metrics.
  await kube.patch({ ...ref('StatefulSet', namespace, 'sales-cn'), subresource: 'scale' }, 'merge', {
    spec: { replicas: 3 },
  });
  await client.deploy(
    resource((spec) => {
      spec.cnSpec.image = 'doris:next';
      spec.cnSpec.autoScalingPolicy.version = 'v1';
      spec.cnSpec.autoScalingPolicy.hpaPolicy.metrics[0].resource.target.averageUtilization = 40;
    }),
  );
  expect(await replicasOf(namespace, 'sales-cn')).toBe(3);
  expect(await list('HorizontalPodAutoscaler', namespace)).toMatchObject([
    { spec: { metrics: [{ resource: { target: { averageUtilization: 40 } } }] } },
  ]);

  await client.deploy(resource((spec) => Object.assign(spec.cnSpec, { image: 'doris:next', autoScalingPolicy: null })));
  expect(await names('HorizontalPodAutoscaler', namespace)).toEqual([]);
  expect(await replicasOf(namespace, 'sales-cn')).toBe(3);
});

test.concurrent('dropping cnSpec removes all of that component', async () => {
  const { namespace, resource } = releaseOf('doris/cluster.yaml', only('feSpec', 'cnSpec'));
  await client.deploy(resource());
  await client.deploy(resource(only('feSpec')));
  const kinds = ['StatefulSet', 'Service', 'HorizontalPodAutoscaler', 'Pod'];
  const left = (await Promise.all(kinds.map((kind) => names(kind, namespace)))).flat();
  expect(left).toEqual(['', '-internal', '-service', '-0', '-1', '-2'].map((ending) => `sales-fe${ending}`));
});

test.concurrent('a scale-in and a changed claim template are refused before any write', async () => {
  const withCache = (spec) => (spec.cnSpec.persistentVolumes = structuredClone(spec.beSpec.persistentVolumes));
  const { release, namespace, resource } = releaseOf('doris/cluster.yaml', withCache);
  const grow = (part) => (spec) =>
    (spec[part].persistentVolumes[0].persistentVolumeClaimSpec.resources.requests.storage = '1Ti');
  const refusal = (run) => failureOf(run).then(({ name, message }) => `${name}: ${message}`);
  await client.deploy(resource());
  await client.deploy(resource((spec) => (spec.beSpec.replicas = 4)));

  const scaleIn = /^InvalidInput: .*spec.beSpec.replicas .*DECOMMISSION BACKEND.*--unfix be-3/s;
  expect(await refusal(client.deploy(resource()))).toMatch(scaleIn);
  expect(await refusal(client.rollback(release))).toMatch(scaleIn);
  expect(await refusal(client.deploy(resource((spec) => delete spec.beSpec)))).toMatch(scaleIn);
  await client.deploy(resource(), { unfix: ['be-3'] });
  expect(await replicasOf(namespace, 'sales-be')).toBe(3);

  expect(await refusal(client.deploy(resource(grow('beSpec'))))).toMatch(
    /^InvalidInput: .*spec.beSpec.persistentVolumes/s,
  );
  expect(await refusal(client.deploy(resource(grow('cnSpec'))))).toMatch(
    /^InvalidInput: .*sales-cn.*cannot grow to 1Ti.*allowVolumeExpansion/s,
  );
  expect(await client.history(release)).toHaveLength(3);
});
