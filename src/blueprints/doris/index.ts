import { defineBlueprint, type BlueprintContext, type PlanSpecInput, type StepInput } from '../../plan/blueprint.js';
import { literals, withoutNulls } from '../shared/input.js';
import { CONFIG_MAP, secret, SECRET, SERVICE, STATEFUL_SET, STATEFUL_SET_NAME_LENGTH } from '../shared/objects.js';
import { queriesFor, refuseMissing } from '../shared/required.js';
import { autoscaler, AUTOSCALER } from './autoscaler.js';
import { configure, type Configured } from './config.js';
import { fixedValues } from './fixed.js';
import { accessService, componentsOf } from './model.js';
import { startSeconds } from './probes.js';
import { servicesOf } from './services.js';
import { requirementsOf } from './sources.js';
import { dorisSpec, type DorisSpec } from './spec.js';
import { adminSecretName, statefulSet, type Frontend } from './stateful-set.js';
import { statusOf } from './status.js';
import { storageOf } from './volumes.js';

const ENDPOINTS = { apiVersion: 'v1', kind: 'Endpoints' };
const HAS_READY_ADDRESS = 'has(self.subsets) && self.subsets.exists(subset, has(subset.addresses))';
const SERVICES_STEP = 'services';

function plan(doris: DorisSpec, context: BlueprintContext): PlanSpecInput {
  const components = componentsOf(doris, context.name).map((component) => configure(component, context));
  refuseMissing(requirementsOf(doris, components), context);
  check(components, context);
  const fe = components.find(({ role }) => role === 'fe');
  const password = doris.adminUser?.password;
  const shared: StepInput = {
    name: SERVICES_STEP,
    // No member needs a load balancer's address.
    wait: false,
    objects: [
      ...(password ? [secret(adminSecretName(context.name), { password })] : []),
      ...components.flatMap((component) => servicesOf(component, context)),
    ],
  };
  const parts = components.map((component) => {
    const { role, spec } = component;
    const storage = storageOf(component, doris, context);
    const { frontend, waitFor } = frontendOf(component, fe, context);
    const objects = [statefulSet(component, { doris, frontend, storage, context })];
    const steps: StepInput[] = [
      {
        name: role,
        needs: [SERVICES_STEP],
        waitFor,
        timeout: timeoutOf(component),
        podsHoldData: storage.podsHoldData,
        objects,
      },
    ];
    if (spec.autoScalingPolicy) {
      const scaler = autoscaler(component, spec.autoScalingPolicy, context);
      steps.push({ name: `${role}-autoscaler`, needs: [role], objects: [scaler] });
    }
    return { steps, fixed: fixedValues(component, storage.claimTemplates) };
  });
  return { steps: [shared, ...parts.flatMap(({ steps }) => steps)], fixed: parts.flatMap(({ fixed }) => fixed) };
}

function check(components: Configured[], context: BlueprintContext): void {
  if (components.length === 0) context.refuse(['spec'], 'needs one of feSpec, beSpec, cnSpec and brokerSpec');
  const tooLong = components.find(({ name }) => name.length > STATEFUL_SET_NAME_LENGTH);
  if (tooLong) {
    context.refuse(['metadata', 'name'], `makes "${tooLong.name}" longer than ${STATEFUL_SET_NAME_LENGTH} characters`);
  }
  if (/^\d/.test(context.name)) context.refuse(['metadata', 'name'], "must begin with a letter, as a Service's does");
  for (const { role, spec, path, replicas } of components) {
    if (role === 'fe' && replicas === 0 && !spec.feAddress && components.length > 1) {
      context.refuse([...path, 'replicas'], 'is 0, so the other components would wait for a frontend for ever');
    }
    if (spec.replicas === undefined && role !== 'cn') context.warn(path, 'names no "replicas"; taken to mean 1');
  }
}

/** The others need only one frontend, not the whole step, so they wait for an endpoint instead. */
function frontendOf(
  component: Configured,
  fe: Configured | undefined,
  context: BlueprintContext,
): { frontend: Frontend; waitFor?: StepInput['waitFor'] } {
  const external = component.spec.feAddress?.endpoints ?? fe?.spec.feAddress?.endpoints;
  if (external || !fe) {
    if (!external) context.refuse(component.path, 'needs a frontend: give feSpec, or feAddress.endpoints here');
    return { frontend: { address: external?.address.join() ?? '', port: external?.port ?? fe?.mainPort ?? 9030 } };
  }
  const frontend = { address: accessService(fe), port: fe.mainPort };
  if (component === fe) return { frontend };
  return {
    frontend,
    waitFor: [{ ...ENDPOINTS, name: frontend.address, ready: HAS_READY_ADDRESS }],
  };
}

/** An update stops and starts one pod after another. */
function timeoutOf(component: Configured): string {
  const pods = component.spec.autoScalingPolicy?.maxReplicas ?? component.replicas;
  return `${Math.max(10, Math.ceil((pods * (startSeconds(component) + (component.graceSeconds ?? 30))) / 60))}m`;
}

export const dorisCluster = defineBlueprint({
  apiVersions: ['doris.selectdb.com/v1'],
  kind: 'DorisCluster',
  plural: 'dorisclusters',
  spec: dorisSpec,
  normalize: withoutNulls,
  facts: (doris, name) => queriesFor(requirementsOf(doris, componentsOf(doris, name))),
  plan,
  secrets: ({ adminUser }) => literals(adminUser?.password),
  creates: [SECRET, SERVICE, STATEFUL_SET, AUTOSCALER],
  reads: [CONFIG_MAP, ENDPOINTS],
  status: statusOf,
});
