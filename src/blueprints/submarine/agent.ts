import type { BlueprintContext, StepInput } from '../../plan/blueprint.js';
import { plainEnv, singleton } from '../shared/objects.js';
import { nameOf, pullSecrets, SERVICES } from './parts.js';
import type { SubmarineSpec } from './spec.js';

const NAME = 'submarine-agent';
const PORT = 8080;

const JDBC_OPTIONS = new URLSearchParams({
  useUnicode: 'true',
  characterEncoding: 'UTF-8',
  autoReconnect: 'true',
  allowMultiQueries: 'true',
  failOverReadOnly: 'false',
  zeroDateTimeBehavior: 'convertToNull',
  useSSL: 'false',
  serverTimezone: 'UTC',
  useTimezone: 'true',
  useLegacyDatetimeCode: 'true',
});

/** Since 0.8, the agent is what copies the status of experiments and notebooks into the database. */
export function agentStep(spec: SubmarineSpec, context: BlueprintContext): StepInput {
  if (!context.uid) {
    context.warn(
      ['metadata'],
      'the agent tracks only the jobs that a Submarine in the cluster owns, and this one comes from a file. ' +
        "To see experiments' status, apply it for Falsework's operator instead",
    );
  }
  const { name, port } = SERVICES.database;
  const container = {
    name: NAME,
    image: spec.agent?.image || `apache/submarine:agent-${spec.version}`,
    imagePullPolicy: 'IfNotPresent',
    env: plainEnv({
      JDBC_URL: `jdbc:mysql://${name}:${port}/submarine?${JDBC_OPTIONS.toString()}`,
      SUBMARINE_UID: context.uid,
    }),
    ports: [{ containerPort: PORT }],
    readinessProbe: { httpGet: { path: '/health', port: PORT }, periodSeconds: 5 },
  };
  const pod = { serviceAccountName: nameOf('server'), imagePullSecrets: pullSecrets(spec), containers: [container] };
  return { name: 'agent', needs: ['rbac', 'database'], objects: [singleton(NAME, { app: NAME }, pod)] };
}
