import type { StepInput } from '../../plan/blueprint.js';
import { toolSettings } from './config.js';
import { HEALTH } from './health-script.js';
import type { Cluster } from './model.js';
import { curveContainer, hostPod, job } from './pods.js';

/** Long enough for an election, as just after another deploy. */
const PATIENCE_SECONDS = 30;

/** The argument is the health script. */
const GATE = `
until report=$(bash -c "$0" 2>&1); do
  if ((SECONDS > ${PATIENCE_SECONDS})); then
    echo "$report"
    echo "Curve is not healthy, so it cannot spare a daemon."
    exit 1
  fi
  sleep 2
done
echo "$report"
`;

/** It comes before `config`, and so finds the daemons by the settings that they run with, not by the new ones. */
export function healthStep(cluster: Cluster): StepInput {
  const container = curveContainer(cluster, {
    name: 'health',
    command: ['bash', '-c', GATE, HEALTH],
    mounts: [toolSettings(cluster)],
  });
  const gate = job({
    name: 'curve-health',
    labels: { app: 'curve-health', curve_cluster: cluster.namespace },
    description: 'Asks whether Curve can spare a daemon',
    pod: hostPod(cluster.hosts[0], [container]),
    retries: 0,
  });
  return { name: 'health', temporary: true, run: 'beforeUpdate', objects: [gate] };
}
