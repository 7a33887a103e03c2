import type { V1Container, V1EnvVar } from '@kubernetes/client-node';
import type { BlueprintContext, KubeObject, StepInput } from '../../plan/blueprint.js';
import { DEPLOYMENT, fieldEnv, mergeEnv, plainEnv, secret, secretEnv, singleton } from '../shared/objects.js';
import { claim, labelsOf, nameOf, pod, service, SERVICES, type StoringPart } from './parts.js';
import { isAtLeast08, type SubmarineSpec } from './spec.js';

// MinIO has left Docker Hub. Releases after October 2022 cannot read the data of the one that Submarine names.
const MINIO_IMAGE = 'quay.io/minio/minio:RELEASE.2021-08-25T00-41-18Z';
const MC_IMAGE = 'quay.io/minio/mc:RELEASE.2021-10-07T04-19-58Z';

const MINIO_SECRET = 'submarine-minio-secret';
/** Submarine 0.7's images can log in with no other key, so none can be generated. */
const BUILT_IN_KEY = 'submarine_minio';
const MAKE_BUCKET = 'mc alias set minio "$0" "$ACCESS_KEY" "$SECRET_KEY" && mc mb --ignore-existing "minio/$1"';

function minioKeys(access: string, secretKey: string): V1EnvVar[] {
  return [secretEnv(access, MINIO_SECRET, 'MINIO_ACCESS_KEY'), secretEnv(secretKey, MINIO_SECRET, 'MINIO_SECRET_KEY')];
}

function bucketMaker(spec: SubmarineSpec, bucket: string): V1Container {
  const { name, port } = SERVICES.minio;
  return {
    name: 'make-bucket',
    image: spec.common?.image?.mc || MC_IMAGE,
    command: ['/bin/sh', '-c', MAKE_BUCKET, `http://${name}:${port}`, bucket],
    env: minioKeys('ACCESS_KEY', 'SECRET_KEY'),
  };
}

function storing(
  spec: SubmarineSpec,
  part: StoringPart,
  context: BlueprintContext,
  { initContainers, ...main }: Omit<V1Container, 'name'> & { initContainers?: V1Container[] },
): KubeObject[] {
  const container = { name: `${nameOf(part)}-container`, ...main };
  const deployment = singleton(nameOf(part), labelsOf(part), pod(spec, part, container, { initContainers }));
  return [claim(spec, part, context), service(part), deployment];
}

export function minioStep(spec: SubmarineSpec, context: BlueprintContext): StepInput {
  const { image, accessKey, secretKey } = spec.minio;
  if (!secretKey)
    context.warn(
      ['spec', 'minio'],
      `names no "secretKey", so it has Submarine's well-known one, and no route from outside`,
    );
  const keys = { MINIO_ACCESS_KEY: accessKey || BUILT_IN_KEY, MINIO_SECRET_KEY: secretKey || BUILT_IN_KEY };
  const objects = storing(spec, 'minio', context, {
    image: image || MINIO_IMAGE,
    args: ['server', '/data'],
    env: minioKeys('MINIO_ACCESS_KEY', 'MINIO_SECRET_KEY'),
  });
  const serving = isAtLeast08(spec, context.apiVersion) ? [servingSecret()] : [];
  return { name: 'minio', objects: [secret(MINIO_SECRET, keys), ...serving, ...objects] };
}

/** The models that the server deploys fetch their files from minio with this. */
function servingSecret(): KubeObject {
  const { name, port } = SERVICES.minio;
  return secret('submarine-serve-secret', {
    RCLONE_CONFIG_S3_TYPE: 's3',
    RCLONE_CONFIG_S3_PROVIDER: 'minio',
    RCLONE_CONFIG_S3_ENV_AUTH: 'false',
    RCLONE_CONFIG_S3_ENDPOINT: `http://${name}:${port}`,
    RCLONE_CONFIG_S3_ACCESS_KEY_ID: { secretKeyRef: { name: MINIO_SECRET, key: 'MINIO_ACCESS_KEY' } },
    RCLONE_CONFIG_S3_SECRET_ACCESS_KEY: { secretKeyRef: { name: MINIO_SECRET, key: 'MINIO_SECRET_KEY' } },
  });
}

export function mlflowStep(spec: SubmarineSpec, context: BlueprintContext): StepInput {
  const objects = storing(spec, 'mlflow', context, {
    image: spec.mlflow.image || `apache/submarine:mlflow-${spec.version}`,
    env: minioKeys('AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY'),
    initContainers: [bucketMaker(spec, 'mlflow')],
  });
  return { name: 'mlflow', needs: ['database', 'minio'], objects };
}

export function tensorboardStep(spec: SubmarineSpec, context: BlueprintContext): StepInput {
  const objects = storing(spec, 'tensorboard', context, {
    image: spec.tensorboard.image || 'tensorflow/tensorflow:1.11.0',
    command: ['tensorboard', '--logdir=/logs', '--path_prefix=/tensorboard'],
  });
  return { name: 'tensorboard', objects };
}

export function serverStep(spec: SubmarineSpec, context: BlueprintContext): StepInput {
  const [name, labels] = [nameOf('server'), labelsOf('server')];
  const { image, replicas, env: overrides } = spec.server;
  const hasMinio = spec.minio.enabled;
  const env = [
    ...plainEnv({
      SUBMARINE_SERVER_PORT: SERVICES.server.port,
      SUBMARINE_SERVER_PORT_8080_TCP: SERVICES.server.port,
      SUBMARINE_SERVER_DNS_NAME: `${name}.${context.namespace}`,
      K8S_APISERVER_URL: 'kubernetes.default.svc',
      SUBMARINE_APIVERSION: context.apiVersion,
      SUBMARINE_KIND: 'Submarine',
      SUBMARINE_NAME: context.name,
      SUBMARINE_UID: context.uid,
    }),
    fieldEnv('ENV_NAMESPACE', 'metadata.namespace'),
    ...(hasMinio ? minioKeys('SUBMARINE_S3_ACCESS_KEY_ID', 'SUBMARINE_S3_SECRET_ACCESS_KEY') : []),
  ];
  const main = { name, image: image || `apache/submarine:server-${spec.version}`, env: mergeEnv(env, overrides) };
  const rest = { serviceAccountName: name, initContainers: hasMinio ? [bucketMaker(spec, 'submarine')] : undefined };
  const template = { metadata: { labels }, spec: pod(spec, 'server', main, rest) };
  return {
    name: 'server',
    needs: ['rbac', 'database', ...(hasMinio ? ['minio'] : [])],
    objects: [
      service('server'),
      { ...DEPLOYMENT, metadata: { name, labels }, spec: { replicas, selector: { matchLabels: labels }, template } },
    ],
  };
}
