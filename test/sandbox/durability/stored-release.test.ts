import { execFileSync } from 'node:child_process';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { sameCluster } from '../../released/embedded.js';
import { FEATURES, sourceOf, tagged } from '../../released/features.js';
import { fixtureOf, readFixture, RELEASES, releasesWith, storedBy } from '../../released/releases.js';
import { restore } from '../../released/stored.js';
import { client, folderWith, get, launchCli, names } from '../../support/index.js';
import { useOwnPrograms } from '../../support/programs.js';
import { expectTidy } from './support.js';

beforeAll(useOwnPrograms);

const imageIn = async (namespace) => (await get('Deployment', namespace, 'web')).spec.template.spec.containers[0].image;
const outcomesOf = async (release) => (await client.history(release)).map(({ outcome }) => outcome);

test.concurrent.each(RELEASES)('a release that %s stored can be read, rolled back and destroyed', async (version) => {
  const namespace = await restore(JSON.parse(readFixture(version, 'release.json')));
  const release = { name: 'app', namespace };

  expect(await outcomesOf(release)).toEqual(['succeeded', 'succeeded']);
  expect(await client.rollback(release)).toMatchObject({ revision: 3 });
  expect(await imageIn(namespace)).toBe('app:1');
  // No pod here has this file, and the record alone says that the Job has run.
  expect((await get('ConfigMap', namespace, 'conf')).data).toEqual({ conf: 'captured' });
  expect(await names('Job', namespace)).toEqual([]);
  expect(await client.destroy(release)).toMatchObject({ found: true });
  expect(await names('Deployment', namespace)).toEqual([]);
});

describe.each(releasesWith('stored'))('what %s stored', (version) => {
  test.concurrent.each(Object.keys(FEATURES))('with %s is repeated, rolled back and destroyed', async (feature) => {
    const { files, objects } = storedBy(version, feature);
    const namespace = await restore(objects);
    const release = { name: 'app', namespace };
    expect(await outcomesOf(release)).toEqual(['succeeded', 'succeeded']);

    expect(await client.deploy(sourceOf(files), tagged('2'))).toMatchObject({ revision: 2, changed: false });
    expect(await names('Job', namespace)).toEqual([]);
    expect(await names('ReplicaSet', namespace)).toHaveLength(1);

    await client.rollback(release, { revision: 1 });
    expect(await imageIn(namespace)).toBe('app:1');
    expect(await client.destroy(release)).toMatchObject({ found: true });
    expect(await names('Deployment', namespace)).toEqual([]);
  });

  test.concurrent(
    'in the target of a Rollout that was under way can be rolled back to the revision before',
    async () => {
      const { objects } = storedBy(version, 'rollout-target');
      const namespace = await restore(objects);
      const release = {
        name: objects.find(({ kind }) => kind === 'Deployment').metadata.labels['falsework.dev/release'],
        namespace,
      };
      expect(await client.rollback(release)).toMatchObject({ rollbackTo: 1 });
      expect(await imageIn(namespace)).toBe('app:1');
    },
  );

  test.concurrent('with --embedded goes on as the run that it was', async () => {
    const { files, objects } = storedBy(version, 'embedded');
    const [namespace, state] = [await restore(objects), folderWith()];
    execFileSync('tar', ['-xzf', fixtureOf(version, 'embedded-state.tar.gz'), '-C', state]);
    const [{ run }] = await client.history({ name: 'app', namespace });
    const options = { env: { KUBECONFIG: await sameCluster(), FALSEWORK_STATE: state }, cwd: folderWith(files) };

    const deploy = launchCli(['deploy', 'plan.json', '--embedded'], options);
    await deploy.says('falsework approve');
    const approval = launchCli(['approve', 'app', 'web', '-n', namespace, '--embedded'], options);
    expect(await Promise.all([deploy.ended, approval.ended])).toMatchObject([{ code: 0 }, { code: 0 }]);
    expect(await client.history({ name: 'app', namespace })).toMatchObject([{ run }]);
    await expectTidy(namespace, 'succeeded');
    expect([await names('ConfigMap', namespace), await names('Job', namespace)]).toEqual([['conf'], []]);
  });
});
