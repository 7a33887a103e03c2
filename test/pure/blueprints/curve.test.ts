import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { HEALTH } from '../../../src/blueprints/curve/health-script.js';
import * as probeScripts from '../../../src/blueprints/curve/probe-scripts.js';
import * as scripts from '../../../src/blueprints/curve/scripts.js';
import { compile, envOf, example, mainOf, nodes, podOf } from './support.js';

const block = (edit?) => compile(example('curve/block.yaml', edit), nodes);
const file = (edit?) => compile(example('curve/file.yaml', edit), nodes);
const oneHost = (edit?) => compile(example('curve/one-host.yaml', edit), nodes);
const topology = (plan) => JSON.parse(plan.get('ConfigMap', 'topology-json-conf').data['topology.json']);
const imagePath = (path) => new URL(`../../../examples/curve/image${path}`, import.meta.url);

describe('the order of steps', () => {
  test('formatting waits only for the image to be checked, and the exporters and Prometheus for nothing', () => {
    expect(block().needs).toEqual({
      sync: [],
      health: [],
      config: ['sync', 'health'],
      etcd: ['config'],
      mds: ['etcd'],
      format: ['sync', 'config'],
      'physical-pool': ['mds'],
      chunkserver: ['format', 'physical-pool'],
      'logical-pool': ['chunkserver'],
      snapshotclone: ['logical-pool'],
      'node-exporter': [],
      prometheus: [],
      grafana: ['sync'],
    });
  });

  test('metaservers wait for the pool, which waits for mds', () => {
    expect(file().needs).toMatchObject({ 'logical-pool': ['mds'], metaserver: ['logical-pool'] });
  });

  test('formatting runs once, may take a day, and says what it formats', () => {
    const plan = block((spec) => (spec.storage.devices[1].wipe = true));
    const says = (name) => plan.get('Job', name).metadata.annotations['falsework.dev/description'];
    expect(plan.step('format')).toMatchObject({ run: 'once', timeout: '24h' });
    expect(says('prepare-chunkfile-node2-vdc')).toBe('Formats /dev/vdc on node2');
    expect(says('prepare-chunkfile-node2-vdd')).toBe('Formats /dev/vdd on node2, erasing what it holds');
  });

  test('the logical pool waits until every chunkserver is online', () => {
    expect(podOf(block().get('Job', 'provision-logical-pool')).initContainers[0].args).toEqual(['9']);
  });
});

describe('placement', () => {
  test('every device of a host is in the zone of that host', () => {
    const { servers, logicalpools } = topology(block());
    expect(servers.map(({ name, zone, internalport }) => `${name} ${zone} ${internalport}`)).toEqual(
      [1, 2, 3].flatMap((host) => [0, 1, 2].map((device) => `node${host}_${device} zone${host} 0`)),
    );
    expect(logicalpools).toMatchObject([{ name: 'pool1', physicalpool: 'pool1', copysetnum: 300, zonenum: 3 }]);
  });

  test('one host runs three of each daemon on rising ports, with a zone for each device', () => {
    const plan = oneHost();
    const { variables } = plan.get('ConfigMap', 'curve-etcd-conf-c').data['etcd.conf'].captured;
    expect(variables).toMatchObject({
      service_port: '25802',
      service_client_port: '25792',
      cluster_etcd_http_addr: 'etcd00=http://10.0.0.1:25800,etcd11=http://10.0.0.1:25801,etcd22=http://10.0.0.1:25802',
    });
    expect(topology(plan).servers.map(({ zone, internalport }) => [zone, internalport])).toEqual([
      ['zone1', 8220],
      ['zone2', 8221],
      ['zone3', 8222],
    ]);
  });

  test.each(['CurveCluster', 'Curvefs'])('the default ports of a %s fit on one host', (kind) => {
    const spec = { nodes: ['node1'], snapShotClone: { enable: true }, monitor: { enable: true } };
    const plan = compile({ apiVersion: 'operator.curve.io/v1', kind, metadata: { name: 'c' }, spec }, nodes);
    expect(topology(plan).servers).toHaveLength(3);
  });

  test('raising instances adds metaservers and moves none', () => {
    const before = file().fixed;
    const after = file((spec) => (spec.metaserver.instances = 2));
    expect(after.names('Deployment').filter((name) => name.includes('metaserver'))).toHaveLength(6);
    expect(after.fixed).toEqual(expect.arrayContaining(before));
  });

  test('selected nodes may each have their own devices', () => {
    const plan = block((spec) => {
      spec.storage.useSelectedNodes = true;
      spec.storage.selectedNodes = [2, 3, 4].map((n) => ({ node: `node${n}`, devices: [{ name: `/dev/nvme${n}` }] }));
    });
    expect(plan.names('Job').filter((name) => name.startsWith('prepare'))).toEqual(
      [2, 3, 4].map((n) => `prepare-chunkfile-node${n}-nvme${n}`),
    );
  });

  test('long node names give distinct names of at most 63 characters', () => {
    const long = nodes.map((node, n) => ({ ...node, metadata: { name: `${'rack.'.repeat(14)}host${n}` } }));
    const names = long.slice(0, 3).map(({ metadata }) => metadata.name);
    const edit = (spec) => {
      Object.assign(spec, { nodes: names, cleanupConfirm: 'Confirm' });
      Object.assign(spec.storage, { nodes: names });
      delete spec.monitor.monitorHost;
    };
    const plan = compile(example('curve/block.yaml', edit), long);
    const workloads = plan.objects.filter(({ kind }) => kind === 'Job' || kind === 'Deployment');
    const texts = workloads.flatMap(({ metadata }) => [metadata.name, ...Object.values(metadata.labels)]);
    expect(texts.filter((text) => text.length > 63)).toEqual([]);
    expect(new Set(plan.names('Job')).size).toBe(9 + 2 + 3 + 1);
  });

  test('the newer shape stores in host directories, formats no device, and says so', () => {
    const plan = block((spec) => {
      delete spec.storage;
      spec.chunkserver = { instances: 2 };
    });
    const pod = podOf(plan.get('Job', 'prepare-chunkfile-node3-1'));
    expect(plan.warnings).toEqual([expect.stringMatching(/^spec.chunkserver: no devices are named.*host directories/)]);
    expect(topology(plan).servers).toHaveLength(6);
    expect(pod.containers[0].securityContext).toBeUndefined();
    expect(pod.volumes.flatMap(({ hostPath }) => hostPath?.path ?? [])).toEqual([
      '/var/lib/curvebs/data/chunkserver-node3-1',
    ]);
  });
});

describe('configuration', () => {
  const monitored = (spec) => (spec.monitor = { enable: true });

  test.each([
    ['block', () => block()],
    ['file', () => file(monitored)],
  ])('%s: every captured file exists in the stand-in image, and every placeholder has a value', (_, make) => {
    const plan = make();
    const { capture } = plan.step('sync');
    const paths = [...capture.paths, ...capture.optional.map(([path]) => path)];
    expect(paths.filter((path) => !existsSync(imagePath(path)))).toEqual([]);
    const late = plan.objects.flatMap(({ data, stringData }) => Object.values({ ...data, ...stringData }));
    const files = late.flatMap((value) => value.captured ?? []);
    expect(new Set(files.map(({ path }) => path))).toEqual(new Set(paths));
    for (const { path, variables } of files.filter((each) => each.variables)) {
      const text = readFileSync(imagePath(path), 'utf8').replace(/^#.*/gm, '');
      const used = [...text.matchAll(/\$\{(\w+)\}/g)].map(([, name]) => name);
      expect(Object.keys(variables)).toEqual(expect.arrayContaining(used));
    }
  });

  test('each snapshotclone has its own nginx.conf, with every member upstream', () => {
    expect(block().get('ConfigMap', 'curve-snapshotclone-conf-b').data['nginx.conf'].captured.variables).toMatchObject({
      service_addr: '10.0.0.2',
      cluster_snapshotclone_nginx_upstream: 'server 10.0.0.1:5555; server 10.0.0.2:5555; server 10.0.0.3:5555;',
    });
  });

  test('overrides reach their file, and text stays text in the YAML of etcd', () => {
    const plan = file((spec) => {
      spec.etcd.config = { 'election-timeout': 2000, 'initial-cluster-token': '*a:[b' };
      spec.mds.config = { 'mds.x': true };
    });
    expect(plan.get('ConfigMap', 'curve-etcd-conf-a').data['etcd.conf'].captured).toMatchObject({
      separator: ': ',
      settings: { 'election-timeout': '2000', 'initial-cluster-token': '"*a:[b"' },
    });
    expect(plan.get('ConfigMap', 'curve-mds-conf-a').data['mds.conf'].captured.settings).toEqual({ 'mds.x': 'true' });
  });

  test('credentials appear only in Secrets, and are declared as secret', () => {
    const plan = block((spec) => (spec.monitor.grafana.passWord = 'grafana-password'));
    expect(plan.secrets).toEqual(['example-access-key', 'example-secret-key', 'grafana-password']);
    const holders = plan.objects.filter((object) => plan.secrets.some((each) => JSON.stringify(object).includes(each)));
    expect(holders.map(({ kind, metadata }) => `${kind} ${metadata.name}`)).toEqual([
      'Secret curve-s3-conf',
      'Secret curve-grafana-admin',
    ]);
  });

  test('every secret field takes a reference', () => {
    const ref = (key) => ({ secretKeyRef: { name: 'keys', key } });
    const plan = block((spec) => {
      Object.assign(spec.snapShotClone.s3Config, { ak: ref('ak'), sk: ref('sk') });
      spec.monitor.grafana.passWord = ref('grafana');
    });
    expect(plan.secrets).toEqual([]);
    expect(plan.get('Secret', 'curve-grafana-admin').stringData.password).toEqual(ref('grafana'));
    expect(plan.get('Secret', 'curve-s3-conf').stringData['s3.conf'].captured.settings).toMatchObject({
      's3.ak': ref('ak'),
      's3.sk': ref('sk'),
    });
  });

  test('"<>" counts as not filled in', () => {
    const plan = block((spec) => Object.assign(spec.snapShotClone.s3Config, { ak: '<>', sk: '<>' }));
    expect(JSON.stringify(plan.objects)).not.toContain('<>');
    expect(plan.warnings).toEqual([expect.stringContaining("S3's ak, sk not filled in")]);
  });

  test('a misspelt copySets and missing instances are taken as meant, with warnings', () => {
    const plan = file((spec) => {
      delete spec.copysets;
      delete spec.metaserver.instances;
      spec.copySets = 30;
    });
    expect(topology(plan).pools[0].copysetnum).toBe(30);
    expect(plan.warnings).toEqual([
      'spec.copySets: taken to mean "copysets"',
      'spec.metaserver: names no "instances"; taken to mean 1 on each node',
    ]);
  });
});

describe('pods', () => {
  const ASK_BLOCK_MDS = ['GetChunkServerListInCopySets', 'logicalPoolId', ...[1, 2, 3].map((n) => `10.0.0.${n}:6700`)];
  const ASK_FILE_MDS = ['GetMetaServerListInCopysets', 'PoolId', ...[1, 2, 3].map((n) => `10.0.0.${n}:6710`)];

  test('a pod is pinned by affinity, to a node that may be cordoned or tainted', () => {
    const { affinity, tolerations } = podOf(block().get('Deployment', 'curve-chunkserver-node2-vdd'));
    expect(affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms).toEqual([
      { matchFields: [{ key: 'metadata.name', operator: 'In', values: ['node2'] }] },
    ]);
    expect(tolerations).toEqual([{ operator: 'Exists', effect: 'NoSchedule' }]);
  });

  test.each([
    ['a device', block, (spec) => spec.storage.devices.push({ name: '/dev/vdf' })],
    ['a storage node', block, (spec) => spec.storage.nodes.push('node4')],
    ['a metaserver', file, (spec) => (spec.metaserver.instances = 2)],
  ])('adding %s changes no daemon, nor anything that restarts one', (_, make, edit) => {
    const daemons = make()
      .names('Deployment')
      .filter((name) => /etcd|mds|server|snapshot/.test(name));
    const withConfig = (plan) =>
      daemons.map((name) => {
        const deployment = plan.get('Deployment', name);
        const mounted = podOf(deployment).volumes.flatMap(({ configMap }) =>
          configMap ? plan.get('ConfigMap', configMap.name) : [],
        );
        const restarting = mounted.filter(({ metadata }) => !metadata.annotations?.['falsework.dev/restart-on-config']);
        // A template is given every variable, and only that of the tools uses this one.
        return JSON.stringify([deployment, restarting]).replace(/"cluster_metaserver_addr":"[^"]*"/g, '');
      });
    expect(withConfig(make(edit))).toEqual(withConfig(make()));
  });

  test('chunkservers that are added to a pool that exists get a warning', () => {
    const pool = { ...block().get('Job', 'provision-logical-pool'), status: { succeeded: 1 } };
    const warnings = (edit, job = pool) => compile(example('curve/block.yaml', edit), [...nodes, job]).warnings;
    const addNode = (spec) => spec.storage.nodes.push('node4');
    expect(warnings(addNode)).toEqual([expect.stringMatching(/^spec.storage: adds 3 chunkservers .* stay empty/)]);
    expect([warnings(undefined), warnings(addNode, { ...pool, status: {} })]).toEqual([[], []]);
  });

  test('every lasting Deployment has a readiness probe, on the dummy port where only a leader serves', () => {
    const plan = block();
    const probeOf = (name) => mainOf(plan.get('Deployment', name)).readinessProbe;
    expect(plan.names('Deployment').filter((name) => !probeOf(name))).toEqual(['curve-sync-config']);
    expect(probeOf('curve-mds-a').httpGet).toEqual({ path: '/health', port: 7700 });
    expect(probeOf('curve-snapshotclone-a').httpGet).toEqual({ path: '/health', port: 8800 });
    // A process that hangs still accepts connections.
    expect(plan.names('Deployment').filter((name) => probeOf(name)?.tcpSocket)).toEqual([]);
  });

  test.each([
    ['curve-mds-a', () => block(), ['has_leader.sh', '10.0.0.1', '6700', '10.0.0.2', '6700', '10.0.0.3', '6700']],
    [
      'curve-snapshotclone-a',
      () => block(),
      ['has_leader.sh', '10.0.0.1', '5555', '10.0.0.2', '5555', '10.0.0.3', '5555'],
    ],
    [
      'curve-chunkserver-node2-vdd',
      () => block(),
      ['has_caught_up.sh', '10.0.0.2:8201', '/curvebs/chunkserver/data/copysets', ...ASK_BLOCK_MDS],
    ],
    [
      'curve-metaserver-a',
      () => file(),
      ['has_caught_up.sh', '10.0.0.1:16800', '/curvefs/metaserver/data/copysets', ...ASK_FILE_MDS],
    ],
    [
      'curve-metaserver-b',
      () => file((spec) => (spec.metaserver.config = { 'copyset.data_uri': 'local:///sets' })),
      ['has_caught_up.sh', '10.0.0.2:16800', '/sets', ...ASK_FILE_MDS],
    ],
  ])('%s has started only once a script says so', (name, make, [script, ...args]) => {
    const { startupProbe } = mainOf(make().get('Deployment', name));
    expect(startupProbe.exec.command).toEqual(['bash', `/probes/${script}`, ...args]);
  });

  test.each(['mds-a', 'snapshotclone-a'])('%s ends on SIGTERM, as a leader or as a standby', (name) => {
    const deployment = block().get('Deployment', `curve-${name}`);
    expect(mainOf(deployment).args).toContain('-graceful_quit_on_sigterm=true');
    expect(podOf(deployment).shareProcessNamespace).toBe(true);
  });

  test('Grafana mounts no single file that the image may lack', () => {
    const plan = block();
    const grafana = plan.get('Deployment', 'curve-grafana');
    for (const { name, subPath } of mainOf(grafana).volumeMounts.filter((mount) => mount.subPath)) {
      const volume = podOf(grafana).volumes.find((each) => each.name === name);
      const [{ configMap }] = volume.projected?.sources ?? [volume];
      expect(plan.get('ConfigMap', configMap.name).data[subPath]).toEqual(expect.any(String));
    }
  });

  test('each image can be taken from a mirror', () => {
    const plan = block((spec) => {
      Object.assign(spec, { curveVersion: { image: 'mirror/curve' }, logrotate: { containerImage: 'mirror/log' } });
      for (const part of ['prometheus', 'grafana', 'nodeExporter']) spec.monitor[part] = { containerImage: 'mirror/x' };
    });
    const pods = plan.objects.filter(({ spec }) => spec?.template).map(podOf);
    const images = pods.flatMap(({ containers, initContainers = [] }) => [...containers, ...initContainers]);
    expect(new Set(images.map(({ image }) => image.split('/')[0]))).toEqual(new Set(['mirror']));
  });

  test('no two Deployments share a selector', () => {
    const deployments = block().objects.filter(({ kind }) => kind === 'Deployment');
    expect(new Set(deployments.map(({ spec }) => JSON.stringify(spec.selector))).size).toBe(deployments.length);
  });

  test('a chunkserver expects the label that its own format Job writes, and no other does', () => {
    const plan = block();
    const label = (kind, name) => envOf(mainOf(plan.get(kind, name))).LABEL;
    const jobs = plan.names('Job').filter((name) => name.startsWith('prepare'));
    expect(label('Job', 'prepare-chunkfile-node1-vdc')).toMatch(/^curve-\w{10}$/);
    expect(label('Deployment', 'curve-chunkserver-node1-vdc')).toBe(label('Job', 'prepare-chunkfile-node1-vdc'));
    expect(new Set(jobs.map((name) => label('Job', name))).size).toBe(9);
  });

  test('an added device changes the pool Jobs, so that they run again', () => {
    const pool = (plan) => plan.get('Job', 'provision-physical-pool').spec;
    expect(pool(block((spec) => spec.storage.devices.push({ name: '/dev/vdf' })))).not.toEqual(pool(block()));
  });

  test('a new image gives the pool Jobs the same topology, so that their second run changes nothing', () => {
    expect(topology(block((spec) => (spec.curveVersion.image = 'curvebs:next')))).toEqual(topology(block()));
  });

  test.each(
    Object.entries({ ...scripts, ...probeScripts, HEALTH }).filter(([, text]) => String(text).startsWith('#!')),
  )('bash parses %s', (_, input) => {
    expect(spawnSync('bash', ['-n'], { input, encoding: 'utf8' })).toMatchObject({ status: 0, stderr: '' });
  });
});
