import type { Path } from '../../plan/blueprint.js';
import type { Labels } from '../shared/objects.js';
import type { ComponentSpec, DorisSpec } from './spec.js';

export const ROOT = '/opt/apache-doris';
const OWNER = 'app.doris.ownerreference/name';
export const COMPONENT = 'app.kubernetes.io/component';

export type Role = 'fe' | 'be' | 'cn' | 'broker';

/** What is the same for a role in every cluster. */
interface Traits {
  /** Its folder below {@link ROOT}, and how the names of its scripts begin. */
  home: string;
  program: string;
  configKey: string;
  /** By name: the setting that overrides each, and its default. */
  ports: Record<string, [setting: string, fallback: number]>;
  /** The port by which other members reach it, and the one that serves `/api/health`. */
  mainPort: string;
  healthPort?: string;
  data?: { setting: string; folder: string; scratchVolume: string };
  graceSeconds?: number;
}

const BACKEND: Traits = {
  home: 'be',
  program: 'be',
  configKey: 'be.conf',
  ports: {
    'be-port': ['be_port', 9060],
    'webserver-port': ['webserver_port', 8040],
    'heartbeat-port': ['heartbeat_service_port', 9050],
    'brpc-port': ['brpc_port', 8060],
  },
  mainPort: 'heartbeat-port',
  healthPort: 'webserver-port',
  data: { setting: 'storage_root_path', folder: 'storage', scratchVolume: 'be-storage' },
  graceSeconds: 200,
};

const TRAITS: Record<Role, Traits> = {
  fe: {
    home: 'fe',
    program: 'fe',
    configKey: 'fe.conf',
    ports: {
      'http-port': ['http_port', 8030],
      'rpc-port': ['rpc_port', 9020],
      'query-port': ['query_port', 9030],
      'edit-log-port': ['edit_log_port', 9010],
    },
    mainPort: 'query-port',
    healthPort: 'http-port',
    data: { setting: 'meta_dir', folder: 'doris-meta', scratchVolume: 'fe-meta' },
    graceSeconds: 330,
  },
  be: BACKEND,
  cn: BACKEND,
  broker: {
    home: 'apache_hdfs_broker',
    program: 'broker',
    configKey: 'apache_hdfs_broker.conf',
    ports: { 'broker-ipc-port': ['broker_ipc_port', 8000] },
    mainPort: 'broker-ipc-port',
  },
};

export interface Component {
  role: Role;
  traits: Traits;
  spec: ComponentSpec;
  path: Path;
  /** Of its StatefulSet. */
  name: string;
  replicas: number;
  labels: Labels;
  selector: Labels;
}

export function componentsOf(doris: DorisSpec, cluster: string): Component[] {
  return (Object.keys(TRAITS) as Role[]).flatMap((role) => {
    const spec: ComponentSpec | undefined = doris[`${role}Spec`];
    if (!spec) return [];
    const name = `${cluster}-${role}`;
    return {
      role,
      traits: TRAITS[role],
      spec,
      path: ['spec', `${role}Spec`],
      name,
      replicas: spec.replicas ?? spec.autoScalingPolicy?.minReplicas ?? 1,
      labels: { [OWNER]: cluster, [COMPONENT]: role },
      selector: { [OWNER]: name, [COMPONENT]: role },
    };
  });
}

export const accessService = ({ name }: Component): string => `${name}-service`;
export const internalService = ({ name }: Component): string => `${name}-internal`;
export const autoscalerName = ({ name }: Component): string => `${name}-autoscaler`;
