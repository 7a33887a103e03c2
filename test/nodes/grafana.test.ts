import { expect, test } from '@jest/globals';
import { refOf } from '../../src/protocol/objects.js';
import { compile } from '../pure/blueprints/support.js';
import { eventually, kube } from '../support/index.js';
import { IMAGES } from './lab/layout.js';
import { blockCluster, POD } from './support.js';

const SHOW_FILES = 'cd /etc/grafana && cat grafana.ini && ls provisioning/dashboards';

test.concurrent.each([
  ['none', {}, 'grafana.ini\n'],
  ['some', { 'grafana.ini': '[server]\n', 'mds.json': '{}' }, '[server]\ngrafana.ini\nmds.json\n'],
])("Grafana's pod has a grafana.ini and its dashboards if the image has %s", async (amount, captured, output) => {
  const namespace = `grafana-${amount}`;
  const nodes = await kube.list({ apiVersion: 'v1', kind: 'Node' });
  const plan = compile(blockCluster(namespace, { monitor: { enable: true } }), nodes);
  plan.get('ConfigMap', 'grafana-dashboard-temp').data = captured;
  const { spec } = plan.get('Deployment', 'curve-grafana').spec.template;
  const [{ name, volumeMounts }] = spec.containers;

  await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  for (const object of plan.step('grafana').objects.filter(({ kind }) => kind === 'ConfigMap'))
    await kube.create({ ...object, metadata: { ...object.metadata, namespace } });
  const containers = [{ name, volumeMounts, image: IMAGES.v1, command: ['bash', '-c', SHOW_FILES] }];
  const pod = { ...POD, metadata: { name, namespace }, spec: { ...spec, containers, restartPolicy: 'Never' } };
  // A pod is refused until its namespace has its default account.
  await eventually(() => kube.create(pod));

  await eventually(async () => expect((await kube.get(refOf(pod))).status.phase).toBe('Succeeded'));
  expect(await kube.logs(refOf(pod), { container: name, tailLines: 20 })).toBe(output);
});
