import { expect, test } from '@jest/globals';
import { findTool } from '../../../src/sandbox/index.js';
import { env, launch } from '../../support/index.js';

test('the Compose file is valid, pinned, on loopback only, and mounts the kubeconfig read-only', async () => {
  const { code, stdout, stderr } = await launch(await findTool('docker-compose'), ['config', '--format', 'json']).ended;
  expect([code, stderr]).toEqual([0, '']);
  const { services } = JSON.parse(stdout);
  const all = Object.values(services);
  expect(all.map(({ image }) => image).filter((image) => !/:\d+\.\d+/.test(image))).toEqual([]);
  expect(all.flatMap(({ ports = [] }) => ports.map(({ host_ip }) => host_ip))).toEqual(['127.0.0.1', '127.0.0.1']);
  expect(
    all.filter(({ restart }) => restart === 'unless-stopped').map(({ healthcheck }) => Boolean(healthcheck)),
  ).toEqual([true, true, true, true]);
  expect(services.worker.volumes).toMatchObject([{ source: env.KUBECONFIG, read_only: true }]);
});
