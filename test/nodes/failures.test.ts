import { describe, expect, test } from '@jest/globals';
import { cli, fileWith, plan, step } from '../support/index.js';
import { real, simulated } from './clusters.js';
import { crashing, deployment, MISSING_IMAGE, unpullable } from './scenarios.js';
import { POD } from './support.js';

describe.each(Object.entries({ real, simulated }))('on %s nodes', (_, { env, kube }) => {
  /** Deploys a workload after a helper, and gives the report of its failure. */
  async function reportOf(workload) {
    const namespace = workload.metadata.name;
    const steps = [
      step('helper', [deployment('helper')], { temporary: true }),
      step('web', [workload], { needs: ['helper'], grace: '5s', timeout: '3m' }),
    ];
    const { code, stderr } = await cli(['deploy', fileWith(plan(namespace, steps))], { env });
    const left = await kube.list({ apiVersion: 'apps/v1', kind: 'Deployment', namespace });
    expect({ code, left: left.map(({ metadata }) => metadata.name) }).toEqual({ code: 1, left: [namespace] });
    const [pod] = await kube.list({ ...POD, namespace, labelSelector: `app=${namespace}` });
    return stderr.slice(stderr.indexOf('Step web failed')).replaceAll(pod.metadata.name, 'POD');
  }

  test.concurrent('a crash loop fails the deploy, with its exit code and log lines', async () => {
    const report = await reportOf(crashing('crashes'));
    expect(report).toContain('Deployment crashes/crashes: 0 of 1 ready; POD is crash looping');
    expect(report).toContain('pod POD, container main, exit code 3');
    expect(report).toMatch(/last log lines:\s+cannot bind port 80\n/);
  });

  test.concurrent('a failed pull fails the deploy, and names the image', async () => {
    const report = await reportOf(unpullable('unpullable'));
    expect(report).toContain('Deployment unpullable/unpullable: 0 of 1 ready; POD cannot pull its image');
    expect(report).toContain(`Failed to pull image "${MISSING_IMAGE}"`);
    expect(report).not.toContain('last log lines');
  });
});
