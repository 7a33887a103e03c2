import { z } from '../../plan/blueprint.js';
import {
  envVars,
  objectName,
  port,
  quantity,
  secretValue,
  stringMap,
  text,
  unsupported,
  unsupportedSwitch,
  verbatim,
} from '../shared/input.js';

const seconds = z.int().min(0).optional();
const mountPath = z
  .string()
  .regex(/^(\/.*)?$/, 'must be an absolute path')
  .optional();
const resources = {
  requests: z.record(z.string(), quantity).optional(),
  limits: z.record(z.string(), quantity).optional(),
};

const persistentVolume = z.strictObject({
  name: z.string().regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/, 'must be lower-case letters, digits and dashes'),
  mountPath: mountPath.describe("Without one, a claim for each of the configuration's data directories"),
  persistentVolumeClaimSpec: z.looseObject({
    resources: z.looseObject({ requests: z.looseObject({ storage: quantity }) }),
  }),
  annotations: stringMap.optional(),
  provisioner: z
    .enum(['', 'StatefulSet'], 'is supported only as "StatefulSet"; to grow a volume, edit its claims')
    .optional(),
});

const service = z.strictObject({
  type: z.enum(['ClusterIP', 'NodePort', 'LoadBalancer']).optional(),
  annotations: stringMap.optional(),
  loadBalancerIP: z.string().optional(),
  servicePorts: z.array(z.strictObject({ targetPort: port, nodePort: port.optional() })).optional(),
});

const component = {
  image: text,
  replicas: z.int().min(0).max(1000).optional(),
  ...resources,
  configMapInfo: z
    .strictObject({
      configMapName: objectName.optional(),
      resolveKey: z.string().optional(),
      configMaps: z.array(z.strictObject({ configMapName: objectName, mountPath })).optional(),
    })
    .optional(),
  secrets: z.array(z.strictObject({ secretName: objectName, mountPath })).optional(),
  persistentVolumes: z.array(persistentVolume).optional(),
  systemInitialization: z
    .strictObject({
      initImage: text.optional(),
      command: z.array(z.string()).optional(),
      args: z.array(z.string()).optional(),
      ...resources,
    })
    .optional(),
  service: service.optional(),
  feAddress: z
    .strictObject({
      endpoints: z.strictObject({ address: z.array(text).min(1), port: port.optional() }).optional(),
      ServiceName: unsupported,
    })
    .optional(),
  startTimeout: seconds,
  liveTimeout: seconds,
  readinessProbePolicy: z
    .strictObject({ timeoutSeconds: seconds, periodSeconds: seconds, failureThreshold: z.int().min(0).optional() })
    .optional(),
  envVars: envVars.optional(),
  annotations: stringMap.optional(),
  podLabels: stringMap.optional(),
  serviceAccount: objectName.optional(),
  nodeSelector: stringMap.optional(),
  affinity: verbatim.optional(),
  tolerations: z.array(verbatim).optional(),
  hostAliases: z.array(z.looseObject({ ip: text })).optional(),
  imagePullSecrets: z.array(z.strictObject({ name: objectName })).optional(),
  securityContext: verbatim.optional(),
  containerSecurityContext: verbatim.optional(),
};

const backend = { ...component, skipDefaultSystemInit: z.boolean().optional(), autoResolveLimitCPU: unsupportedSwitch };

const autoScalingPolicy = z.strictObject({
  version: z.enum(['v1', 'v2']).default('v2'),
  minReplicas: z.int().min(1).optional(),
  maxReplicas: z.int().min(1),
  hpaPolicy: z.strictObject({ metrics: z.array(verbatim).optional(), behavior: verbatim.optional() }).optional(),
});

const feSpec = z.strictObject({ ...component, electionNumber: z.int().min(1).optional() });
const cnSpec = z.strictObject({ ...backend, autoScalingPolicy: autoScalingPolicy.optional() });

export const dorisSpec = z.strictObject({
  feSpec: feSpec.optional(),
  beSpec: z
    .strictObject({ ...backend, enableWorkloadGroup: unsupportedSwitch, enableFeAffinity: unsupportedSwitch })
    .optional(),
  cnSpec: cnSpec.optional(),
  brokerSpec: z.strictObject({ ...component, service: unsupported, kickOffAffinityBe: unsupportedSwitch }).optional(),
  adminUser: z.strictObject({ name: text.default('root'), password: secretValue.optional() }).optional(),
  authSecret: objectName.optional(),
  enableRestartWhenConfigChange: z.boolean().optional(),
  kerberosInfo: unsupported,
  sharedPersistentVolumeClaims: unsupported,
});

export type DorisSpec = z.output<typeof dorisSpec>;
/** Any of the four components. */
export type ComponentSpec = z.output<typeof feSpec> & z.output<typeof cnSpec>;
export type AutoScalingPolicy = z.output<typeof autoScalingPolicy>;
