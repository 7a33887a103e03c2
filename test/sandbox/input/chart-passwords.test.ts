import { createHash } from 'node:crypto';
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

const SALTED = {
  Secret: [secret, `${lookedUp('Secret', 'login', '``')} | b64dec`],
  ConfigMap: [configMap, lookedUp('ConfigMap', 'login', '``')],
};

test.concurrent.each(Object.keys(SALTED))("a salted value follows the data of another's %s", async (kind) => {
  const [make, read] = SALTED[kind];
  const { deploy, put, valueOf } = release({
    'templates/salted.yaml': secret('salted', { key: `{{ ${read} }}-{{ randAlphaNum 8 }}` }),
    'templates/token.yaml': DATABASE['templates/token.yaml'],
  });
  const tokens = new Set();
  for (const key of ['first', 'second', 'third']) {
    await put(make('login', { key }));
    await deploy();
    expect(await valueOf('salted')).toMatch(new RegExp(`^${key}-`));
    tokens.add(await valueOf('token'));
    await put({ ...make('login', { key }), metadata: { name: 'login', annotations: { syncedAt: key } } });
    expect(await deploy()).toMatchObject({ changed: false });
  }
  expect(tokens.size).toBe(1);
});

const sha256 = (text) => createHash('sha256').update(text).digest('hex');
const documents = (...all) =>
  all.map((each) => (typeof each === 'string' ? each : JSON.stringify(each))).join('\n---\n');
/** It looks nothing up. */
const forgetful = (call) => ({
  'templates/all.yaml': `{{ $password := ${call} }}${documents(
    secret('db', { key: '{{ $password }}' }),
    secret('salted', { key: '{{ .Values.tag }}-{{ randAlphaNum 8 }}' }),
    configMap('users', { hash: '{{ $password | sha256sum }}', tag: '{{ .Values.tag }}' }),
  )}`,
});

test.concurrent.each(['randAlphaNum 20', '20 | randAlpha', 'default uuidv4 .Values.given', 'randBytes 32'])(
  'a password from "%s" outlasts an upgrade, with its hash, while a salted value follows the values',
  async (call) => {
    const { namespace, deploy, valueOf } = release(forgetful(call));
    await deploy();
    const password = await valueOf('db');
    await deploy('2');
    expect([await valueOf('db'), await valueOf('salted')]).toEqual([password, expect.stringMatching(/^2-/)]);
    expect((await get('ConfigMap', namespace, 'users')).data).toEqual({ hash: sha256(password), tag: '2' });
    expect(await deploy('2')).toMatchObject({ changed: false });
  },
);

test.concurrent('a password that is not looked up is changed by an edit, and outlasts a deletion', async () => {
  const { namespace, deploy, put, valueOf } = release(forgetful('randAlphaNum 20'));
  const edited = 'changed by `hand` {{ fail }}';
  await deploy();
  await deploy('2');
  await put(secret('db', { key: edited }));
  await deploy('2');
  expect((await get('ConfigMap', namespace, 'users')).data.hash).toBe(sha256(edited));
  await kube.delete(ref('Secret', namespace, 'db'));
  await deploy('3');
  expect(await valueOf('db')).toBe(edited);
});

test.concurrent('a password that would not stay text in its template is kept all the same', async () => {
  const { deploy, put, valueOf } = release({ 'templates/token.yaml': DATABASE['templates/token.yaml'] });
  const edited = 'a", "other": "b';
  await deploy();
  await put(secret('token', { key: edited }));
  await deploy('2');
  expect(await valueOf('token')).toBe(edited);
});

test.concurrent('an edit of a value that the chart does not make up is drift, and no upgrade', async () => {
  const { deploy, put, valueOf } = release({
    ...forgetful('randAlphaNum 20'),
    'templates/given.yaml': secret('given', { key: 'given' }),
  });
  await deploy();
  await deploy('2');
  const salted = await valueOf('salted');
  await put(secret('given', { key: 'edited' }));
  await deploy('2');
  expect([await valueOf('given'), await valueOf('salted')]).toEqual(['given', salted]);
});

test.concurrent('the passwords of one loop stay, and a new one is not a copy', async () => {
  const each = JSON.stringify(secret('user-{{ . }}', { key: '{{ randAlphaNum 20 }}' }));
  const { deploy, valueOf } = release({
    'templates/users.yaml': `{{ range until (int .Values.tag) }}\n---\n${each}\n{{ end }}`,
  });
  const passwordsFor = async (count) => {
    await deploy(String(count));
    return Promise.all(Array.from({ length: count }, (_, at) => valueOf(`user-${at}`)));
  };
  const [one, two, three] = [await passwordsFor(1), await passwordsFor(2), await passwordsFor(3)];
  expect([one, two]).toEqual([three.slice(0, 1), three.slice(0, 2)]);
  expect(new Set(three).size).toBe(3);
});

test.concurrent('the rest of a failed install keeps its password, and salts its new values', async () => {
  const { namespace, deploy, valueOf } = release({
    ...forgetful('randAlphaNum 20'),
    'templates/web.yaml': deployment('web', { image: 'app:{{ .Values.tag }}' }),
  });
  await setPodRules(namespace, [{ match: '^web', fail: 'crash' }]);
  await failureOf(deploy());
  await setPodRules(namespace, []);
  const password = await valueOf('db');
  await deploy('2');
  expect([await valueOf('db'), await valueOf('salted')]).toEqual([password, expect.stringMatching(/^2-/)]);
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
