import type { StepInput } from '../../plan/blueprint.js';
import { configMap } from '../shared/objects.js';
import { toolSettings } from './config.js';
import { confDirectory, daemon, daemonStep, dataDirectory } from './daemon.js';
import { portOf, type Cluster, type Member } from './model.js';
import { daemonName } from './names.js';
import { configFile, curveContainer, PRIVILEGED, probe } from './pods.js';
import { electedProbes, PROBE_SCRIPTS, serverProbes } from './probes.js';
import { s3File } from './s3.js';
import { START_SNAPSHOT_CLONE, started } from './scripts.js';
import { memberConf, rendered } from './templates.js';

/** Without it, a block daemon has no handler for SIGTERM. Those of file storage set it themselves. */
const GRACEFUL_QUIT = '-graceful_quit_on_sigterm=true';

export function etcdStep(cluster: Cluster, needs: string[]): StepInput {
  const conf = confDirectory(cluster, 'etcd');
  const objects = cluster.etcd.flatMap((member) => {
    const confName = `curve-etcd-conf-${member.id}`;
    const data = dataDirectory(cluster, member);
    const main = {
      command: started(`${cluster.root}/etcd/sbin/etcd`),
      args: [`--config-file=${conf}/etcd.conf`],
      mounts: [data, configFile(confName, conf, 'etcd.conf')],
      // Passes only with a quorum, which is what mds and the next member's restart need.
      readinessProbe: probe(portOf(member, 'client')),
    };
    const chmod = { name: 'chmod', command: ['chmod', '700', data.at.mountPath], mounts: [data] };
    return [
      configMap(confName, { 'etcd.conf': memberConf(cluster, member) }),
      daemon(cluster, member, main, [curveContainer(cluster, chmod)]),
    ];
  });
  return daemonStep(cluster, 'etcd', needs, objects);
}

export function mdsStep(cluster: Cluster, needs: string[]): StepInput {
  const conf = confDirectory(cluster, 'mds');
  const objects = cluster.mds.flatMap((member) => {
    const confName = `curve-mds-conf-${member.id}`;
    return [
      configMap(confName, { 'mds.conf': memberConf(cluster, member) }),
      daemon(cluster, member, {
        command: started(`${cluster.root}/mds/sbin/${cluster.flavor}-mds`),
        args: [`--confPath=${conf}/mds.conf`, ...(cluster.flavor === 'curvebs' ? [GRACEFUL_QUIT] : [])],
        mounts: [
          dataDirectory(cluster, member),
          configFile(confName, conf, 'mds.conf'),
          toolSettings(cluster),
          PROBE_SCRIPTS,
        ],
        ...electedProbes(member, cluster.mds),
      }),
    ];
  });
  return daemonStep(cluster, 'mds', needs, objects);
}

export function metaserverStep(cluster: Cluster, needs: string[]): StepInput {
  const conf = confDirectory(cluster, 'metaserver');
  const objects = cluster.servers.flatMap((server) => [
    configMap(daemonName(server), { 'metaserver.conf': memberConf(cluster, server) }),
    daemon(cluster, server, {
      command: started(`${cluster.root}/metaserver/sbin/curvefs-metaserver`),
      args: [`--confPath=${conf}/metaserver.conf`],
      mounts: [
        dataDirectory(cluster, server),
        configFile(daemonName(server), conf, 'metaserver.conf'),
        toolSettings(cluster),
        PROBE_SCRIPTS,
      ],
      ...serverProbes(cluster, server, copysetFolder(cluster, server)),
    }),
  ]);
  return daemonStep(cluster, 'metaserver', needs, objects);
}

function copysetFolder({ root }: Cluster, { config }: Member): string {
  return String(config?.['copyset.data_uri'] ?? `${root}/metaserver/data/copysets`).replace(/^\w+:\/\//, '');
}

export function snapshotCloneStep(cluster: Cluster, needs: string[]): StepInput {
  const conf = confDirectory(cluster, 'snapshotclone');
  const shared = configMap('snapshotclone-all-config', {
    'start_snap.sh': START_SNAPSHOT_CLONE,
    'snap_client.conf': rendered(cluster, 'snap_client', 'snapshotclone'),
  });
  const start = configFile(shared.metadata.name, `${cluster.root}/tools/sbin`, 'start_snap.sh');
  const objects = cluster.snapshotClones.flatMap((member) => {
    const confName = `curve-snapshotclone-conf-${member.id}`;
    return [
      configMap(confName, {
        'snapshotclone.conf': memberConf(cluster, member),
        'nginx.conf': rendered(cluster, 'nginx', member),
      }),
      daemon(cluster, member, {
        ...PRIVILEGED,
        command: ['bash', start.at.mountPath],
        args: [`--conf=${conf}/snapshotclone.conf`, GRACEFUL_QUIT],
        mounts: [
          dataDirectory(cluster, member),
          start,
          configFile(confName, conf, 'snapshotclone.conf'),
          configFile(confName, conf, 'nginx.conf'),
          configFile(shared.metadata.name, conf, 'snap_client.conf'),
          s3File(conf),
          PROBE_SCRIPTS,
        ],
        ...electedProbes(member, cluster.snapshotClones),
      }),
    ];
  });
  return daemonStep(cluster, 'snapshotclone', needs, [shared, ...objects]);
}
