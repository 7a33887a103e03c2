import { expect, test } from '@jest/globals';
import { cli, fileWith, get, names, observe, unique } from '../../support/index.js';

test('the shop example does what docs/first-deploy.md says', async () => {
  const namespace = unique();
  const observer = await observe(namespace, ['StatefulSet', 'Job']);
  const deploy = async (...flags) =>
    JSON.parse((await cli(['deploy', 'examples/shop/plan.yaml', '-n', namespace, '-o', 'json', ...flags])).stdout);

  expect(await deploy()).toEqual({ revision: 1, changed: true, outputs: { url: `http://web.${namespace}:80` } });
  expect(await names('Job', namespace)).toEqual(['migrate', 'smoke-test']);
  const { data } = await get('Secret', namespace, 'database');
  expect(atob(data.PGPASSWORD)).toMatch(/^[A-Za-z\d]{24}$/);

  expect(await deploy()).toMatchObject({ revision: 1, changed: false });

  await deploy('--set', 'tag=v12.2.4', '--values', 'examples/shop/production.yaml');
  expect((await get('Deployment', namespace, 'web')).spec).toMatchObject({
    replicas: 5,
    template: { spec: { containers: [{ image: 'postgrest/postgrest:v12.2.4' }] } },
  });
  expect((await get('Secret', namespace, 'database')).data).toEqual(data);
  const created = (await observer.events()).filter(({ type }) => type === 'ADDED').map(({ name }) => name);
  expect(created).toEqual(['database', 'migrate', 'seed', 'smoke-test', 'smoke-test']);
});

test.each([
  ['render', 'image: postgrest/postgrest:v12.2.3'],
  ['graph', '← web, seed'],
])('%s needs no cluster, and minds no empty kubeconfig', async (command, text) => {
  const env = { KUBECONFIG: fileWith('', 'kubeconfig') };
  expect(await cli([command, 'examples/shop/plan.yaml'], { env })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(text),
  });
});
