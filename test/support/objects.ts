/** Builders of small manifests. `pod` adds to the pod's spec, and `sim` sets the simulated node's annotations. */

export function plan(namespace, steps, more = {}, name = 'app') {
  return { apiVersion: 'falsework.dev/v1', kind: 'Plan', metadata: { name, namespace }, spec: { steps, ...more } };
}

export const step = (name, objects, more = {}) => ({ name, objects, ...more });

function template(name, { image = 'app:1', pod = {}, sim = {}, container = {} }) {
  const annotations = Object.fromEntries(
    Object.entries(sim).map(([key, value]) => [`sandbox.falsework.dev/${key}`, value]),
  );
  return {
    metadata: { labels: { app: name }, ...(Object.keys(annotations).length > 0 && { annotations }) },
    spec: { containers: [{ name: 'main', image, ...container }], ...pod },
  };
}

export function unprobedDeployment(name, { spec = {}, metadata = {}, ...options } = {}) {
  const base = { selector: { matchLabels: { app: name } }, template: template(name, options) };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name, ...metadata }, spec: { ...base, ...spec } };
}

/** For simulated nodes, where every probe passes. Without one, each deploy would wait for 5 s. */
export function deployment(name, { container, ...options } = {}) {
  return unprobedDeployment(name, {
    ...options,
    container: { readinessProbe: { tcpSocket: { port: 80 } }, ...container },
  });
}

export function statefulSet(name, options = {}) {
  const { spec, ...rest } = deployment(name, options);
  return { ...rest, kind: 'StatefulSet', spec: { serviceName: name, ...spec } };
}

export function job(name, { spec = {}, metadata = {}, pod = {}, ...options } = {}) {
  const base = { backoffLimit: 0, template: template(name, { ...options, pod: { restartPolicy: 'Never', ...pod } }) };
  return { apiVersion: 'batch/v1', kind: 'Job', metadata: { name, ...metadata }, spec: { ...base, ...spec } };
}

export const configMap = (name, data = { key: 'value' }, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, ...metadata },
  data,
});
export const secret = (name, stringData) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name }, stringData });

export function service(name, spec = {}) {
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name },
    spec: { selector: { app: name }, ports: [{ port: 80 }], ...spec },
  };
}

export function claim(name, spec = {}) {
  const base = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  return { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name }, spec: { ...base, ...spec } };
}
