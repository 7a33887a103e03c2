import { IMAGES, REGISTRY } from './lab/layout.js';

// Each scenario is one object. A real node follows its command, and a simulated one follows its `simulate`.

export const MISSING_IMAGE = `${REGISTRY}/missing:v1`;

const shell = (script) => ({ command: ['bash', '-c', script] });
const exits = (code, logs) => ({
  container: shell(`echo '${logs}'; exit ${code}`),
  simulate: { fail: code ? 'exit' : undefined, 'exit-code': `${code}`, logs },
});

function template(name, { container, spec, simulate = {} }) {
  const settings = Object.entries(simulate).filter(([, value]) => value !== undefined);
  return {
    metadata: {
      labels: { app: name },
      annotations: Object.fromEntries(settings.map(([key, value]) => [`sandbox.falsework.dev/${key}`, value])),
    },
    spec: { containers: [{ name: 'main', image: IMAGES.v1, ...container }], ...spec },
  };
}

const workload = (kind, name, pod, spec) => ({
  apiVersion: 'apps/v1',
  kind,
  metadata: { name },
  spec: { selector: { matchLabels: { app: name } }, template: template(name, pod), ...spec },
});
export const deployment = (name, pod = {}) => workload('Deployment', name, pod);
const job = (name, pod, restartPolicy = 'Never', backoffLimit = 0) => ({
  apiVersion: 'batch/v1',
  kind: 'Job',
  metadata: { name },
  spec: { backoffLimit, template: template(name, { ...pod, spec: { restartPolicy } }) },
});

/** Without the probe, a real kubelet could call it ready in the moment before it exits. */
export function crashing(name) {
  const { container, simulate } = exits(3, 'cannot bind port 80');
  return deployment(name, { container: { ...container, readinessProbe: { tcpSocket: { port: 80 } } }, simulate });
}

export const unpullable = (name) =>
  deployment(name, { container: { image: MISSING_IMAGE }, simulate: { fail: 'pull' } });

const mounting = (volume) => ({
  container: { volumeMounts: [{ name: 'conf', mountPath: '/conf' }] },
  spec: { volumes: [{ name: 'conf', ...volume }] },
});
const fromSecret = { env: [{ name: 'KEY', valueFrom: { secretKeyRef: { name: 'absent', key: 'key' } } }] };
const failingInit = {
  spec: { initContainers: [{ name: 'setup', image: IMAGES.v2, ...exits(4, 'no schema').container }] },
};
const failingProbe = {
  readinessProbe: { exec: { command: ['bash', '-c', 'echo told never to be ready; exit 1'] }, periodSeconds: 2 },
};

/** The namespace's rule for the scenario whose init container fails, which a pod's own annotations cannot say. */
export const RULES = [{ match: '^init-', image: ':v2$', fail: 'crash', exitCode: 4, logs: 'no schema' }];

const ready = (message) => ({ verdict: `ready: ${message}` });
const stuck = (trouble, more) => ({ verdict: 'waiting: 0 of 1 ready', trouble, ...more });

/** With what both kinds of node must come to. */
export const SCENARIOS = [
  [deployment('healthy'), ready('1 of 1 ready')],
  [workload('StatefulSet', 'ordered', {}, { replicas: 2 }), ready('2 of 2 ready')],
  [workload('DaemonSet', 'everywhere', {}), ready('3 of 3 ready')],
  [job('completes', exits(0, 'done')), ready('completed')],
  [
    job('fails', exits(2, 'no such table')),
    {
      verdict: 'failed: failed: Job has reached the specified backoff limit',
      trouble: 'passing: POD failed: container main exited with code 2',
      logs: 'no such table\n',
    },
  ],
  [
    job('retries', exits(2, 'no such table'), 'OnFailure', 20),
    {
      verdict: 'waiting: 0 of 1 completed, 1 running',
      trouble: 'persistent: POD is crash looping: container main exited with code 2, N restarts',
      logs: 'no such table\n',
    },
  ],
  [
    crashing('crashes'),
    stuck('persistent: POD is crash looping: container main exited with code 3, N restarts', {
      logs: 'cannot bind port 80\n',
    }),
  ],
  [
    deployment('init', failingInit),
    stuck('persistent: POD is crash looping: container setup exited with code 4, N restarts', { logs: 'no schema\n' }),
  ],
  [unpullable('unpullable'), stuck('persistent: POD cannot pull its image: Back-off pulling image "IMAGE"')],
  [
    deployment('misnamed', { container: { image: 'Not An Image' } }),
    stuck('fatal: POD has an invalid image name: Failed to apply default image tag "IMAGE"'),
  ],
  [
    deployment('no-secret', { container: fromSecret }),
    stuck('persistent: POD cannot start: secret "absent" not found'),
  ],
  [
    deployment('no-volume', mounting({ configMap: { name: 'absent' } })),
    stuck('persistent: POD cannot mount a volume: configmap "absent" not found'),
  ],
  [
    deployment('no-key', mounting({ configMap: { name: 'kube-root-ca.crt', items: [{ key: 'absent', path: 'a' }] } })),
    stuck('persistent: POD cannot mount a volume: references non-existent config key: absent'),
  ],
  [
    deployment('never-ready', { container: failingProbe, simulate: { fail: 'never-ready' } }),
    stuck('passing: POD is not ready: Readiness probe failed: told never to be ready'),
  ],
];
