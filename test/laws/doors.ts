import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { findTool } from '../../src/sandbox/index.js';
import { admit, apply, installOurs, launchOperator, reaches } from '../sandbox/operator/support.js';
import {
  cli,
  client,
  clientOf,
  commit,
  eventually,
  fileWith,
  folderWith,
  launch,
  launchCli,
  launchWorker,
} from '../support/index.js';

/** Approves whatever a release's runs ask for, until `work` ends. Returns its result, and the steps that asked. */
export async function approving(release, work, through = client) {
  const asked = new Map();
  const ended = work.then(Boolean, Boolean).then(() => true);
  while (!(await Promise.race([ended, sleep(300)]))) {
    const [run] = await through.running(release).catch(() => []);
    const progress = await run?.progress().catch(() => undefined);
    for (const { name } of progress?.steps.filter(({ state }) => state === 'approval') ?? []) {
      const question = `${run.info.runId} ${name}`;
      if (!asked.has(question)) await run.approve({ step: name });
      asked.set(question, name);
    }
  }
  return { result: await work, asked: [...asked.values()] };
}

const flagsOf = ({ params }) => Object.entries(params).flatMap(([name, value]) => ['--set', `${name}=${value}`]);

async function succeeds(running) {
  const { code, stdout, stderr } = await running;
  expect({ code, stderr }).toEqual({ code: 0, stderr });
  return stdout;
}

const falsework = (command, input, ...more) =>
  succeeds(cli([command, 'plan.json', ...flagsOf(input), ...more], { cwd: input.folder }));

function commitFleet({ folder, release }, places, environments?) {
  const spec = { ...places, releases: [{ name: release.name, source: 'plan.json', environments }] };
  commit(folder, {
    'fleet.yaml': { apiVersion: 'falsework.dev/v1', kind: 'Fleet', metadata: { name: release.namespace }, spec },
  });
}

const inFleet = ({ folder, release }, command, environment, ...flags) =>
  succeeds(cli([command, release.name, '--env', environment, ...flags], { cwd: folder }));

/** Each deploys an input in its own way. One that returns `refused` has said, before any write, that it cannot. */
export const DOORS = {
  code: (input) =>
    approving(input.release, client.deploy({ files: [join(input.folder, 'plan.json')] }, { params: input.params })),

  followed: (input) => approving(input.release, falsework('deploy', input)),

  async detached(input) {
    const { workflowId } = JSON.parse(await falsework('deploy', input, '--detach', '-o', 'json'));
    await approving(input.release, (await client.find(input.release, workflowId)).result());
  },

  async temporal(input) {
    const args = ['workflow', 'execute', '--type', 'deploy', '--task-queue', 'falsework', '--input-file', 'input.json'];
    const cwd = folderWith({ 'input.json': await falsework('input', input) });
    await approving(input.release, succeeds(launch(await findTool('temporal'), args, { cwd }).ended));
  },

  async savedDiff(input) {
    await falsework('diff', input, '--out', 'saved.json');
    const { password } = input.params;
    await approving(
      input.release,
      succeeds(
        cli(['deploy', 'saved.json', ...flagsOf({ params: password ? { password } : {} })], { cwd: input.folder }),
      ),
    );
  },

  async rollout(input) {
    const { name, namespace } = input.release;
    const spec = {
      source: join(input.folder, 'plan.json'),
      targets: [{ name: 'only', namespace }],
      waves: [{ name: 'all', targets: ['only'] }],
    };
    const file = fileWith({ apiVersion: 'falsework.dev/v1', kind: 'Rollout', metadata: { name }, spec });
    // Every case's release has the same name.
    await approving(input.release, succeeds(cli(['deploy', file, ...flagsOf(input), '--if-busy', 'wait'])));
  },

  async fleet(input) {
    const environments = [{ name: 'dev', targets: ['only'] }];
    commitFleet(input, { targets: [{ name: 'only', namespace: input.release.namespace }], environments });
    await approving(input.release, inFleet(input, 'deploy', 'dev', ...flagsOf(input)));
  },

  async promotion(input) {
    const dev = { ...input.release, namespace: `${input.release.namespace}-dev` };
    const targets = [
      { name: 'first', namespace: dev.namespace },
      { name: 'second', namespace: input.release.namespace },
    ];
    const environments = [
      { name: 'dev', targets: ['first'] },
      { name: 'production', from: 'dev', targets: ['second'] },
    ];
    // A secret parameter does not travel, so the destination has it in a file.
    const { password } = input.params;
    commit(input.folder, { 'production.json': { password } });
    commitFleet(input, { targets, environments }, { production: { values: ['production.json'] } });
    await input.prepare(dev.namespace);
    await approving(dev, inFleet(input, 'deploy', 'dev', ...flagsOf(input)));
    await approving(input.release, inFleet(input, 'promote', 'production'));
  },

  async encrypted(input) {
    const key = randomBytes(32).toString('base64');
    const env = { FALSEWORK_PAYLOAD_KEYS: key };
    const worker = await launchWorker({ env });
    const deploying = cli(['deploy', 'plan.json', ...flagsOf(input), '--task-queue', worker.taskQueue], {
      cwd: input.folder,
      env,
    });
    await approving(input.release, succeeds(deploying), clientOf({ payloadKeys: [key], taskQueue: worker.taskQueue }));
    await worker.kill();
  },

  async embedded(input) {
    const options = { cwd: input.folder, env: { FALSEWORK_STATE: folderWith() } };
    const deploy = launchCli(['deploy', 'plan.json', ...flagsOf(input), '--embedded'], options);
    // An embedded approval follows the run to its end.
    const [ended, approvals] = [deploy.ended.then(() => true), new Map()];
    while (!(await Promise.race([ended, sleep(300)]))) {
      for (const [, step] of deploy.output.stderr.matchAll(/falsework approve app (\S+)/g))
        if (!approvals.has(step))
          approvals.set(step, cli(['approve', 'app', step, '-n', input.release.namespace, '--embedded'], options));
    }
    await Promise.all([deploy.ended, ...approvals.values()].map(succeeds));
  },

  async operator(input) {
    const resource = JSON.parse(await falsework('input', input));
    if (resource.kind !== 'Plan') return 'refused';
    await Promise.all([installOurs('Plan'), admit(input.release.namespace)]);
    await input.prepare();
    const operator = await launchOperator([input.release.namespace]);
    await eventually(() => apply(resource));
    await approving(input.release, reaches(resource, 'Ready'), clientOf({ taskQueue: 'falsework' }));
    await operator.kill();
  },
};
