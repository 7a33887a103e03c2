import { NotFound } from '../../../client/errors.js';
import { RunHandle } from '../../../client/handle.js';
import { formatProblem } from '../../../protocol/problems.js';
import { changeLines } from '../../../protocol/progress.js';
import type { Subject } from '../../api.js';
import { Sources, type Located } from '../sources.js';
import { changesOfRollback, COMMENT, NOTE, requireUnchanged, type Actions } from './action.js';
export const OF_RELEASES: Actions<'approveStep' | 'cancel' | 'rollBack'> = {
  approveStep: {
    async propose(sources, intent) {
      const { located, run } = await holderOf(sources, intent);
      const progress = await run.progress();
      const { revision = 0, steps } = progress;
      const step = steps.find(({ name }) => name === intent.step);
      return {
        title: `Approve step ${intent.step} of ${intent.name}`,
        effect: [`Lets revision ${revision} go on with this step. It holds for no other revision.`, step?.reason]
          .filter(Boolean)
          .join(' '),
        where: [located.place],
        verb: 'Approve',
        changes: [{ heading: `What revision ${revision} changes`, lines: changeLines(progress) }],
        refusals: step?.state === 'approval' ? [] : ['This step is not waiting for approval.'],
        command: ['approve', intent.name, intent.step, '--revision', String(revision), ...located.flags],
        fields: [COMMENT],
        pin: `${run.info.runId} ${revision}`,
      };
    },
    async perform(sources, intent, { note: comment }, pin) {
      const { located, run } = await holderOf(sources, intent);
      const { revision } = await run.progress();
      requireUnchanged(pin, `${run.info.runId} ${revision}`);
      return run.approve({ step: intent.step, revision, comment, by: await located.client.user() });
    },
  },

  cancel: {
    async propose(sources, intent) {
      const { located, run } = await holderOf(sources, intent);
      const { partOf } =
        (await located.client.history(located.release)).find((each) => each.run.runId === run.info.runId) ?? {};
      return {
        warnings: partOf
          ? [
              `This run is part of ${partOf}, for which it then counts as failed. By default, that undoes every target that it has changed. To keep those as they are, cancel the Rollout instead.`,
            ]
          : [],
        title: `Cancel the run of ${intent.name}`,
        effect: 'Stops the run, and any that wait behind it, and deletes its helpers. What it has written stays.',
        where: [located.place],
        verb: 'Cancel the run',
        isDestructive: true,
        command: ['cancel', intent.name, ...located.flags],
        pin: run.info.runId,
      };
    },
    async perform(sources, intent, _answers, pin) {
      const { located, run } = await holderOf(sources, intent);
      requireUnchanged(pin, run.info.runId);
      await located.client.cancel(located.release);
      return { message: `The run of ${intent.name} is asked to stop.` };
    },
  },

  rollBack: {
    async propose(sources, { revision, ...subject }) {
      const { client, release, serviceAccount, place, flags } = await sources.locate(subject);
      const from = (await client.history(release)).at(-1)?.number;
      const {
        steps,
        rollbackTo = revision,
        warnings = [],
        notUndone = [],
      } = await client.rollback(release, { revision, from, serviceAccount, dryRun: true });
      return {
        title: `Roll back ${subject.name} to revision ${rollbackTo}`,
        effect: 'Writes the objects of that revision again, and stops any run that is under way. It restores no data.',
        where: [place],
        verb: 'Roll back',
        isDestructive: true,
        changes: await changesOfRollback({ client, release }, { steps }, { from, to: rollbackTo ?? 0 }),
        warnings: [...warnings.map(formatProblem), ...notUndone.map((job) => `What ${job} did is not undone.`)],
        command: [
          'rollback',
          subject.name,
          String(rollbackTo),
          ...flags,
          ...(serviceAccount ? ['--service-account', serviceAccount] : []),
        ],
        fields: [NOTE],
        pin: `${from} ${rollbackTo}`,
      };
    },
    async perform(sources, subject, { note }, pin = '') {
      const { client, release, serviceAccount } = await sources.locate(subject);
      const [from, revision] = pin.split(' ').map(Number);
      requireUnchanged(String(from), String((await client.history(release)).at(-1)?.number));
      await client.startRollback(release, { revision, from, note, serviceAccount });
      return { message: `${subject.name} is being rolled back to revision ${revision}.` };
    },
  },
};

async function holderOf(sources: Sources, subject: Subject): Promise<{ located: Located; run: RunHandle<unknown> }> {
  const located = await sources.locate(subject);
  const [run] = await located.client.running(located.release);
  if (!run) throw new NotFound(`Nothing is running for ${subject.name}.`);
  return { located, run };
}
