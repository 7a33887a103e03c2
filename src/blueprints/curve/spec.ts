import { secretRef, z, type BlueprintContext } from '../../plan/blueprint.js';
import { port, pullPolicy, secretValue, text, withoutNulls } from '../shared/input.js';

// Curve reads `key=value` lines, dropping all whitespace and whatever follows a "#".
const setting = z.string().regex(/^[^\s#]*$/, 'cannot hold whitespace or "#", which Curve would drop');
const settingName = z.string().regex(/^[\w.-]+$/, 'must be letters, digits, dots, dashes and underscores');
const config = z.record(settingName, z.union([setting, z.number(), z.boolean()])).optional();

const directory = z
  .string()
  .regex(/^(\/(?!\.\.?(\/|$))[^/\n]+)+\/?$/, 'must be an absolute path below /, without "." or ".."');
const nodes = z.array(text).min(1);
const amount = z.int().min(1);
const instances = amount.max(100).optional().describe('Servers on each node');

const device = z.strictObject({
  name: z.string().regex(/^\/dev(\/\w[\w.:+@-]*)+$/, 'must be a path below /dev'),
  mountPath: directory.optional(),
  percentage: z.int().min(1).max(100).optional().describe('How much of the device becomes the chunk file pool'),
  wipe: z.boolean().optional().describe('Allows formatting over another filesystem or a partition table'),
});
const devices = z.array(device);

const s3 = z.strictObject({
  ak: z.union([setting, secretRef]).optional(),
  sk: z.union([setting, secretRef]).optional(),
  nosAddress: setting.optional(),
  bucketName: setting.optional(),
});

const snapshotClone = z.strictObject({
  enable: z.boolean().optional(),
  port: port.optional(),
  dummyPort: port.optional(),
  proxyPort: port.optional(),
  s3Config: s3.optional(),
  s3: s3.optional(),
  config,
});

const monitorPart = { containerImage: text.optional(), listenPort: port.optional() };
const monitor = z.strictObject({
  enable: z.boolean().optional(),
  monitorHost: text.optional(),
  nodeExporter: z.strictObject(monitorPart).optional(),
  prometheus: z
    .strictObject({
      ...monitorPart,
      dataDir: directory.optional(),
      retentionTime: z
        .string()
        .regex(/^(\d+(ms|[ywdhms]))+$/, 'must be a duration such as 7d')
        .optional(),
      retentionSize: z
        .string()
        .regex(/^(0|[\d.]+([KMGTPE]i?)?B)$/, 'must be a size such as 256GB')
        .optional(),
    })
    .optional(),
  grafana: z
    .strictObject({
      ...monitorPart,
      dataDir: directory.optional(),
      userName: secretValue.optional(),
      passWord: secretValue.optional(),
    })
    .optional(),
});

// One schema takes both generations of the YAML, so that a problem's path is the one its author wrote.
const common = {
  curveVersion: z.strictObject({ image: text.optional(), imagePullPolicy: pullPolicy.optional() }).optional(),
  nodes,
  hostDataDir: directory.optional(),
  dataDir: directory.optional(),
  logDir: directory.optional(),
  copysets: amount.optional(),
  etcd: z.strictObject({ peerPort: port.optional(), clientPort: port.optional(), config }).optional(),
  mds: z.strictObject({ port: port.optional(), dummyPort: port.optional(), config }).optional(),
  snapShotClone: snapshotClone.optional(),
  monitor: monitor.optional(),
  logrotate: z.strictObject({ enable: z.boolean().optional(), containerImage: text.optional() }).optional(),
  cleanupConfirm: z.string().optional().describe('"Confirm" makes a destroy wipe the data and logs on the hosts'),
};

export const blockSpec = z.strictObject({
  ...common,
  storage: z
    .strictObject({
      nodes: z.array(text).optional(),
      port: port.optional(),
      copySets: amount.optional(),
      devices: devices.optional(),
      useSelectedNodes: z.boolean().optional(),
      selectedNodes: z.array(z.strictObject({ node: text, devices: devices.min(1) })).optional(),
      config,
    })
    .optional(),
  chunkserver: z.strictObject({ port: port.optional(), instances, config }).optional(),
  snapshotclone: snapshotClone.optional(),
});

export const fileSpec = z.strictObject({
  ...common,
  metaserver: z
    .strictObject({
      port: port.optional(),
      externalPort: port.optional(),
      copySets: amount.optional(),
      instances,
      config,
    })
    .optional(),
});

export type CurveSpec = z.output<typeof blockSpec> & z.output<typeof fileSpec>;
export type Device = z.output<typeof device>;
export type S3 = z.output<typeof s3>;
export type Config = z.output<typeof config>;

export function normalize(spec: Record<string, unknown>, warn: BlueprintContext['warn']): unknown {
  const cleaned = withoutNulls(spec);
  if (!('copySets' in cleaned) || 'copysets' in cleaned) return cleaned;
  warn(['spec', 'copySets'], 'taken to mean "copysets"');
  const { copySets, ...rest } = cleaned;
  return { ...rest, copysets: copySets };
}

/** The S3 settings that are filled in. Curve's own samples mark the others with "<>". */
export function s3Of(spec: CurveSpec): S3 {
  const section = spec.snapShotClone ?? spec.snapshotclone;
  const entries = Object.entries(section?.s3Config ?? section?.s3 ?? {});
  return Object.fromEntries(entries.filter(([, value]) => value !== '<>' && value !== ''));
}
