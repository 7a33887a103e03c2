import { expect } from '@jest/globals';
import { browserTest } from '../../support/browser.js';
import { client, eventually, failureOf } from '../../support/index.js';
import { rolloutOf, version, waveIn } from '../rollouts/support.js';
import { openUi } from './support.js';

const { rollouts } = client;

for (const [action, button, verb, left] of [
  ['Undo', 'Undo', 'rollback', undefined],
  ['Cancel', 'Cancel the Rollout', 'cancel', '1'],
])
  browserTest(
    `${action} stops a team's queue as its command does, and not that of another team`,
    async () => {
      const ours = rolloutOf([{ targets: ['a'] }, { targets: ['b'], approval: true }]);
      const theirs = rolloutOf([{ targets: ['a'] }]);
      const namespace = ours.namespace('a');
      const running = await rollouts.start(ours.resource, version('1', { namespace }));
      await waveIn(running, 1, 'approval');
      const next = await rollouts.start(ours.resource, version('2', { namespace, ifBusy: 'wait' }));
      const namesake = await rollouts.start(theirs.resource, version('3', { name: ours.name, ifBusy: 'wait' }));
      await eventually(async () => expect(await rollouts.queued(ours.name)).toHaveLength(2));

      const { propose, confirm, shows, close } = await openUi(['-n', namespace], { path: `/rollouts/${ours.name}` });
      await propose(action, new RegExp(`falsework ${verb} rollout/${ours.name} -n ${namespace}`));
      await confirm(button);
      await namesake.result();
      expect((await failureOf(next.result())).progress).toMatchObject({ phase: 'cancelled', hadNoTurn: true });
      expect([await ours.versions(), await theirs.versions()]).toEqual([[left, undefined], ['3']]);
      await shows(/cancelled/);
      await close();
    },
    600_000,
  );
