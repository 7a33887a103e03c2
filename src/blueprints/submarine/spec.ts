import { z } from '../../plan/blueprint.js';
import { envVars, objectName, quantity, secretValue, text } from '../shared/input.js';

// Upstream reads an empty string as "not set".
const image = z.string().optional();
const optionalPart = { enabled: z.boolean().default(true), image, storageSize: quantity.default('10Gi') };

export const submarineSpec = z.strictObject({
  version: z.string().regex(/^\w[\w.-]*$/, 'must be an image tag such as 0.7.0'),
  server: z.strictObject({ image, replicas: z.int().min(1).default(1), env: envVars.optional() }).prefault({}),
  database: z
    .strictObject({
      image,
      replicas: z.literal(1, 'must be 1: two MySQL servers on one claim would corrupt it').optional(),
      storageSize: quantity.default('1Gi'),
      mysqlRootPasswordSecret: z
        .union([z.literal(''), objectName])
        .optional()
        .describe('A Secret with the key MYSQL_ROOT_PASSWORD; without one, a password is generated'),
    })
    .prefault({}),
  tensorboard: z.strictObject(optionalPart).prefault({}),
  mlflow: z.strictObject(optionalPart).prefault({}),
  minio: z
    .strictObject({ ...optionalPart, accessKey: secretValue.optional(), secretKey: secretValue.optional() })
    .prefault({}),
  virtualservice: z.strictObject({ hosts: z.array(text).optional(), gateways: z.array(text).optional() }).optional(),
  common: z
    .strictObject({
      image: z.strictObject({ mc: image, busybox: image, pullSecrets: z.array(objectName).optional() }).optional(),
    })
    .optional(),
  agent: z.strictObject({ image }).optional(),
});

export type SubmarineSpec = z.output<typeof submarineSpec>;

/** Whether this is Submarine 0.8 or later. For a tag such as `latest`, the API version tells: 0.8 brought `v1`. */
export function isAtLeast08({ version }: SubmarineSpec, apiVersion: string): boolean {
  const [, major, minor] = /^v?(\d+)\.(\d+)/.exec(version) ?? [];
  return major ? Number(major) > 0 || Number(minor) >= 8 : apiVersion.endsWith('/v1');
}
