import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import {
  client,
  configMap,
  deployment,
  failureOf,
  folderWith,
  get,
  kube,
  names,
  plan,
  ref,
  secret,
  setPodRules,
  unique,
} from '../../support/index.js';
import { chartOf, useOwnPrograms } from '../../support/programs.js';
import { install } from '../operator/support.js';
import { customKind } from '../readiness/support.js';

beforeAll(useOwnPrograms);

const lookedUp = (kind, name, otherwise) =>
  `dig \`data\` \`key\` (${otherwise}) (lookup \`v1\` \`${kind}\` .Release.Namespace \`${name}\`)`;
const PASSWORD = `${lookedUp('Secret', 'db', 'randAlphaNum 20 | b64enc')} | b64dec`;
const CHECKSUM = '{{ include (print $.Template.BasePath `/db.yaml`) . | sha256sum }}';
const DATABASE = {
  'templates/db.yaml': secret('db', { key: `{{ ${PASSWORD} }}` }),
  'templates/token.yaml': secret('token', { key: '{{ randAlphaNum 20 }}' }),
  'templates/web.yaml': deployment('web', {
    image: 'app:{{ .Values.tag }}',
    container: { env: [{ name: 'CHECKSUM', value: CHECKSUM }] },
  }),
};

function release(files) {
  const namespace = unique();
  const chart = { name: 'chart', values: { tag: '${params.tag}' } };
  const input = plan(namespace, [{ name: 'web', chart }], { parameters: { tag: { default: '1' } } });
  const source = { files: [join(folderWith({ 'plan.json': input, ...chartOf(files) }), 'plan.json')] };
  const valueOf = async (name) => atob((await get('Secret', namespace, name)).data.key);
  const put = async (object) => {
    await setPodRules(namespace, []);
    await kube.apply({ ...object, metadata: { ...object.metadata, namespace } }, { fieldManager: 'test', force: true });
  };
  return { namespace, source, valueOf, put, deploy: (tag = '1') => client.deploy(source, { params: { tag } }) };
}

test.concurrent('the checksum of a made-up password does not turn a repeat into an upgrade', async () => {
  const { source, deploy } = release(DATABASE);
  await deploy();
  expect(await client.diff(source)).toMatchObject({ changed: false });
  expect(await deploy()).toMatchObject({ revision: 1, changed: false });
});

test.concurrent('a password that someone has changed is kept, and its checksum follows', async () => {
  const { namespace, deploy, put, valueOf } = release(DATABASE);
  await deploy();
  await put(secret('db', { key: 'changed-by-hand' }));
  await deploy();
  expect(await valueOf('db')).toBe('changed-by-hand');
  expect((await get('Deployment', namespace, 'web')).metadata.generation).toBe(2);
});

test.concurrent('a value that mixes a made-up password with what is looked up follows that', async () => {
  const url = `{{ ${PASSWORD} }}@{{ ${lookedUp('ConfigMap', 'host', '`none`')} }}`;
  const { deploy, put, valueOf } = release({ ...DATABASE, 'templates/url.yaml': secret('url', { key: url }) });
  await deploy();
  await put(configMap('host', { key: 'db.example' }));
  await deploy();
  expect(await valueOf('url')).toBe(`${await valueOf('db')}@db.example`);
});

test.concurrent('a kind that the cluster has gained changes no made-up value', async () => {
  const { definition, group } = customKind();
  const monitor = `{{ if .Capabilities.APIVersions.Has "${group}/v1" }}${JSON.stringify(configMap('monitor'))}{{ end }}`;
  const { namespace, deploy, valueOf } = release({ ...DATABASE, 'templates/monitor.yaml': monitor });
  await deploy();
  const before = [await valueOf('db'), await valueOf('token')];
  await install([definition]);
  await deploy();
  expect(await names('ConfigMap', namespace)).toContain('monitor');
  expect([await valueOf('db'), await valueOf('token')]).toEqual(before);
});

test.concurrent("a salted value follows another's Secret that it is made from", async () => {
  const password = `{{ ${lookedUp('Secret', 'login', '``')} | b64dec }}`;
  const { deploy, put, valueOf } = release({
    'templates/a.yaml': secret('salted', { key: `${password}-{{ randAlphaNum 8 }}` }),
    'templates/b.yaml': secret('plain', { key: password }),
  });
  for (const key of ['first', 'second']) {
    await put(secret('login', { key }));
    await deploy();
    expect(await valueOf('salted')).toMatch(new RegExp(`^${key}-`));
  }
});

test.concurrent.each(['1', '2'])('a password that was deleted comes back in a deploy of version %s', async (tag) => {
  const { namespace, deploy, valueOf } = release(DATABASE);
  await deploy();
  const before = await valueOf('db');
  await kube.delete(ref('Secret', namespace, 'db'));
  await deploy(tag);
  expect(await valueOf('db')).toBe(before);
});

test.concurrent('a Secret that a chart makes only while there is none stays, and is made again', async () => {
  const made = JSON.stringify(secret('db', { key: '{{ randAlphaNum 20 }}' }));
  const { namespace, deploy, valueOf } = release({
    'templates/db.yaml': `{{ if not (lookup "v1" "Secret" .Release.Namespace "db") }}${made}{{ end }}`,
    'templates/a.yaml': configMap('a', { tag: '{{ .Values.tag }}' }),
  });
  await deploy();
  expect(await deploy()).toMatchObject({ changed: false });
  await kube.delete(ref('Secret', namespace, 'db'));
  await deploy('2');
  expect(await valueOf('db')).toHaveLength(20);
});

test.concurrent('a saved diff that a made-up checksum spoils is refused with the way on', async () => {
  const { namespace, source } = release(DATABASE);
  const { message } = await failureOf(client.deploy(await client.saveDiff(source)));
  expect(message).toContain('deploy the Plan itself if a chart makes up a value');
  expect(await names('Deployment', namespace)).toEqual([]);
});
