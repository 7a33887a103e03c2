import { defineBlueprint, type StatusContext } from '../../plan/blueprint.js';
import { literals, withoutNulls } from '../shared/input.js';
import {
  CLAIM,
  DEPLOYMENT,
  ROLE,
  ROLE_BINDING,
  SECRET,
  SERVICE,
  SERVICE_ACCOUNT,
  STATEFUL_SET,
} from '../shared/objects.js';
import { queriesFor, refuseMissing } from '../shared/required.js';
import type { LiveWorkload } from '../shared/templates.js';
import { agentStep } from './agent.js';
import { minioStep, mlflowStep, serverStep, tensorboardStep } from './components.js';
import { databaseSteps, passwordRequirements } from './database.js';
import { nameOf, optionalParts, STORAGE_QUERIES, type Part } from './parts.js';
import { rbacStep, serverRules } from './rbac.js';
import { ROUTING_KINDS, ROUTING_QUERIES, routingStep } from './routing.js';
import { isAtLeast08, submarineSpec } from './spec.js';

const OPTIONAL_STEPS = { minio: minioStep, mlflow: mlflowStep, tensorboard: tensorboardStep };
const STATES = { Progressing: 'CREATING', Ready: 'RUNNING', Failed: 'FAILED', Deleting: '' };

function available(part: Part, { workloads }: StatusContext): number {
  const workload = (workloads as LiveWorkload[]).find(({ metadata }) => metadata.name === nameOf(part));
  return workload?.status?.availableReplicas ?? 0;
}

export const submarine = defineBlueprint({
  apiVersions: ['submarine.apache.org/v1alpha1', 'submarine.apache.org/v1'],
  kind: 'Submarine',
  plural: 'submarines',
  spec: submarineSpec,
  normalize: withoutNulls,
  facts: (spec) => ({ ...STORAGE_QUERIES, ...ROUTING_QUERIES, ...queriesFor(passwordRequirements(spec)) }),
  plan(spec, context) {
    refuseMissing(passwordRequirements(spec), context);
    if (!spec.minio.enabled) {
      const path = ['spec', 'minio', 'enabled'];
      if (spec.mlflow.enabled) context.refuse(path, 'mlflow keeps its artifacts in minio; enable both or neither');
      else context.warn(path, 'without minio, the server cannot store models');
    }
    const is08 = isAtLeast08(spec, context.apiVersion);
    if (spec.agent && !is08)
      context.refuse(['spec', 'agent'], `needs Submarine 0.8, and the version is ${spec.version}`);
    return {
      steps: [
        rbacStep(context.namespace, is08),
        ...databaseSteps(spec, context),
        ...optionalParts(spec).map((part) => OPTIONAL_STEPS[part](spec, context)),
        serverStep(spec, context),
        ...(is08 ? [agentStep(spec, context)] : []),
        routingStep(spec, context),
      ],
    };
  },
  secrets: ({ minio }) => literals(minio.accessKey, minio.secretKey),
  creates: [SERVICE_ACCOUNT, ROLE, ROLE_BINDING, SECRET, CLAIM, SERVICE, DEPLOYMENT, STATEFUL_SET, ...ROUTING_KINDS],
  grants: serverRules(true),
  status: (_spec, context) => ({
    submarineState: { state: STATES[context.phase], errorMessage: context.phase === 'Failed' ? context.message : '' },
    availableServerReplicas: available('server', context),
    availableDatabaseReplicas: available('database', context),
  }),
});
