import { readFileSync } from 'node:fs';
import { Command, type Option } from 'commander';
import { packaged } from '../packaged.js';
import { dnsLabel, duration } from '../protocol/options.js';
import { refuse } from '../protocol/problems.js';
import { addCompletion } from './completion.js';
import * as flags from './flags.js';
import { commaList, flag, output } from './flags.js';

type Action = (...args: unknown[]) => Promise<void>;

/** A module's commands, by name. The module is loaded when one of them is run, which keeps `--help` quick. */
function lazily<Module>(load: () => Promise<Module>): (name: keyof Module) => Action {
  return (name) =>
    async (...args) =>
      ((await load())[name] as Action)(...args);
}

const change = lazily(() => import('./commands/change.js'));
const charts = lazily(() => import('./commands/charts.js'));
const inspect = lazily(() => import('./commands/inspect.js'));
const manifests = lazily(() => import('./commands/manifests.js'));
const preview = lazily(() => import('./commands/preview.js'));
const rollout = lazily(() => import('./commands/rollout.js'));
const steer = lazily(() => import('./commands/steer.js'));

/** For the commands that take a Rollout too, as its file or as `rollout/NAME`. */
function orRollout(ofRollout: Action, ofRelease: Action): Action {
  return async (...args) => {
    const subject = args[0] as string | string[];
    const isRollout = Array.isArray(subject)
      ? (
          await Promise.all([...new Set(subject)].map((await import('../rollouts/client/load.js')).isRolloutFile))
        ).includes(true)
      : subject.startsWith('rollout/');
    const given = args.at(-2) as flags.Flags;
    if (!isRollout && given.rollback) refuse('--rollback is for a Rollout; a release has "falsework rollback"');
    for (const name of isRollout ? [] : (['target', 'overwrite'] as const))
      if (given[name]) refuse(`--${name} is for a Rollout`);
    return (isRollout ? ofRollout : ofRelease)(...args);
  };
}

export function createProgram(): Command {
  const { version } = JSON.parse(readFileSync(packaged('package.json'), 'utf8')) as { version: string };
  const program = new Command('falsework')
    .description('Deploys systems of many components to Kubernetes, in order, and finishes even if it is killed.')
    .version(version)
    .exitOverride()
    .hook('preAction', (_program, command) => flags.refuseFlagsAsValues(command))
    .addHelpText('after', '\nExit status: 0 done, 1 failed or cancelled, 2 bad input or usage.');
  const command = (usage: string, description: string, options: Option[], action: Action): Command => {
    const declared = program.command(usage).description(description);
    for (const option of options) declared.addOption(option);
    return declared.action(action);
  };
  const json = output('text', 'json');

  program.commandsGroup('Change a release:');
  command(
    'deploy <file...>',
    'deploy a Plan, a resource such as a CurveCluster, plain manifests, a saved diff or a Rollout',
    [
      ...flags.source,
      ...flags.run,
      ...flags.ofOptions('deploy'),
      flag('--retire-helm', "after success, delete Helm's own records of the Plan's charts").conflicts([
        'detach',
        'dryRun',
      ]),

      flags.allowUrl,
      flag('--logs', 'follow the logs of its Jobs').conflicts(['detach', 'dryRun']),
    ],
    orRollout(rollout('deploy'), change('deploy')),
  );
  command(
    'rollback <name> [revision]',
    'return to a revision, by default the last good one; or undo rollout/NAME',
    [...flags.release, ...flags.run, ...flags.ofOptions('rollback')],
    orRollout(rollout('rollback'), change('rollback')),
  );
  command(
    'restart <name> <step...>',
    "replace a step's pods, member by member if it has members",
    [...flags.release, ...flags.run, ...flags.ofOptions('restart')],
    change('restart'),
  );
  command(
    'destroy <name>',
    "delete a release's objects, and keep those that hold data",
    [...flags.release, ...flags.run, ...flags.ofOptions('destroy'), flag('-y, --yes', 'do not ask first')],
    change('destroy'),
  );
  const steering = [...flags.release, flags.taskQueue, flags.embedded];
  command(
    'approve <name> <step>',
    'let a step that asks for approval go on, or a wave of rollout/NAME',
    [...steering, ...flags.approval, flags.allowUrl],
    orRollout(rollout('approve'), steer('approve')),
  );
  command(
    'cancel <name>',
    "stop a release's run, and delete its helpers; or stop rollout/NAME",
    [...steering, flag('--rollback', 'for a Rollout: also roll back every target that it changed')],
    orRollout(rollout('cancel'), steer('cancel')),
  );

  program.commandsGroup('Steer a Rollout, named as rollout/NAME:');
  const ofRollout = [...flags.release, flags.taskQueue];
  command('pause <name>', 'start no more targets', ofRollout, rollout('pause'));
  command('resume <name>', 'end a pause', ofRollout, rollout('resume'));
  command('skip <name> <target>', 'go on without a target', ofRollout, rollout('skip'));

  program.commandsGroup('Look before you deploy:');
  command(
    'diff <file...>',
    'show what a deploy would change',
    [
      ...flags.source,
      ...flags.ofOptions('deploy', ({ isCompared }) => isCompared),
      flags.diffFormats,
      flags.target,
      flag('--exit-code', 'exit with 1 if anything would change'),
      flag('--out <file>', 'save the change, for deploy to make exactly'),
    ],
    orRollout(rollout('diff'), preview('diff')),
  );
  command(
    'render <file...>',
    'print the objects',
    [...flags.source, flags.target, output('yaml', 'json')],
    orRollout(rollout('render'), preview('render')),
  );
  command('graph <file...>', 'draw the steps', [...flags.source, output('text', 'mermaid', 'json')], preview('graph'));
  command(
    'input <file...>',
    "print a workflow's input, for the Temporal CLI or UI",
    [...flags.source, output('json')],
    orRollout(rollout('input'), preview('input')),
  );

  program.commandsGroup('Look at releases:');
  command(
    'status <name>',
    "show a release's outcome, health and drift",
    [...flags.release, json, flags.taskQueue],
    orRollout(rollout('status'), inspect('status')),
  );
  command(
    'history <name>',
    "list a release's revisions, and who made them",
    [...flags.release, flags.diffFormats, ...flags.history],
    orRollout(rollout('history'), inspect('history')),
  );
  command(
    'logs <name> [step]',
    "follow the logs of a release's Jobs, or of a step's pods",
    flags.release,
    inspect('logs'),
  );
  command(
    'list',
    'list releases',
    [...flags.release, flag('-A, --all-namespaces', 'in every namespace'), json],
    inspect('list'),
  );

  program.commandsGroup('Coming from Helm:');
  command(
    'import <helm-release>',
    'write a Plan for an installed Helm release, with its values',
    [
      flag('--repository <url>', "the chart's repository; by default the chart is taken from Helm's record"),
      flag('--chart <reference>', "the chart's path, name or oci:// reference"),
      flag('--out <folder>', 'where to write; the working folder by default'),
      ...flags.release,
    ],
    charts('importRelease'),
  );
  command(
    'test <name>',
    "run a release's test hooks",
    [
      ...flags.release,
      json,
      flag('--timeout <duration>', 'for each test; 10m by default').argParser(flags.validated(duration)),
    ],
    charts('test'),
  );
  command('notes <name>', "show the notes of a release's charts", flags.release, charts('notes'));

  program.commandsGroup('Run Falsework:');
  command(
    'worker',
    'carry out deploys',
    [
      ...flags.service,
      flag('--metrics <host:port>', 'serve Prometheus metrics'),
      flag('--notify <url>', "post approvals and outcomes to a webhook, such as Slack's").env('FALSEWORK_NOTIFY_URL'),
    ],
    lazily(() => import('./commands/worker.js'))('worker'),
  );
  command(
    'operator',
    'deploy the Plans and other resources that are applied to the cluster',
    [...flags.operator, ...flags.service],
    lazily(() => import('./commands/operator.js'))('operator'),
  );
  command('crds [kind...]', "print the operator's CRDs", [flags.blueprint, output('yaml', 'json')], manifests('crds'));
  command(
    'role <kind...>',
    'print the account and Roles that let a namespace deploy these kinds',
    [
      flag('-n, --namespace <name>', 'where they are deployed')
        .argParser(flags.validated(dnsLabel))
        .makeOptionMandatory(),
      flags.account,
      flag('--worker', "also bind the in-cluster worker's own account, for deploys without the operator"),
      flags.blueprint,
      output('yaml', 'json'),
    ],
    manifests('role'),
  );

  command(
    'doctor',
    'check Temporal, workers, the cluster and permissions',
    [...flags.release, flags.taskQueue, json],
    lazily(() => import('./commands/doctor.js'))('doctor'),
  );
  command(
    'codec-server',
    "decrypt payloads for Temporal's UI and CLI",
    flags.codecServer,
    lazily(() => import('./commands/codec-server.js'))('codecServer'),
  );

  program.commandsGroup('Try it:');
  command(
    'sandbox',
    'run a local cluster with simulated nodes, Temporal and a worker',
    [
      commaList('--nodes <names>', 'node1,node2,node3 by default'),
      flag('--image-root <folder>', 'the files that every simulated image holds'),
      flag('--clusters <count>', 'this many, each with a context, a task queue and a worker').argParser(
        flags.positiveInteger,
      ),
      flags.allowUrl,
      flags.blueprint,
    ],
    lazily(() => import('./commands/sandbox.js'))('sandbox'),
  );
  command(
    'demo [name]',
    'deploy Curve in a sandbox, and kill the worker midway; or with "rollout", undo a bad version in three clusters',
    [],
    lazily(() => import('./commands/demo.js'))('demo'),
  );

  program.commandsGroup('Set up your shell:');
  addCompletion(program);
  return program;
}
