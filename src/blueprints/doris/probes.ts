import type { V1Container, V1Probe } from '@kubernetes/client-node';
import { portNamed, type Configured } from './config.js';
import { ROOT } from './model.js';

const PERIOD = 5;
/** Members know each other by name, so one is ready only once its own resolves. */
const HEALTHY_BY_NAME = 'curl --fail --silent --output /dev/null "http://$(hostname -f):$0/api/health"';

export function startSeconds({ spec }: Configured): number {
  return Math.max(360, spec.startTimeout ?? 0);
}

export function probesOf(component: Configured): Pick<V1Container, `${'startup' | 'liveness' | 'readiness'}Probe`> {
  const { liveTimeout, readinessProbePolicy: policy = {} } = component.spec;
  const alive = { ...aliveCheck(component), periodSeconds: PERIOD };
  return {
    startupProbe: { ...alive, failureThreshold: Math.ceil(startSeconds(component) / PERIOD) },
    livenessProbe: { ...alive, initialDelaySeconds: 80, timeoutSeconds: liveTimeout || 180, failureThreshold: 3 },
    readinessProbe: {
      ...readyCheck(component),
      periodSeconds: policy.periodSeconds || PERIOD,
      failureThreshold: policy.failureThreshold || 3,
      timeoutSeconds: policy.timeoutSeconds || undefined,
    },
  };
}

function aliveCheck({ role, mainPort }: Configured): V1Probe {
  if (role !== 'broker') return { tcpSocket: { port: mainPort } };
  return { exec: { command: [`${ROOT}/broker_is_alive.sh`, String(mainPort)] } };
}

function readyCheck(component: Configured): V1Probe {
  const { traits, ports, settings } = component;
  if (!traits.healthPort) return aliveCheck(component);
  const port = portNamed(ports, traits.healthPort);
  const byName = !settings || settings.get('enable_fqdn_mode') === 'true';
  if (!byName) return { httpGet: { path: '/api/health', port } };
  return { exec: { command: ['bash', '-c', HEALTHY_BY_NAME, String(port)] } };
}
