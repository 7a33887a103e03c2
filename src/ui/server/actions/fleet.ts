import { groupBy } from '../../../collections.js';
import type { Fleet, FleetDiff, FleetTarget } from '../../../fleet/fleet.js';
import { describeReturn } from '../../../fleet/text.js';
import { describeFreeze } from '../../../protocol/failures.js';
import { formatProblem } from '../../../protocol/problems.js';
import { listSome, shortCommit } from '../../../protocol/text.js';
import type { Proposal } from '../../api.js';
import { contextFlags, Sources } from '../sources.js';
import { changesOfRollback, NOTE, pinOf, requireUnchanged, type Actions } from './action.js';
export const OF_FLEETS: Actions<'promote' | 'rollBackEnvironment' | 'freeze' | 'unfreeze'> = {
  promote: {
    async propose(sources, { name, env }) {
      const fleet = await sources.requireFleet();
      const diff = await promotionOf(fleet, name, env);
      const { from } = fleet.environments.find((each) => each.name === env) ?? {};
      return {
        title: `Promote ${name} to ${env}`,
        effect: `Starts a Rollout of the version that ${from} runs${diff.version?.commit ? `, from commit ${shortCommit(diff.version.commit)}` : ''}.`,
        where: await placesIn(fleet, name, env),
        verb: 'Promote',
        changes: diff.groups.map(({ targets, steps }) => ({
          heading: `What changes in ${listSome(targets, 10)}`,
          steps,
        })),
        warnings: [
          ...diff.warnings.map(formatProblem),
          ...diff.unreachable.map(({ target, reason }) => `${target} was not compared: ${reason}`),
        ],
        refusals: diff.problems.map(formatProblem),
        command: ['promote', name, ...sources.fleetFlags(env)],
        fields: [NOTE],
        pin: pinOfDiff(diff),
      };
    },
    async perform(sources, { name, env }, { note }, pin) {
      const fleet = await sources.requireFleet();
      const diff = await promotionOf(fleet, name, env);
      requireUnchanged(pin, pinOfDiff(diff));
      const { rollouts } = await fleet.startPromotion([name], { env, note, only: diff.version?.key });
      return { message: `The promotion of ${name} to ${env} has started.`, rollout: rollouts[0]?.run.info.name };
    },
  },

  rollBackEnvironment: {
    async propose(sources, { name, env }) {
      const fleet = await sources.requireFleet();
      const { key, targets } = await fleet.planRollback(name, { env });
      const first = targets.find(({ to }) => to);
      return {
        title: `Roll back ${name} in ${env}`,
        effect:
          'Returns every target to the version before, the last wave first. A Rollout that is under way is undone. The version that it leaves is then held.',
        where: targets.slice(0, 50).map((target) => `${target.name}: ${describeReturn(target)}`),
        verb: 'Roll back',
        isDestructive: true,
        changes: first && (await changesIn(fleet, { name, env }, first)),
        command: ['rollback', name, ...sources.fleetFlags(env)],
        fields: [NOTE],
        pin: key,
      };
    },
    async perform(sources, { name, env }, { note }, pin) {
      const fleet = await sources.requireFleet();
      requireUnchanged(pin, (await fleet.planRollback(name, { env })).key);
      const run = await fleet.startRollback(name, { env, comment: note });
      return { message: `${name} is being rolled back in ${env}.`, rollout: run.info.name };
    },
  },

  freeze: {
    propose: async (sources, { scope }) => ({
      ...(await freezing(sources, 'freeze', scope)),
      title: `Freeze ${scope}`,
      effect:
        'Deploys and destroys are refused, and Rollouts wait. Rollbacks go through, and so do deploys that have begun.',
      verb: 'Freeze',
      fields: [
        { name: 'note', label: 'Reason', flag: '--reason', hint: 'Shown to everyone whom it stops', isRequired: true },
        {
          name: 'until',
          label: 'Until',
          flag: '--until',
          hint: 'Such as 2h, or 2027-01-04T08:00Z. Without it, until it is lifted',
        },
      ],
    }),
    async perform(sources, { scope }, { note: reason = '', until }) {
      const fleet = await sources.fleet();
      await (fleet?.freeze({ env: scope, reason, until }) ??
        sources.client.freeze({ namespace: scope, reason, until }));
      return { message: `${scope} is frozen.` };
    },
  },

  unfreeze: {
    async propose(sources, { scope }) {
      const freezes = await freezesIn(sources, scope);
      return {
        ...(await freezing(sources, 'unfreeze', scope)),
        title: `Unfreeze ${scope}`,
        effect: 'Deploys are taken again, and the Rollouts that wait for the freeze go on.',
        warnings: freezes.slice(0, 10),
        verb: 'Unfreeze',
        pin: pinOf(freezes),
      };
    },
    async perform(sources, { scope }, _answers, pin) {
      requireUnchanged(pin, pinOf(await freezesIn(sources, scope)));
      const fleet = await sources.fleet();
      await (fleet?.unfreeze({ env: scope }) ?? sources.client.unfreeze({ namespace: scope }));
      return { message: `${scope} is no longer frozen.` };
    },
  },
};

type Promotion = FleetDiff['releases'][number];

async function promotionOf(fleet: Fleet, name: string, env: string): Promise<Promotion> {
  return (await fleet.diff([name], { env, promote: true })).releases[0] as Promotion;
}

function pinOfDiff({ version, groups }: Promotion): string {
  return pinOf([version, groups]);
}

async function freezesIn(sources: Sources, scope: string): Promise<string[]> {
  const fleet = await sources.fleet();
  const { releases } = await (fleet?.status({ env: scope }) ?? sources.client.overview({ namespace: scope }));
  return [...new Set(releases.flatMap(({ frozen }) => (frozen ? describeFreeze(frozen) : [])))].sort();
}

async function placesIn(fleet: Fleet, name: string, env: string): Promise<string[]> {
  const waves = groupBy(await fleet.targets(name, { env }), ({ wave }) => wave);
  return [...waves].map(
    ([wave, targets]) =>
      `Wave ${wave}: ${listSome(
        targets.map((each) => `${each.name} (namespace ${each.release.namespace})`),
        10,
      )}`,
  );
}

async function freezing(sources: Sources, verb: string, scope: string): Promise<Pick<Proposal, 'where' | 'command'>> {
  const fleet = await sources.fleet();
  if (!fleet)
    return { where: [`Namespace ${scope}`], command: [verb, '-n', scope, ...contextFlags(sources.settings.context)] };
  const { targets = [] } = fleet.environments.find(({ name }) => name === scope) ?? {};
  return {
    where: [`Every namespace of ${scope}, in ${listSome(targets, 20)}`],
    command: [verb, ...sources.fleetFlags(scope)],
  };
}

async function changesIn(
  fleet: Fleet,
  { name, env }: { name: string; env: string },
  { name: target, to = 0 }: { name: string; to?: number },
): Promise<Proposal['changes']> {
  const [{ client, release }] = (await fleet.targets(name, { env, targets: [target] })) as [FleetTarget];
  const { steps } = await client.rollback(release, { revision: to, dryRun: true });
  const from = (await client.history(release)).at(-1)?.number;
  return changesOfRollback({ client, release }, { steps }, { from, to }, ` in ${target}`);
}
