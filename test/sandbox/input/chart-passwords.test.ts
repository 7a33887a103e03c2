import { createHash, createPrivateKey, X509Certificate } from 'node:crypto';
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
    'templates/salted.yaml': secret('salted', { key: `{{ htpasswd (${read}) .Values.tag }}` }),
    'templates/token.yaml': DATABASE['templates/token.yaml'],
  });
  const tokens = new Set();
  for (const key of ['first', 'second', 'third']) {
    await put(make('login', { key }));
    await deploy();
    expect(await valueOf('salted')).toMatch(new RegExp(`^${key}:`));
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
    secret('salted', { key: '{{ htpasswd .Values.tag `given` }}' }),
    configMap('users', { hash: '{{ $password | sha256sum }}', tag: '{{ .Values.tag }}' }),
  )}`,
});

test.concurrent.each([
  'randAlphaNum 20',
  '20 | randAlpha | upper',
  'default uuidv4 .Values.given',
  'randBytes 32 | b64enc',
  'printf "sk_%s%s" (randAlpha 10) (randNumeric 4)',
])('a password from "%s" outlasts an upgrade, with its hash, while a salted value follows the values', async (call) => {
  const { namespace, deploy, valueOf } = release(forgetful(call));
  await deploy();
  const password = await valueOf('db');
  await deploy('2');
  expect([await valueOf('db'), await valueOf('salted')]).toEqual([password, expect.stringMatching(/^2:/)]);
  expect((await get('ConfigMap', namespace, 'users')).data).toEqual({ hash: sha256(password), tag: '2' });
  expect(await deploy('2')).toMatchObject({ changed: false });
});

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

/** Two Secrets get their passwords from one call, in a helper. */
const shared = (more = {}, ...objects) => ({
  included: 'key={{ randAlphaNum 20 }}',
  'templates/_helpers.tpl': '{{ define "password" }}{{ randAlphaNum 20 }}{{ end }}',
  'templates/all.yaml': `{{ $password := include "password" . }}${documents(
    secret('db', { key: '{{ $password }}', ...more }),
    secret('cache', { key: '{{ include `password` . }}' }),
    configMap('tag', { tag: '{{ .Values.tag }}' }),
    ...objects,
  )}`,
});
const dataOf = async (namespace, name) =>
  Object.fromEntries(
    Object.entries((await get('Secret', namespace, name)).data).map(([key, value]) => [key, atob(value)]),
  );

test.concurrent(
  "a helper's passwords stay with all that follows from them, and the rest follows the values",
  async () => {
    const { namespace, deploy, valueOf } = release(
      shared({
        htpasswd: '{{ htpasswd `admin` $password }}',
        url: 'db://admin:{{ $password }}@host-{{ .Values.tag }}',
        conf: 'tag={{ .Values.tag }}\nsalt={{ include `password` . }}\n',
        digest: '{{ randAlphaNum 20 | sha256sum }}',
        short: '{{ randAlphaNum 20 | trunc 5 }}',
        encoded: 'tag={{ .Values.tag }}\nkey={{ randAlphaNum 20 | b64enc }}',
        included: '{{ .Values.tag }}\n{{ tpl (.Files.Get `included`) . }}',
        shuffled: '{{ $shuffled := shuffle `abcdefghijklmnop` }}{{ $shuffled }}',
        ofShuffled: '{{ bcrypt $shuffled }}',
        users: 'tag={{ .Values.tag }}\nhash={{ $password | sha256sum }}',
        stamped: '# {{ now }}\ntag={{ .Values.tag }}',
        given: '{{ bcrypt .Values.tag }}',
      }),
    );
    await deploy();
    const [before, cache] = [await dataOf(namespace, 'db'), await valueOf('cache')];
    await deploy('2');
    expect([await dataOf(namespace, 'db'), await valueOf('cache')]).toEqual([
      {
        ...before,
        url: before.url.replace('host-1', 'host-2'),
        conf: before.conf.replace('tag=1', 'tag=2'),
        users: before.users.replace('tag=1', 'tag=2'),
        encoded: before.encoded.replace('tag=1', 'tag=2'),
        included: before.included.replace(/^1/, '2'),
        stamped: expect.stringMatching(/tag=2$/),
        given: expect.not.stringContaining(before.given),
      },
      cache,
    ]);
    expect(await deploy('2')).toMatchObject({ changed: false });
  },
);

test.concurrent('a certificate is made anew with its key, and what is beside it stays', async () => {
  const pem = (part) => `{{ $cert.${part} | b64enc }}`;
  const tls = {
    ...secret('tls'),
    data: {
      crt: pem('Cert'),
      pem: pem('Key'),
      key: '{{ randAlphaNum 20 | sha256sum | b64enc }}',
      signing: '{{ genPrivateKey `ecdsa` | b64enc }}',
    },
  };
  const { namespace, deploy } = release({
    'templates/tls.yaml': `{{ $cert := genCA .Values.tag 1 }}${JSON.stringify(tls)}`,
  });
  await deploy();
  const before = await dataOf(namespace, 'tls');
  await deploy('2');
  const { crt, pem: key, key: password, signing } = await dataOf(namespace, 'tls');
  const certificate = new X509Certificate(crt);
  expect([certificate.subject, certificate.checkPrivateKey(createPrivateKey(key)), password, signing]).toEqual([
    'CN=2',
    true,
    before.key,
    before.signing,
  ]);
});

const PLACES_OF_A_CERTIFICATE = {
  'a Secret': [secret('ca', { crt: 'CERT' }), '$ca.Cert | toJson', ({ data }) => atob(data.crt)],
  'a ConfigMap': [configMap('ca', { crt: 'CERT' }), '$ca.Cert | indent 2 | toJson', ({ data }) => data.crt],
  'a kubeconfig in a Secret': [
    secret('ca', { config: 'CERT' }),
    'print `ca-data: ` (b64enc $ca.Cert) | toJson',
    ({ data }) => atob(atob(data.config).replace('ca-data: ', '')),
  ],
};

test.concurrent.each(Object.keys(PLACES_OF_A_CERTIFICATE))(
  'a private key stays, unless it is that of a certificate in %s',
  async (place) => {
    const [holder, certificate, read] = PLACES_OF_A_CERTIFICATE[place];
    const keys = {
      ...secret('keys'),
      data: {
        ofCa: '{{ $ca.Key | b64enc }}',
        ...Object.fromEntries(['ecdsa', 'ed25519'].map((type) => [type, `{{ genPrivateKey \`${type}\` | b64enc }}`])),
        conf: '{{ print .Values.tag (genPrivateKey `ecdsa` | nindent 2) | b64enc }}',
      },
    };
    const { namespace, deploy } = release({
      'templates/all.yaml': `{{ $ca := genCA .Values.tag 1 }}${documents(keys, holder).replace('"CERT"', `{{ ${certificate} }}`)}`,
    });
    await deploy();
    const before = await dataOf(namespace, 'keys');
    await deploy('2');
    const { ofCa, ...others } = await dataOf(namespace, 'keys');
    expect(others).toEqual({ ecdsa: before.ecdsa, ed25519: before.ed25519, conf: before.conf.replace(/^1/, '2') });
    const made = new X509Certificate(read(await get(holder.kind, namespace, 'ca')).replaceAll(/^ +/gm, ''));
    expect([made.subject, made.checkPrivateKey(createPrivateKey(ofCa))]).toEqual(['CN=2', true]);
  },
);

test.concurrent('passwords that cannot be kept are made anew on request, with their hashes', async () => {
  const { source, namespace, deploy, valueOf } = release(
    shared({}, configMap('users', { hash: '{{ $password | sha256sum }}' })),
  );
  await deploy();
  const before = await valueOf('db');
  await client.deploy(source, { params: { tag: '2' }, alsoDelete: ['passwords'] });
  expect(await valueOf('db')).not.toBe(before);
  expect((await get('ConfigMap', namespace, 'users')).data.hash).toBe(sha256(await valueOf('db')));
});

const HASH = { htpasswd: '{{ htpasswd `admin` $password }}' };
const hashed = (call) => ({
  'templates/all.yaml': `{{ $password := ${call} }}${documents(secret('db', { key: '{{ $password }}', ...HASH }), secret('cache', { key: '{{ randAlphaNum 20 }}' }))}`,
});

test.concurrent.each([
  [
    'an edit that the chart would change before it hashes it',
    hashed('randAlphaNum 20 | lower'),
    'MixedCase123',
    /key of Secret db was edited/,
  ],
  [
    'an edit that lacks the form that the chart gives',
    hashed('print `sk_` (randAlphaNum 20)'),
    'plain',
    /key of Secret db was edited/,
  ],
  ["an edit of a helper's password that is hashed", shared(HASH), 'edited-by-hand', /key of Secret db was edited/],
  [
    "another user for a helper's password",
    shared({ htpasswd: '{{ htpasswd .Values.tag $password }}' }),
    undefined,
    /htpasswd of Secret db has changed around/,
  ],
  [
    "a digest of a helper's password outside Secrets",
    shared({}, configMap('users', { hash: '{{ $password | sha256sum }}' })),
    undefined,
    /hashes a new one outside/,
  ],
  [
    'one more line among like ones',
    shared({ conf: '{{ range until (int .Values.tag) }}key={{ randAlphaNum 20 }}\n{{ end }}' }),
    undefined,
    /conf of Secret db has changed around/,
  ],
  [
    'a hash that does not show what it is of',
    { ...shared({ conf: '{{ tpl (.Files.Get `conf`) . }}' }), conf: '{{ bcrypt .Values.tag }}' },
    undefined,
    /conf of Secret db has changed around/,
  ],
  [
    'a change in the line of a password',
    shared({ conf: 'key{{ .Values.tag }}={{ randAlphaNum 20 }}' }),
    undefined,
    /conf of Secret db has changed around.*--delete passwords/,
  ],
])('%s is refused, and no password changes', async (_name, files, edit, message) => {
  const { namespace, deploy, put } = release(files);
  const all = () => Promise.all(['db', 'cache'].map((name) => dataOf(namespace, name)));
  await deploy();
  if (edit) await put(secret('db', { key: edit }));
  const before = await all();
  expect(await failureOf(deploy('2'))).toMatchObject({ name: 'InvalidInput', message: expect.stringMatching(message) });
  expect(await all()).toEqual(before);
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
  expect([await valueOf('db'), await valueOf('salted')]).toEqual([password, expect.stringMatching(/^2:/)]);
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
