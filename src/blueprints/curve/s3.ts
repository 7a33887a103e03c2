import type { KubeObject } from '../../plan/blueprint.js';
import { secret } from '../shared/objects.js';
import type { Cluster } from './model.js';
import type { Mount } from './pods.js';
import { s3Of, type S3 } from './spec.js';
import { rendered } from './templates.js';

const NAME = 'curve-s3-conf';

/** The keys in s3.conf for each field. Where there are two, v2 reads the first and v1 the second. */
const KEYS: [field: keyof S3, keys: string[]][] = [
  ['ak', ['s3.ak']],
  ['sk', ['s3.sk']],
  ['nosAddress', ['s3.endpoint', 's3.nos_address']],
  ['bucketName', ['s3.bucket_name', 's3.snapshot_bucket_name']],
];

/** Chunkservers read the file too, but only snapshotclone dies if it is not filled in. */
export function s3Secret(cluster: Cluster): KubeObject {
  const given = s3Of(cluster.spec);
  const settings = KEYS.flatMap(([field, keys]) => {
    const value = given[field];
    return value ? keys.map((key) => [key, value] as const) : [];
  });
  const { captured } = rendered(cluster, 's3', 'chunkserver', Object.fromEntries(settings));
  const section = cluster.spec.snapShotClone ? 'spec.snapShotClone.s3Config' : 'spec.snapshotclone.s3';
  const required = KEYS.filter(([field]) => cluster.snapshotClones.length > 0 && !given[field]).map(
    ([field, oneOf]) => ({ oneOf, reason: `snapshotclone needs ${section}.${field}` }),
  );
  return secret(NAME, { 's3.conf': { captured: { ...captured, ...(required.length > 0 && { required }) } } });
}

export function s3File(directory: string): Mount {
  return {
    volume: { name: NAME, secret: { secretName: NAME } },
    at: { mountPath: `${directory}/s3.conf`, subPath: 's3.conf', readOnly: true },
  };
}
