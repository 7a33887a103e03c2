import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { THIS_PLATFORM, TOOLS } from '../../../src/sandbox/tools/catalog.js';
import { findTool } from '../../../src/sandbox/tools/find.js';
import { eventually, inOwnProcess, temporaryDirectories } from './support.js';

const directory = temporaryDirectories();
const script = (path, body) => writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
const run = (program) => execFileSync(program, { encoding: 'utf8' }).trim();
const sha256 = (content) => createHash('sha256').update(content).digest('hex');
const KUBECTL = '#!/bin/sh\necho released kubectl\n';
const FIND_KUBECTL = `import { findTool } from './tools/find.js'; console.log(await findTool('kubectl', { log() {} }));`;

let routes, env, said;
const server = createServer((request, response) => {
  const body = routes.get(request.url);
  if (typeof body === 'function') body(response);
  else response.writeHead(body ? 200 : 404).end(body);
});
const publish = (name, content, checksums = sha256(content)) => {
  const release = TOOLS[name].release(THIS_PLATFORM);
  routes.set(release.url.replace('https:/', ''), content).set(release.checksums.replace('https:/', ''), checksums);
};
const find = (name) => findTool(name, { env, log: (line) => said.push(line) });
const cached = () => readdirSync(join(env.FALSEWORK_CACHE, 'tools'));

beforeAll(() => once(server.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => server.close().closeAllConnections());
beforeEach(() => {
  [routes, said] = [new Map(), []];
  const mirror = `http://127.0.0.1:${server.address().port}`;
  env = { PATH: directory(), FALSEWORK_CACHE: directory(), FALSEWORK_MIRROR: mirror };
});

describe('finding a program', () => {
  test('prefers its setting to PATH, and installs nothing', async () => {
    const elsewhere = join(directory(), 'server');
    for (const path of [elsewhere, join(env.PATH, 'kube-apiserver')]) script(path, '');
    expect(await find('kube-apiserver')).toBe(join(env.PATH, 'kube-apiserver'));
    env.FALSEWORK_KUBE_APISERVER_BIN = elsewhere;
    expect(await find('kube-apiserver')).toBe(elsewhere);
    expect(said).toEqual([]);
  });

  test('refuses a setting that names no program', async () => {
    env.FALSEWORK_TEMPORAL_BIN = env.PATH;
    await expect(find('temporal')).rejects.toThrow(/FALSEWORK_TEMPORAL_BIN is set to .*not an executable file/);
  });

  test('says what it tried and what to install, when nothing works', async () => {
    script(join(env.PATH, 'conda'), 'echo no such channel >&2; exit 1');
    await expect(find('temporal')).rejects.toThrow(
      /no such channel[^]*answered 404[^]*Install temporal 1\.7\.0 .* FALSEWORK_TEMPORAL_BIN.*temporalio-cli=1\.7\.0/,
    );
  });
});

describe('installing from conda-forge', () => {
  test('says so first, pins the version, and serves a whole package from one installation', async () => {
    const calls = join(directory(), 'calls');
    script(
      join(env.PATH, 'micromamba'),
      `PATH=/usr/bin:/bin; echo "$@" >>${calls}; mkdir -p "$5/bin"
       for each in kube-apiserver kube-scheduler; do cp "$0" "$5/bin/$each"; done`,
    );
    const log = (line) => said.push([line, existsSync(calls)]);
    const found = await Promise.all(['kube-apiserver', 'kube-scheduler'].map((name) => findTool(name, { env, log })));
    expect(found.map(existsSync)).toEqual([true, true]);
    expect(said).toEqual([[expect.stringContaining('1.34.3 from conda-forge with micromamba'), false]]);
    expect(readFileSync(calls, 'utf8')).toMatch(
      /^create .* --override-channels -c conda-forge kubernetes-server=1\.34\.3\n$/,
    );
  });
});

describe("installing from the makers' releases", () => {
  test('unpacks an archive that matches its line in a list of checksums, and keeps it', async () => {
    const source = directory();
    const { url, member } = TOOLS.helm.release(THIS_PLATFORM);
    mkdirSync(join(source, member, '..'));
    script(join(source, member), 'echo released helm');
    const archive = execFileSync('tar', ['-czf', '-', '-C', source, member]);
    publish('helm', archive, `${sha256('other')}  other.zip\n${sha256(archive)}  ${url.split('/').pop()}\n`);
    expect(run(await find('helm'))).toBe('released helm');
    routes.clear();
    expect(run(await find('helm'))).toBe('released helm');
    expect(said).toHaveLength(1);
  });

  test.each([
    ['does not match its checksum', sha256('other'), /has the SHA-256 \w+, but its makers published/],
    ['has no checksum', `${sha256(KUBECTL)}  other\n`, /has no checksum for kubectl/],
  ])('keeps nothing of a download that %s', async (_, checksums, message) => {
    publish('kubectl', KUBECTL, checksums);
    await expect(find('kubectl')).rejects.toThrow(message);
    expect(cached()).toEqual([]);
  });

  test('lets two processes install at once', async () => {
    const waiting = [];
    const answerBoth = (response) => waiting.push(response) === 2 && waiting.forEach((each) => each.end(KUBECTL));
    publish('kubectl', answerBoth, sha256(KUBECTL));
    const paths = await Promise.all([1, 2].map(() => text(inOwnProcess(FIND_KUBECTL, env).stdout)));
    expect(paths.map((path) => run(path.trim()))).toEqual(['released kubectl', 'released kubectl']);
    expect(cached()).toEqual(['kubectl-1.34.3']);
  });

  test('leaves nothing behind when it is killed midway, and succeeds the next time', async () => {
    const halfSent = new Promise((resolve) =>
      publish('kubectl', (response) => response.write(KUBECTL.slice(0, 12), resolve), sha256(KUBECTL)),
    );
    const installer = inOwnProcess(FIND_KUBECTL, env);
    await halfSent;
    installer.kill('SIGKILL');
    publish('kubectl', KUBECTL);
    expect(run(await find('kubectl'))).toBe('released kubectl');
    await eventually(() => expect(cached()).toEqual(['kubectl-1.34.3']));
  });
});
