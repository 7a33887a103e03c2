import { expect, test } from '@jest/globals';
import { cli, configMap, kube, launchWorker, names, setPodRules, unique } from '../../support/index.js';

test("a user's own blueprint is registered with --blueprint, and can read the cluster and refuse", async () => {
  const namespace = unique();
  const args = ['--blueprint', 'examples/blueprint/web-app.mjs'];
  const { taskQueue } = await launchWorker({ args });
  const deploy = () =>
    cli(['deploy', 'examples/blueprint/shop.yaml', '-n', namespace, '--task-queue', taskQueue, ...args]);
  expect(await deploy()).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/shop.yaml:8:\d+: spec.settings: there is no ConfigMap "shop-settings"/),
  });

  await setPodRules(namespace, []);
  await kube.create(configMap('shop-settings', {}, { namespace }));
  expect(await deploy()).toMatchObject({ code: 0 });
  expect([await names('Job', namespace), await names('Deployment', namespace)]).toEqual([['shop-migrate'], ['shop']]);
});
