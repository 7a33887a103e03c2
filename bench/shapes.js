const READY_AFTER = 'sandbox.falsework.dev/ready-after';

function template(name, seconds, spec = {}) {
  const metadata = {
    labels: { app: name },
    ...(seconds > 0 && { annotations: { [READY_AFTER]: `${seconds * 1000}ms` } }),
  };
  return {
    metadata,
    spec: { containers: [{ name: 'main', image: 'app:1', readinessProbe: { tcpSocket: { port: 80 } } }], ...spec },
  };
}

export function deployment(name, seconds = 0) {
  const spec = { selector: { matchLabels: { app: name } }, template: template(name, seconds) };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name }, spec };
}

function job(name, seconds) {
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name },
    spec: { template: template(name, seconds, { restartPolicy: 'Never' }) },
  };
}

export function configMap(name) {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { text: name.padEnd(500, '.') } };
}

export const times = (length, make) => Array.from({ length }, (_, index) => make(index));

function group(name, make, count, seconds, ...needs) {
  return { name, needs, objects: times(count, (index) => make(`${name}-${index}`, seconds)) };
}

export const curveLike = () => [
  { ...group('sync', deployment, 1, 1), temporary: true },
  group('etcd', deployment, 3, 1, 'sync'),
  group('mds', deployment, 3, 1, 'etcd'),
  group('format', job, 9, 4, 'sync'),
  group('physical-pool', job, 1, 0.5, 'mds'),
  group('chunkserver', deployment, 9, 1, 'format', 'physical-pool'),
  group('logical-pool', job, 1, 0.5, 'chunkserver'),
  group('snapshotclone', deployment, 3, 1, 'logical-pool'),
  group('exporter', deployment, 3, 1),
  group('prometheus', deployment, 1, 2, 'mds'),
  group('grafana', deployment, 1, 2, 'prometheus'),
];

export function chain(length, make = deployment) {
  return times(length, (index) => ({
    name: `link-${index}`,
    needs: index > 0 ? [`link-${index - 1}`] : [],
    objects: [make(`link-${index}`)],
  }));
}

export const abreast = (count) =>
  times(count, (index) => ({ name: `wide-${index}`, needs: [], objects: [deployment(`wide-${index}`)] }));

export const configMaps = (count) => [
  { name: 'maps', needs: [], objects: times(count, (index) => configMap(`map-${index}`)) },
];

export function planOf(steps, namespace, name = 'bench') {
  return { apiVersion: 'falsework.dev/v1', kind: 'Plan', metadata: { name, namespace }, spec: { steps } };
}
