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

async function byTemporal(type, text) {
  const args = ['workflow', 'execute', '--type', type, '--task-queue', 'falsework', '--input-file', 'input.json'];
  return launch(await findTool('temporal'), args, { cwd: folderWith({ 'input.json': text }) }).ended;
}

async function unlessRefused(refusal, approved) {
  const { result } = await approved;
  if (result.code !== 0 && refusal.test(result.stdout + result.stderr)) return 'refused';
  await succeeds(result);
}

const USED_UP = /when the files were read/;

const secretsOf = ({ params: { password } }) => (password ? { password } : {});

/** Other values for the same parameters, which must not reach the release. */
const decoysOf = ({ params }) => ({ version: 'v9', ...(params.password && { password: 'not-the-right-password' }) });

/** Every case's release has the same name, and so has its Rollout. */
const IN_TURN = ['--if-busy', 'wait'];

const besideOf = ({ release }) => ({ ...release, namespace: `${release.namespace}-beside` });

const approvingBoth = async (input, work) => (await approving(besideOf(input), approving(input.release, work))).result;

function rolloutOf({ release }, targets, source?) {
  const spec = { source, targets, waves: [{ name: 'all', targets: targets.map(({ name }) => name) }] };
  return { apiVersion: 'falsework.dev/v1', kind: 'Rollout', metadata: { name: release.name }, spec };
}

/** A target for the release with these parameters of its own, and a second target if it is given any. */
function rolloutFile(input, own = {}, ofSecond?) {
  const targets = [
    { name: 'checked', namespace: input.release.namespace, params: own },
    ...(ofSecond ? [{ name: 'beside', namespace: besideOf(input).namespace, params: ofSecond }] : []),
  ];
  return fileWith(rolloutOf(input, targets, join(input.folder, 'plan.json')));
}

const printedFor = async (file, params) => JSON.parse(await succeeds(cli(['input', file, ...flagsOf({ params })])));

const startedWith = (printed, params) =>
  byTemporal('rollout', JSON.stringify({ ...printed, options: { ...printed.options, params, ifBusy: 'wait' } }));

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
    await approving(input.release, succeeds(byTemporal('deploy', await falsework('input', input))));
  },

  /** It was printed with other parameters than it is started with. */
  async amended(input) {
    const resource = await printedFor(join(input.folder, 'plan.json'), decoysOf(input));
    const text = JSON.stringify({ resource, options: { params: input.params } });
    return unlessRefused(USED_UP, approving(input.release, byTemporal('deploy', text)));
  },

  async savedDiff(input) {
    await falsework('diff', input, '--out', 'saved.json');
    const deploying = cli(['deploy', 'saved.json', ...flagsOf({ params: secretsOf(input) })], { cwd: input.folder });
    await approving(input.release, succeeds(deploying));
  },

  rollout: (input) =>
    approving(input.release, succeeds(cli(['deploy', rolloutFile(input), ...flagsOf(input), ...IN_TURN]))),

  /** The target sets what the command sets too, and there is no other target. */
  overriddenRollout: (input) =>
    unlessRefused(
      /every target overrides/,
      approving(input.release, cli(['deploy', rolloutFile(input, decoysOf(input)), ...flagsOf(input), ...IN_TURN])),
    ),

  /** The target's own parameters outlast those that are given later. */
  async preparedRollout(input) {
    await input.prepare(besideOf(input).namespace);
    const printed = await printedFor(rolloutFile(input, input.params, {}), decoysOf(input));
    await approvingBoth(input, succeeds(startedWith(printed, decoysOf(input))));
  },

  /** What is given later replaces what was given before, in a target that does not set it. */
  async amendedRollout(input) {
    await input.prepare(besideOf(input).namespace);
    const printed = await printedFor(rolloutFile(input, {}, decoysOf(input)), decoysOf(input));
    return unlessRefused(USED_UP, approvingBoth(input, startedWith(printed, input.params)));
  },

  /** As 0.2.0 printed it: stored, and with no word of which parameters are the target's own. */
  async olderRollout(input) {
    const stored = await client.prepare({ files: [join(input.folder, 'plan.json')] }, { params: input.params });
    const resource = rolloutOf(input, [{ name: 'checked', namespace: input.release.namespace, input: stored }]);
    return unlessRefused(
      /prepare the Rollout again/,
      approving(input.release, startedWith({ resource }, decoysOf(input))),
    );
  },

  /** The target's own secrets are not saved, and the deploy is given others. */
  async savedRollout(input) {
    await input.prepare(besideOf(input).namespace);
    const [cwd, params] = [input.folder, decoysOf(input)];
    const file = rolloutFile(input, input.params, {});
    await succeeds(cli(['diff', file, ...flagsOf({ params }), '--out', 'saved.json'], { cwd }));
    const again = flagsOf({ params: secretsOf({ params }) });
    await approvingBoth(input, succeeds(cli(['deploy', 'saved.json', ...again, ...IN_TURN], { cwd })));
  },

  async fleet(input) {
    const environments = [{ name: 'dev', targets: ['only'] }];
    commitFleet(input, { targets: [{ name: 'only', namespace: input.release.namespace }], environments });
    await approving(input.release, inFleet(input, 'deploy', 'dev', ...flagsOf(input)));
  },

  /** Another version is cancelled before it reaches the release, and the next deploy does not say which is meant. */
  async cancelledFleet(input) {
    const { folder, release } = input;
    const targets = [
      { name: 'beside', namespace: besideOf(input).namespace },
      { name: 'checked', namespace: release.namespace },
    ];
    const commitWaves = (approval) => {
      const waves = targets.map(({ name }) => ({ name, targets: [name], approval: approval && name === 'checked' }));
      commitFleet(input, { targets, environments: [{ name: 'dev', waves }] });
    };
    await input.prepare(besideOf(input).namespace);
    commitWaves(false);
    await approvingBoth(input, inFleet(input, 'deploy', 'dev', ...flagsOf(input)));

    commitWaves(true);
    await inFleet(input, 'deploy', 'dev', ...flagsOf({ params: { ...input.params, version: 'v9' } }), '--detach');
    const run = await (await client.fleet(join(folder, 'fleet.yaml'))).rollout(release.name, { env: 'dev' });
    const waits = async () => {
      while ((await run.isOpen()) && (await run.progress()).waves[1]?.state !== 'approval') await sleep(300);
    };
    await approving(besideOf(input), waits());
    await inFleet(input, 'cancel', 'dev');

    commitWaves(false);
    const args = ['deploy', release.name, '--env', 'dev', ...flagsOf({ params: secretsOf(input) })];
    await unlessRefused(/say which value is meant/, approvingBoth(input, cli(args, { cwd: folder })));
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
