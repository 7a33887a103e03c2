import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { cli, env, eventually, fileWith, kube, ref, setPodRules, unique } from '../../support/index.js';

test.concurrent('passes where all is well', async () => {
  const { code, stdout } = await cli(['doctor', '-o', 'json']);
  expect(JSON.parse(stdout).map(({ subject, ok }) => [subject, ok])).toEqual([
    ['cluster', true],
    ['permissions', true],
    ['temporal', true],
    ['workers', true],
  ]);
  expect(code).toBe(0);
});

test.concurrent('names missing permissions, and a queue without a worker', async () => {
  const namespace = unique();
  await setPodRules(namespace, []);
  await eventually(async () => expect(await kube.get(ref('ServiceAccount', namespace, 'default'))).toBeDefined());
  await kube.create({
    apiVersion: 'v1',
    kind: 'Secret',
    type: 'kubernetes.io/service-account-token',
    metadata: { name: 'token', namespace, annotations: { 'kubernetes.io/service-account.name': 'default' } },
  });
  const config = parse(readFileSync(env.KUBECONFIG, 'utf8'));
  config.users[0].user = {
    token: await eventually(async () => atob((await kube.get(ref('Secret', namespace, 'token'))).data.token)),
  };

  const { code, stdout } = await cli([
    'doctor',
    '-n',
    namespace,
    '--kubeconfig',
    fileWith(config),
    '--task-queue',
    unique(),
  ]);
  expect(code).toBe(1);
  expect(stdout).toMatch(/✗ permissions .*create leases/);
  expect(stdout).toMatch(/✗ workers +No worker is on task queue/);
});
