import { unlessNotFound } from '../../../client/errors.js';
import { describeParams, listSome, shortCommit } from '../../../protocol/text.js';
import { RolloutHandle } from '../../../rollouts/client/handle.js';
import { rolloutLabel, type RolloutProgress, type WaveProgress } from '../../../rollouts/protocol.js';
import { argumentsFor } from '../../../rollouts/text.js';
import type { Proposal } from '../../api.js';
import { Sources } from '../sources.js';
import { COMMENT, NOTE, requireUnchanged, type Action, type Actions } from './action.js';
export const OF_ROLLOUTS: Actions<
  'approveWave' | 'overwrite' | 'pause' | 'resume' | 'skip' | 'cancelRollout' | 'undo'
> = {
  approveWave: ofRollout(
    (progress) =>
      approvalOf(
        progress,
        progress.waves.find(({ state }) => state === 'approval'),
      ),
    ({ run, revision, wave, comment }) => run.approve(wave, { revision, comment }),
  ),

  overwrite: ofRollout(
    (progress, { target }) => {
      const own = progress.targets.find(({ name }) => name === target);
      const held = progress.targets.filter(({ wave, state }) => wave === own?.wave && state === 'held');
      const approval = approvalOf(
        progress,
        progress.waves.find(({ name }) => held.length > 0 && name === own?.wave),
      );
      const warnings = held.map(({ name, reason }) => `${name}: ${reason}`);
      return {
        ...approval,
        effect: 'Deploys over what others have deployed to the targets of this wave.',
        verb: 'Overwrite',
        isDestructive: true,
        warnings,
        command: [...approval.command, '--overwrite'],
      };
    },
    ({ run, revision, wave, comment }) => run.approve(wave, { revision, comment, overwrite: true }),
  ),

  pause: ofRollout(
    ({ name }) => ({
      title: `Pause ${name}`,
      effect: 'Starts no more targets. Deploys that have begun finish, and finished targets are still watched.',
      verb: 'Pause',
      command: ['pause', rolloutLabel(name)],
    }),
    ({ run }) => run.pause(),
  ),

  resume: ofRollout(
    ({ name }) => ({
      title: `Resume ${name}`,
      effect: 'Goes on once every finished target has been found healthy.',
      verb: 'Resume',
      command: ['resume', rolloutLabel(name)],
    }),
    ({ run }) => run.resume(),
  ),

  skip: ofRollout(
    ({ name }, { target }) => ({
      title: `Skip ${target}`,
      effect:
        'The Rollout goes on without this target, which stays as it is. A deploy that is under way there is cancelled.',
      where: [target],
      verb: 'Skip',
      isDestructive: true,
      command: ['skip', rolloutLabel(name), target],
    }),
    ({ run }, { target }) => run.skip(target),
  ),

  cancelRollout: ofRollout(
    ({ name, namespace }) => ({
      title: `Cancel ${name}`,
      effect:
        'Cancels the deploys that are under way and the Rollouts that are queued, and starts no more. Every target keeps what it has been given.',
      verb: 'Cancel the Rollout',
      isDestructive: true,
      command: argumentsFor('cancel', { name, namespace }),
    }),
    async ({ sources, run, namespace }, { rollout }) => {
      const queued = await (await sources.clientOfRollout(rollout)).rollouts.cancelQueued(rollout, { namespace });
      // It may have been one of those, and have ended.
      await (queued > 0 ? run.cancel().catch(unlessNotFound) : run.cancel());
      return `${rollout} is asked to stop.`;
    },
  ),

  undo: ofRollout(
    ({ name, namespace, targets }) => ({
      title: `Undo ${name}`,
      effect:
        'Stops the Rollout and those that are queued, and returns each target that it changed to what that ran before, the last wave first. A first install is removed, but for its data. A target that someone has deployed to since is left alone.',
      where: targets
        .filter(({ state }) => state !== 'pending' && state !== 'held')
        .map(({ name, before, revision }) =>
          revision !== undefined && revision === before?.revision
            ? `${name}: unchanged`
            : `${name}: ${before ? `back to revision ${before.revision}` : 'removed'}, if it runs what this Rollout deployed`,
        ),
      verb: 'Undo',
      isDestructive: true,
      command: argumentsFor('rollback', { name, namespace }),
      fields: [NOTE],
    }),
    async ({ sources, namespace, comment }, { rollout }) => {
      await (await sources.clientOfRollout(rollout)).rollouts.startRollback(rollout, { namespace, comment });
      return `${rollout} is being undone.`;
    },
  ),
};

type RolloutProposal = Omit<Proposal, 'where' | 'pin'> & Partial<Pick<Proposal, 'where'>> & { wave?: string };

interface Shown {
  sources: Sources;
  run: RolloutHandle;
  namespace?: string;
  revision?: string;
  wave?: string;
  comment?: string;
}

/** An action for the Rollout that was shown, and no later one of its name. */
function ofRollout<Given extends { rollout: string }>(
  describe: (progress: RolloutProgress, intent: Given) => RolloutProposal,
  act: (shown: Shown, intent: Given) => Promise<string>,
): Action<Given> {
  return {
    async propose(sources, intent) {
      const progress = await (await sources.rollout(intent.rollout)).progress();
      const { wave = '', ...proposal } = describe(progress, intent);
      return {
        where: [
          listSome(
            progress.targets.map(({ name }) => name),
            20,
          ),
        ],
        ...proposal,
        pin: [progress.startedAt, progress.digest, wave].join(' '),
      };
    },
    async perform(sources, intent, { note }, pin = '') {
      const run = await sources.rollout(intent.rollout);
      const [startedAt, revision, wave] = pin.split(' ').map((each) => each || undefined);
      const progress = await run.progress();
      requireUnchanged(startedAt, String(progress.startedAt));
      return {
        message: await act({ sources, run, namespace: progress.namespace, revision, wave, comment: note }, intent),
      };
    },
  };
}

function approvalOf(
  { name, digest = '', commit, targets }: RolloutProgress,
  wave: WaveProgress | undefined,
): RolloutProposal {
  return {
    title: `Approve wave ${wave?.name ?? ''} of ${name}`,
    effect: `Lets this wave deploy ${commit ? `commit ${shortCommit(commit)}` : 'its change'}. It holds for this Rollout, and no later one.`,
    where: [
      listSome(
        targets.filter((target) => target.wave === wave?.name).map((target) => target.name),
        20,
      ),
    ],
    verb: 'Approve',
    changes: wave?.reviews?.map(({ targets, params, changes }) => ({
      heading: [listSome(targets, 10), describeParams(params)].filter(Boolean).join(': '),
      lines: changes,
    })),
    refusals: wave ? [] : ['No wave is waiting for this.'],
    command: ['approve', rolloutLabel(name), wave?.name ?? '', '--revision', digest],
    fields: [COMMENT],
    wave: wave?.name,
  };
}
