import { readFileSync } from 'node:fs';
import { Command, type Option } from 'commander';
import { packaged } from '../packaged.js';
import { dnsLabel, duration } from '../protocol/options.js';
import { refuse } from '../protocol/problems.js';
import { addCompletion } from './completion.js';
import { inRollout, lazily, orFleet, orRollout, orTarget, type Action } from './dispatch.js';
import * as flags from './flags.js';
import { commaList, flag, output } from './flags.js';

const change = lazily(() => import('./commands/change.js'));
const charts = lazily(() => import('./commands/charts.js'));
const fleet = lazily(() => import('./commands/fleet.js'));
const fleetStatus = lazily(() => import('./commands/fleet-status.js'));
const freezing = lazily(() => import('./commands/freeze.js'));
const inspect = lazily(() => import('./commands/inspect.js'));
const manifests = lazily(() => import('./commands/manifests.js'));
const preview = lazily(() => import('./commands/preview.js'));
const rollout = lazily(() => import('./commands/rollout.js'));
const steer = lazily(() => import('./commands/steer.js'));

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
  const inTarget = [...flags.fleet, flags.target];

  program.commandsGroup('Change a release:');
  command(
    'deploy [file...]',
    'deploy a Plan, a resource such as a CurveCluster, plain manifests, a saved diff, a Rollout, or releases of a Fleet',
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
      ...flags.fleet,
      flags.allReleases,
      flags.unset,
    ],
    orFleet(fleet('deploy'), orRollout(rollout('deploy'), change('deploy'))),
  );
  command(
    'promote [release...]',
    'roll out the version that the environment before has tested',
    [
      ...flags.fleet,
      flags.allReleases,
      ...flags.parameters,
      flags.blueprint,
      ...flags.cluster,
      ...flags.run.filter((each) => each !== flags.embedded),
      ...flags.ofOptions('deploy').filter(({ long }) => long !== '--commit'),
    ],
    fleet('promote'),
  );
  command(
    'rollback <name> [revision]',
    'return to a revision, by default the last good one; or undo rollout/NAME',
    [...flags.release, ...flags.run, ...flags.ofOptions('rollback'), ...flags.fleet],
    orFleet(fleet('rollback'), orRollout(rollout('rollback'), change('rollback'))),
  );
  command(
    'restart <name> <step...>',
    "replace a step's pods, member by member if it has members",
    [...flags.release, ...flags.run, ...flags.ofOptions('restart'), ...inTarget],
    orTarget(change('restart')),
  );
  command(
    'destroy <name>',
    "delete a release's objects, and keep those that hold data",
    [...flags.release, ...flags.run, ...flags.ofOptions('destroy'), flag('-y, --yes', 'do not ask first'), ...inTarget],
    orFleet(fleet('destroy'), orTarget(change('destroy'))),
  );
  const steering = [...flags.release, flags.taskQueue, flags.embedded, ...flags.fleet];
  command(
    'approve <name> [step]',
    'let a step that asks for approval go on, or a wave of rollout/NAME',
    [...steering, ...flags.approval, flags.allowUrl, flags.target],
    orFleet(fleet('approve'), orRollout(rollout('approve'), steer('approve'))),
  );
  command(
    'cancel <name>',
    "stop a release's runs, and delete their helpers; or stop rollout/NAME",
    [...steering, flag('--rollback', 'for a Rollout: also roll back every target that it changed')],
    orFleet(inRollout(rollout('cancel')), orRollout(rollout('cancel'), steer('cancel'))),
  );
  command(
    'freeze',
    'stop deploys to a namespace or an environment; rollbacks go through',
    [
      flag('--reason <text>', 'for those whom it stops').makeOptionMandatory(),
      flag('--until <time>', 'such as 2027-01-04T08:00Z, or 2h'),
      ...flags.release,
      ...flags.fleet,
    ],
    orFleet(freezing('freeze'), freezing('freeze')),
  );
  command(
    'unfreeze',
    'lift a freeze',
    [...flags.release, ...flags.fleet],
    orFleet(freezing('unfreeze'), freezing('unfreeze')),
  );

  program.commandsGroup('Steer a Rollout, named as rollout/NAME, or by its release and --env:');
  const ofRollout = [...flags.release, flags.taskQueue, ...flags.fleet];
  const steered = (action: Action): Action => orFleet(inRollout(action), action);
  command('pause <name>', 'start no more targets', ofRollout, steered(rollout('pause')));
  command('resume <name>', 'end a pause', ofRollout, steered(rollout('resume')));
  command('skip <name> <target>', 'go on without a target', ofRollout, steered(rollout('skip')));

  program.commandsGroup('Look before you deploy:');
  command(
    'diff [file...]',
    'show what a deploy would change',
    [
      ...flags.source,
      ...flags.ofOptions('deploy', ({ isCompared }) => isCompared),
      flags.diffFormats,
      flags.target,
      flag('--exit-code', 'exit with 1 if anything would change'),
      flag('--out <file>', 'save the change, for deploy to make exactly'),
      ...flags.fleet,
      flags.allReleases,
      flags.unset,
      flags.ofPromotion,
    ],
    orFleet(fleet('diff'), orRollout(rollout('diff'), preview('diff'))),
  );
  command(
    'render <file...>',
    'print the objects',
    [...flags.source, flags.target, output('yaml', 'json'), ...flags.fleet, flags.unset, flags.ofPromotion],
    orFleet(fleet('render'), orRollout(rollout('render'), preview('render'))),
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
    'status [name]',
    "show every release in every environment, or one release's outcome, health and drift",
    [...flags.release, json, flags.taskQueue, ...flags.fleet, ...flags.statusFilters],
    (...args) => {
      const [name, given, command] = args as [string | undefined, flags.Flags, Command];
      if (name === undefined || given.env !== undefined || command.getOptionValueSource('fleet') === 'cli')
        return fleetStatus('status')(...args);
      const filter = flags.statusFilters.find((each) => command.getOptionValue(each.attributeName()));
      if (filter) refuse(`${filter.long} is for the status of many releases`);
      return orRollout(rollout('status'), inspect('status'))(...args);
    },
  );
  command(
    'history <name>',
    "list a release's revisions, and who made them",
    [...flags.release, flags.diffFormats, ...flags.history, ...inTarget],
    orFleet(fleet('history'), orRollout(rollout('history'), inspect('history'))),
  );
  command(
    'logs <name> [step]',
    "follow the logs of a release's Jobs, or of a step's pods",
    [...flags.release, ...inTarget],
    orTarget(inspect('logs')),
  );
  command(
    'list',
    'list releases',
    [...flags.release, flag('-A, --all-namespaces', 'in every namespace'), json],
    inspect('list'),
  );

  command(
    'ui',
    'serve a page of what is broken, what waits for you, and what changed',
    [
      flags.fleetFile,
      flag('--port <number>', 'on loopback; any free one by default').argParser(flags.positiveInteger),
      flag('--no-open', 'open no browser'),
      ...flags.release,
      flags.taskQueue,
      flags.blueprint,
    ],
    lazily(() => import('./commands/ui.js'))('ui'),
  );

  program.commandsGroup('Coming from Helm:');
  command(
    'import [helm-release]',
    'write a Plan for an installed Helm release, with its values; or a Fleet for all',
    [
      flag('--repository <url>', "the chart's repository; by default the chart is taken from Helm's record"),
      flag('--chart <reference>', "the chart's path, name or oci:// reference"),
      flag('--out <folder>', 'where to write; the working folder by default'),
      ...flags.release,
      ...flags.importScope,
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
      ...inTarget,
    ],
    orTarget(charts('test')),
  );
  command(
    'notes <name>',
    "show the notes of a release's charts",
    [...flags.release, ...inTarget],
    orTarget(charts('notes')),
  );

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
    'deploy Curve in a sandbox, and kill the worker midway; "rollout" undoes a bad version in three clusters, and "fleet" takes a commit to production',
    [],
    lazily(() => import('./commands/demo.js'))('demo'),
  );

  program.commandsGroup('Set up your shell:');
  addCompletion(program);
  return program;
}
