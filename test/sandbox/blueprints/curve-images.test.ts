import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { client, failureOf, get, names, setPodRules } from '../../support/index.js';
import { releaseOf } from './support.js';

const IMAGE = 'examples/curve/image';
const DASHBOARDS = 'monitor/grafana/provisioning/dashboards';

const filesIn = (folder) => readdirSync(`${IMAGE}${folder}`, { recursive: true }).map((name) => `${folder}/${name}`);
const without = (folder) => Object.fromEntries(filesIn(folder).map((path) => [path, null]));
const dashboardsOf = (root) => readdirSync(`${IMAGE}${root}/${DASHBOARDS}`).filter((name) => name.endsWith('.json'));
const syncPodHas = (namespace, files) => setPodRules(namespace, [{ match: '^curve-sync-config', files }]);

/** How each stock image differs from the stand-in, by Curve's util/image.sh and util/install.sh. */
const LAYOUTS = {
  'v1.2.6': (root) => without(`${root}/monitor`),
  'v1.2.7': (root) =>
    Object.fromEntries(
      dashboardsOf(root).flatMap((name) => [
        [`${root}/${DASHBOARDS}/${name}`, null],
        [`${root}/monitor/grafana/dashboards/${name}`, readFileSync(`${IMAGE}${root}/${DASHBOARDS}/${name}`, 'utf8')],
      ]),
    ),
  'v2.4': (root) => ({ ...without(`${root}/monitor`), [`${root}/monitor/target.ini`]: '' }),
  'v2.6': () => ({}),
};

const oneDevice = (spec) => (spec.storage.devices.length = 1);
const EXAMPLES = {
  block: { root: '/curvebs', edit: oneDevice },
  file: { root: '/curvefs', edit: (spec) => (spec.monitor = { enable: true }) },
};

test.concurrent.each(
  Object.keys(EXAMPLES).flatMap((example) => [
    [example, 'v1.2.6', false],
    [example, 'v1.2.7', true],
    [example, 'v2.4', false],
    [example, 'v2.6', true],
  ]),
)('the %s example deploys on the files of stock %s, with dashboards: %s', async (example, version, hasDashboards) => {
  const { root, edit } = EXAMPLES[example];
  const { namespace, resource } = releaseOf(`curve/${example}.yaml`, edit);
  await syncPodHas(namespace, LAYOUTS[version](root));
  const { warnings = [] } = await client.deploy(resource());

  const deployments = await names('Deployment', namespace);
  expect(deployments).toContain('curve-grafana');
  expect(deployments).not.toContain('curve-sync-config');
  const { data = {} } = await get('ConfigMap', namespace, 'grafana-dashboard-temp');
  expect(Object.keys(data).sort()).toEqual(
    hasDashboards ? ['all.yml', 'grafana.ini', ...dashboardsOf(root)].sort() : [],
  );
  expect(warnings.map(({ message }) => message)).toEqual(
    hasDashboards ? [] : [expect.stringMatching(/lacks optional files.*mds\.json/)],
  );
});

test.concurrent("an image that is not Curve's fails the deploy before any disk is formatted", async () => {
  const { namespace, resource } = releaseOf('curve/one-host.yaml');
  await syncPodHas(namespace, without('/curvebs'));
  expect((await failureOf(client.deploy(resource()))).message).toMatch(
    /Step sync failed.*cannot capture \/curvebs\/conf/,
  );
  expect(await names('Job', namespace)).toEqual([]);
});

const withoutBucket = (spec) => {
  spec.snapShotClone = { enable: true, s3Config: { ak: 'an-id', sk: 'a-key', nosAddress: '<>' } };
};

test.concurrent('snapshots without S3 settings fail before any disk is formatted or any daemon starts', async () => {
  const { namespace, resource } = releaseOf('curve/one-host.yaml', withoutBucket);
  const { message } = await failureOf(client.deploy(resource()));
  expect(message).toMatch(/s3.nos_address has no value: .*s3Config.nosAddress; .*s3Config.bucketName/);
  expect([...(await names('Job', namespace)), ...(await names('Deployment', namespace))]).toEqual([]);
});

test.concurrent("snapshots can take their S3 settings from the image's own file", async () => {
  const { namespace, resource } = releaseOf('curve/one-host.yaml', withoutBucket);
  await syncPodHas(namespace, { '/curvebs/conf/s3.conf': 's3.nos_address=\ns3.endpoint=s3:9000\ns3.bucket_name=b\n' });
  await client.deploy(resource());
  expect(await names('Deployment', namespace)).toContain('curve-snapshotclone-a');
});
