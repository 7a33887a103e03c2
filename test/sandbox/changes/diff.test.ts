import { expect, test } from '@jest/globals';
import {
  cli,
  client,
  configMap,
  deployment,
  fileWith,
  get,
  job,
  observe,
  plan,
  ref,
  secret,
  step,
  unique,
} from '../../support/index.js';

const actionsOf = ({ steps }) =>
  steps.flatMap(({ changes }) => changes.map(({ action, object }) => `${action} ${object.replace(/ .*\//, ' ')}`));

test.concurrent('works before the namespace or the CRD exists, and writes nothing', async () => {
  const namespace = unique();
  const group = `${namespace}.example.com`;
  const definition = {
    ...ref('CustomResourceDefinition', undefined),
    metadata: { name: `things.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind: 'Thing', plural: 'things' },
      versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
    },
  };
  const diff = await client.diff(
    plan(namespace, [
      step('all', [
        definition,
        { apiVersion: `${group}/v1`, kind: 'Thing', metadata: { name: 'one' } },
        deployment('web'),
      ]),
    ]),
  );
  expect(actionsOf(diff)).toEqual([
    `create CustomResourceDefinition things.${group}`,
    'create Thing one',
    'create Deployment web',
  ]);
  expect(diff).toMatchObject({ changed: true, problems: [] });
  expect(await get('Namespace', undefined, namespace)).toBeUndefined();
  expect(await get('CustomResourceDefinition', undefined, definition.metadata.name)).toBeUndefined();
});

test.concurrent('shows each kind of change with secrets masked, and has an exit code for CI', async () => {
  const namespace = unique();
  const version = (tag, ...more) => {
    const container = { env: [{ name: 'TOKEN', value: '${params.token}' }] };
    const objects = [
      deployment('web', { image: `app:${tag}`, container }),
      job('migrate', { image: `app:${tag}` }),
      secret('keys', { changing: `hunter-${tag}`, steady: 'correct-horse' }),
    ];
    return fileWith(
      plan(namespace, [step('app', [...objects, ...more])], {
        parameters: { token: { secret: true, default: `token-number-${tag}` } },
      }),
    );
  };
  const first = version(1, configMap('old'));
  await client.deploy({ files: [first] });
  const observer = await observe(namespace, ['Secret', 'Lease', 'ConfigMap']);
  expect(await cli(['diff', first, '--exit-code'])).toMatchObject({ code: 0, stdout: 'Nothing would change.\n' });

  const { code, stdout } = await cli(['diff', version(2, configMap('new')), '--exit-code']);
  expect(code).toBe(1);
  expect(stdout).toMatch(/update +Deployment[^]*\(before\)"\n\s+-\s+image: app:1\n.*\(after\)"\n\s+\+\s+image: app:2/);
  expect(stdout).toMatch(/replace Job.*its spec changed/);
  expect(stdout).toMatch(/changing: "\*\*\* \(before\)"\n.*changing: "\*\*\* \(after\)"/);
  expect(stdout).toContain('2 to update, 1 to replace, 1 to create, 1 to delete.');
  for (const value of ['hunter-1', 'hunter-2', 'correct-horse', 'token-number-']) {
    expect(stdout).not.toContain(value);
    expect(stdout).not.toContain(btoa(value).replace(/=+$/, ''));
  }
  expect(await observer.events()).toEqual([]);
});
