import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { fixtureOf } from '../../released/releases.js';
import { client, get, kube, names, setPodRules } from '../../support/index.js';

test('a release that an earlier version stored can be read, rolled back and destroyed', async () => {
  const secrets = JSON.parse(readFileSync(fixtureOf('cb87e90', 'release.json'), 'utf8'));
  const { namespace } = secrets[0].metadata;
  const release = { name: 'app', namespace };
  await setPodRules(namespace, []);
  for (const secret of secrets) await kube.create(secret);

  expect((await client.history(release)).map(({ outcome }) => outcome)).toEqual(['succeeded', 'succeeded']);
  expect(await client.rollback(release)).toMatchObject({ revision: 3 });
  expect((await get('Deployment', namespace, 'web')).spec.template.spec.containers[0].image).toBe('app:1');
  // No pod here has this file, and the record alone says that the Job has run.
  expect((await get('ConfigMap', namespace, 'conf')).data).toEqual({ conf: 'captured' });
  expect(await names('Job', namespace)).toEqual([]);
  expect(await client.destroy(release)).toMatchObject({ found: true });
  expect(await names('Deployment', namespace)).toEqual([]);
});
