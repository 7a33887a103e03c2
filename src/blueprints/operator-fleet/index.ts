import { defineBlueprint, z, type BlueprintContext, type KubeObject } from '../../plan/blueprint.js';
import { duplicates, envVars, literals, text, verbatim, withoutNulls } from '../shared/input.js';
import {
  CONFIG_MAP,
  contentDigest,
  DEPLOYMENT,
  mergeEnv,
  ROLE,
  ROLE_BINDING,
  SECRET,
  SERVICE,
  SERVICE_ACCOUNT,
} from '../shared/objects.js';
import { stamp, workloadTemplate, type LiveWorkload } from '../shared/templates.js';
import { deploymentName, imageReference } from './images.js';

const VERSION_LABEL = 'falsework.dev/fleet-version';
const IMAGE_ANNOTATION = 'falsework.dev/fleet-image';

const version = z.strictObject({ image: imageReference, env: envVars.optional() });
const sharedObject = z.looseObject({
  apiVersion: text,
  kind: text,
  metadata: z.looseObject({ name: text }),
  data: verbatim.optional(),
  stringData: verbatim.optional(),
});

const fleetSpec = z.strictObject({
  images: z
    .array(z.union([imageReference, version]))
    .min(1, 'must name an image; to remove the whole fleet, destroy it')
    .describe('The desired versions. One that is listed twice runs once'),
  template: workloadTemplate.describe('A Deployment without its kind and name'),
  container: text.optional().describe("The container that runs the image; the template's first by default"),
  shared: z.array(sharedObject).default([]).describe('Objects that all versions use, applied before any of them'),
});
type FleetSpec = z.output<typeof fleetSpec>;
type Version = z.output<typeof version>;

function versionsOf({ images }: FleetSpec, context: BlueprintContext): Version[] {
  const listed = images.map((each, index) => ({ ...(typeof each === 'string' ? { image: each } : each), index }));
  const repeats = duplicates<Version & { index: number }>(listed, ({ image }) => image);
  for (const [later, first] of repeats) {
    if (contentDigest(later.env ?? []) === contentDigest(first.env ?? [])) continue;
    context.refuse(['spec', 'images', later.index], `repeats spec.images[${first.index}] with another env`);
  }
  return listed.filter((each) => !repeats.some(([later]) => later === each));
}

function deployment(fleet: FleetSpec, { image, env }: Version, context: BlueprintContext): KubeObject {
  const name = deploymentName(context.name, image);
  const workload = stamp(fleet.template, DEPLOYMENT, name, { [VERSION_LABEL]: name });
  workload.metadata.annotations = { ...workload.metadata.annotations, [IMAGE_ANNOTATION]: image };
  const main = workload.spec.template.spec.containers.find((each) => each.name === (fleet.container ?? each.name));
  if (main) Object.assign(main, { image }, env && { env: mergeEnv(main.env ?? [], env) });
  return workload;
}

function checkContainers({ template, container }: FleetSpec, context: BlueprintContext): void {
  const names = template.spec.template.spec.containers.map(({ name }) => name);
  if (container && !names.includes(container)) {
    context.refuse(['spec', 'container'], `must be one of the template's containers: ${names.join(', ')}`);
  }
}

export const operatorFleet = defineBlueprint({
  apiVersions: ['falsework.dev/v1'],
  kind: 'OperatorFleet',
  plural: 'operatorfleets',
  spec: fleetSpec,
  normalize: withoutNulls,
  plan(fleet, context) {
    checkContainers(fleet, context);
    const shared = fleet.shared.length > 0 ? [{ name: 'shared', objects: fleet.shared }] : [];
    const versions = versionsOf(fleet, context).map((each) => {
      const object = deployment(fleet, each, context);
      const needs = shared.map(({ name }) => name);
      return { name: object.metadata.name, description: each.image, needs, objects: [object] };
    });
    return { steps: [...shared, ...versions] };
  },
  secrets: ({ shared }) =>
    shared
      .filter(({ kind }) => kind === SECRET.kind)
      .flatMap(({ data, stringData }) => literals(...Object.values({ ...data, ...stringData }))),
  creates: [DEPLOYMENT, SERVICE_ACCOUNT, ROLE, ROLE_BINDING, SERVICE, CONFIG_MAP, SECRET],
  status: (_fleet, { workloads }) => ({
    versions: (workloads as LiveWorkload[]).flatMap(({ metadata, status }) => {
      const image = metadata.annotations?.[IMAGE_ANNOTATION];
      return image ? { image, deployment: metadata.name, readyReplicas: status?.readyReplicas ?? 0 } : [];
    }),
  }),
});
