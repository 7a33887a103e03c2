// Builds an image with etcd, Valkey and the stand-ins for Curve out of this machine's own programs, since no image can be pulled.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { appendFile, chmod, copyFile, cp, mkdir, mkdtemp, readFile, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { findTool } from '../../../dist/sandbox/index.js';
import { THIS_PLATFORM } from '../../../dist/sandbox/tools/catalog.js';
import { IMAGES, V2_SETTING } from './layout.js';

const TEMPLATES = join(import.meta.dirname, '../../../examples/curve/image');
const REAL_PROGRAMS =
  'bash blkid cat chmod curl cut find grep head ls mkdir mkfs.ext4 mount rm sed sleep sync timeout umount wc';
const STAND_INS = {
  '/curvebs/mds/sbin/curvebs-mds': 'mds.js',
  '/curvebs/chunkserver/sbin/curvebs-chunkserver': 'chunkserver.js',
  '/curvebs/snapshotclone/sbin/curvebs-snapshotclone': 'snapshotclone.js',
  '/curvebs/tools/sbin/curve_format': 'curve-format.js',
  '/curvebs/tools/sbin/curve_ops_tool': 'ops-tool.js',
  '/curvebs/tools/sbin/curvebs-tool': 'block-tool.js',
  '/curvefs/mds/sbin/curvefs-mds': 'mds.js',
  '/curvefs/metaserver/sbin/curvefs-metaserver': 'metaserver.js',
  '/curvefs/tools/sbin/curvefs_tool': 'file-tool.js',
  '/usr/sbin/nginx': 'nginx.js',
};
/** Lets the image also be a pod's sandbox, and any sidecar. */
const IDLE = ['bash', '-c', 'trap exit TERM; sleep infinity & wait'];

const run = async (program, ...args) => (await promisify(execFile)(program, args)).stdout.trim();

/** Writes both versions into one archive, in the format of `docker save`. */
export async function buildImages(archive) {
  const folder = await mkdtemp(join(tmpdir(), 'images-'));
  const base = await layer(folder, 'base', fillBase);
  const upgrade = await layer(folder, 'upgrade', async (root) => {
    await cp(join(TEMPLATES, 'curvebs/conf'), join(root, 'curvebs/conf'), { recursive: true });
    await appendFile(join(root, 'curvebs/conf/mds.conf'), `${V2_SETTING}\n`);
  });
  const manifest = [];
  for (const [version, layers] of Object.entries({ v1: [base], v2: [base, upgrade] })) {
    const rootfs = { type: 'layers', diff_ids: layers.map(({ digest }) => digest) };
    const config = { os: 'linux', architecture: THIS_PLATFORM.arch, config: { Env: ['PATH=/bin'], Cmd: IDLE }, rootfs };
    await writeFile(join(folder, `${version}.json`), JSON.stringify(config));
    manifest.push({ Config: `${version}.json`, RepoTags: [IMAGES[version]], Layers: layers.map(({ file }) => file) });
  }
  await writeFile(join(folder, 'manifest.json'), JSON.stringify(manifest));
  await run('tar', '-C', folder, '-cf', archive, '.');
}

async function layer(folder, name, fill) {
  const [root, file] = [await mkdtemp(join(tmpdir(), 'layer-')), `${name}.tar`];
  await fill(root);
  await chmod(root, 0o755);
  await run('tar', '-C', root, '-cf', join(folder, file), '.');
  const hash = createHash('sha256').update(await readFile(join(folder, file)));
  return { file, digest: `sha256:${hash.digest('hex')}` };
}

async function fillBase(root) {
  const place = async (path) => {
    await mkdir(dirname(join(root, path)), { recursive: true });
    return join(root, path);
  };
  const install = async (program, path) => {
    await copyFile(program, await place(path));
    // ldd fails on a static program, which needs no library.
    const needs = await run('ldd', program).catch(() => '');
    for (const library of needs.match(/\/\S+(?= \(0x)/g) ?? []) await copyFile(library, await place(library));
  };
  for (const name of REAL_PROGRAMS.split(' '))
    await install(await run('bash', '-c', 'type -P "$0"', name), `/bin/${name}`);
  await install(process.execPath, '/bin/node');
  for (const name of ['etcd', 'etcdctl']) await install(await findTool(name), `/bin/${name}`);
  // These find their libraries by where they lie themselves.
  const valkey = dirname(await findTool('valkey-server'));
  for (const name of ['valkey-server', 'valkey-cli']) {
    await install(join(valkey, name), join(valkey, name));
    await symlink(join(valkey, name), await place(`/bin/${name}`));
  }
  await symlink('bash', await place('/bin/sh'));
  await mkdir(join(root, 'tmp'));
  await symlink('/proc/self/mounts', await place('/etc/mtab'));

  for (const flavor of ['curvebs', 'curvefs']) {
    await cp(join(TEMPLATES, flavor), join(root, flavor), { recursive: true });
    for (const name of ['etcd', 'etcdctl']) await symlink(`/bin/${name}`, await place(`/${flavor}/etcd/sbin/${name}`));
  }
  await cp(join(import.meta.dirname, '../standin'), join(root, 'standin'), { recursive: true });
  await writeFile(join(root, 'standin/package.json'), '{"type": "module"}');
  for (const [path, file] of Object.entries(STAND_INS)) {
    await chmod(join(root, 'standin', file), 0o755);
    await symlink(`/standin/${file}`, await place(path));
  }
}
