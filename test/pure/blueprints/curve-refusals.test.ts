import { expect, test } from '@jest/globals';
import { example, nodes, refusals } from './support.js';

const refused = (name, edit) => refusals(example(`curve/${name}.yaml`, edit), nodes);

test('an unknown node, a port clash and a wrong type are refused together, each with its place', () => {
  const problems = refused('block', (spec) => {
    spec.storage.nodes[2] = 'node9';
    spec.mds.dummyPort = 8201;
    spec.storage.copySets = 'many';
  });
  expect(problems).toEqual([
    expect.stringMatching(/^spec.storage.copySets: .*number/),
    'spec.storage.nodes[2]: the cluster has no node "node9"; it has node1, node2, node3, node4',
    'spec.storage.port: port 8201 on node1 would be both the service port of chunkserver node1-vdd and ' +
      'the dummy port of mds a (spec.mds.dummyPort)',
  ]);
});

test.each([
  ['block', (spec) => spec.nodes.push('node1'), /^spec.nodes\[3\]: node "node1" is listed twice/],
  ['block', (spec) => (spec.monitor.monitorHost = 'nod1'), /^spec.monitor.monitorHost: the cluster has no node/],
  ['block', (spec) => (spec.monitor.grafana.listenPort = 9100), /^spec.monitor.nodeExporter.listenPort: .*Grafana/],
  ['block', (spec) => spec.storage.nodes.pop(), /^spec.storage.nodes: .*3 zones and this gives 2/],
  ['block', (spec) => (spec.storage.devices = []), /^spec.storage.devices: must name at least one/],
  ['block', (spec) => (spec.storage.devices[2].name = '/dev/vdc'), /^spec.storage.devices\[2\].name: .*twice/],
  ['block', (spec) => (spec.storage.devices[2].name = '/dev/x/vdc'), /^spec.storage.devices\[2\].name: .*share a/],
  ['block', (spec) => (spec.storage.devices[0].name = '/dev/vdc; true'), /^spec.storage.devices\[0\].name: must/],
  ['block', (spec) => (spec.storage.devices[0].name = '/dev/../etc/x'), /^spec.storage.devices\[0\].name: must/],
  ['block', (spec) => (spec.storage.devices[0].percentage = 101), /^spec.storage.devices\[0\].percentage: /],
  ['block', (spec) => (spec.storage.port = 65534), /^spec.storage.port: .*65536, which is above 65535/],
  ['block', (spec) => (spec.hostDataDir = '/'), /^spec.hostDataDir: must be an absolute path/],
  ['block', (spec) => (spec.hostDataDir = '/var/..'), /^spec.hostDataDir: must be an absolute path/],
  ['block', (spec) => (spec.chunkserver = {}), /^spec.chunkserver: is the newer form of "storage"/],
  ['block', (spec) => (spec.snapShotClone.s3Config.nosAddress = 'a\nb=c'), /nosAddress: cannot hold whitespace/],
  ['block', (spec) => (spec.etcd.config = { 'initial-cluster': 'x' }), /^spec.etcd.config.initial-cluster: follows/],
  ['one-host', (spec) => spec.storage.devices.pop(), /^spec.storage.devices: .*at least 3 chunkservers/],
  ['one-host', (spec) => (spec.etcd.peerPort = 25792), /^spec.etcd.clientPort: port 25792 on node1 would be both/],
  ['file', (spec) => (spec.nodes = ['node1']), /^spec.metaserver.instances: .*at least 3 metaservers/],
  ['file', (spec) => (spec.metaserver.instance = 2), /did you mean "instances"/],
  ['file', (spec) => delete spec.nodes, /^spec.nodes: /],
  ['file', (spec) => (spec.nodes = 'node1'), /^spec.nodes: /],
])('%s example with %s is refused once', (name, edit, message) => {
  expect(refused(name, edit)).toEqual([expect.stringMatching(message)]);
});
