import { expect, test } from '@jest/globals';
import { core, example, refusals } from './support.js';

const cluster = [
  core('Secret', 'keys'),
  core('ConfigMap', 'conf', { 'fe.conf': '' }),
  core('ConfigMap', 'bad-port', { 'fe.conf': 'http_port=80x' }),
  core('ConfigMap', 'same-port', { 'fe.conf': 'http_port=9030' }),
  core('ConfigMap', 'tls', { 'fe.conf': 'enable_tls=true' }),
];
const conf = (configMapName) => (spec) => (spec.feSpec.configMapInfo = { configMapName });
const fe = (fields) => (spec) => Object.assign(spec.feSpec, fields);
const v1 = (hpaPolicy) => (spec) => Object.assign(spec.cnSpec.autoScalingPolicy, { version: 'v1', hpaPolicy });
const volume = (name, mountPath) => (spec) =>
  spec.beSpec.persistentVolumes.push({ ...spec.beSpec.persistentVolumes[0], name, mountPath });

test.each([
  [/^spec.feSpec.configMapInfo.configMapName: ConfigMap "gone" does not exist in namespace "doris"/, conf('gone')],
  [/^spec.feSpec.secrets\[0\]: Secret "gone" does not exist/, fe({ secrets: [{ secretName: 'gone' }] })],
  [/^spec.authSecret: Secret "gone" does not exist/, (spec) => (spec.authSecret = 'gone')],
  [
    /^spec.feSpec.envVars\[0\]: Secret "keys" has no key k/,
    fe({ envVars: [{ name: 'A', valueFrom: { secretKeyRef: { name: 'keys', key: 'k' } } }] }),
  ],
  [
    /^spec.feSpec.secrets\[0\]: mounts at \/etc\/doris, and so does spec.feSpec.configMapInfo/,
    fe({ configMapInfo: { configMapName: 'conf' }, secrets: [{ secretName: 'keys' }] }),
  ],
  [
    /^spec.beSpec.persistentVolumes\[1\]: mounts at .* and so does spec.beSpec.persistentVolumes/,
    volume('b', '/opt/apache-doris/be/storage/'),
  ],
  [/^spec.beSpec.persistentVolumes\[1\]: mounts at .* the podinfo volume/, volume('b', '/etc/podinfo')],
  [/^spec.beSpec.persistentVolumes\[1\]: is named "data"/, volume('data', '/b')],
  [
    /^spec.brokerSpec.persistentVolumes\[0\]: needs a mountPath/,
    (spec) => (spec.brokerSpec.persistentVolumes = spec.beSpec.persistentVolumes),
  ],
  [/fe.conf in ConfigMap "bad-port": http_port must be a whole number/, conf('bad-port')],
  [/http-port and query-port are both 9030/, conf('same-port')],
  [/enable_tls is not supported/, conf('tls')],
  [/^spec.kerberosInfo: is not supported/, (spec) => (spec.kerberosInfo = {})],
  [/^spec.beSpec.enableWorkloadGroup: is not supported/, (spec) => (spec.beSpec.enableWorkloadGroup = true)],
  [
    /^spec.beSpec.persistentVolumes\[0\].provisioner: is supported only/,
    (spec) => (spec.beSpec.persistentVolumes[0].provisioner = 'Operator'),
  ],
  [/^spec.feSpec.replica: unknown field.*"replicas"/, fe({ replica: 1 })],
  [/^spec.feSpec.requests.memory: must be a quantity/, fe({ requests: { memory: '8GB' } })],
  [
    /^spec.feSpec.service.servicePorts\[0\].targetPort: must be one of 8030/,
    fe({ service: { servicePorts: [{ targetPort: 80 }] } }),
  ],
  [
    /^spec.feSpec.service.servicePorts\[0\].nodePort: needs type/,
    fe({ service: { servicePorts: [{ targetPort: 8030, nodePort: 30030 }] } }),
  ],
  [/^spec.cnSpec.autoScalingPolicy.hpaPolicy.metrics\[0\]: needs version v2/, v1({ metrics: [{ type: 'Pods' }] })],
  [/^spec.cnSpec.autoScalingPolicy.hpaPolicy.behavior: needs version v2/, v1({ behavior: {} })],
  [
    /^spec.cnSpec.autoScalingPolicy.minReplicas: must not exceed/,
    (spec) => (spec.cnSpec.autoScalingPolicy.minReplicas = 7),
  ],
  [/^spec.beSpec: needs a frontend/, (spec) => (spec.feSpec = spec.cnSpec = spec.brokerSpec = null)],
  [/^spec.feSpec.replicas: is 0/, fe({ replicas: 0 })],
  [/^spec: needs one of feSpec/, (spec) => Object.keys(spec).forEach((key) => delete spec[key])],
])('%s', (message, edit) => {
  expect(refusals(example('doris/cluster.yaml', edit), cluster)).toEqual([expect.stringMatching(message)]);
});

test.each(['a'.repeat(46), '1st'])('the name %s, which Kubernetes could not use, is refused', (name) => {
  const resource = { ...example('doris/cluster.yaml'), metadata: { name } };
  expect(refusals(resource)).toEqual([expect.stringMatching(/^metadata.name: /)]);
});
