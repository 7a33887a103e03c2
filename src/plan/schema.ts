import * as z from 'zod';
import type { KubeObject } from '../protocol/objects.js';
import { dnsLabel, duration } from '../protocol/options.js';
import type { Path } from '../protocol/problems.js';
import { checkSchema } from './checks.js';
import { membersSchema } from './members.js';

export const PLAN_API_VERSION = 'falsework.dev/v1';

const text = z.string().min(1);
const stepName = z.string().regex(/^\w[\w.-]{0,99}$/, 'must be up to 100 letters, digits, dots and dashes');
const parameterName = z.string().regex(/^[A-Za-z_][\w-]*$/, 'must be named with letters, digits, _ and -');
const scalar = z.union([z.string(), z.number(), z.boolean()]);
const cel = text.describe('A CEL expression, in which `self` is the object');

const objectRef = z.strictObject({ apiVersion: text, kind: text, name: text, namespace: dnsLabel.optional() });

/** Stands for a value that lives in a Secret, by default of the release's namespace. Every secret field takes one. */
export const secretRef = z.strictObject({
  secretKeyRef: z.strictObject({ name: text, key: text, namespace: dnsLabel.optional() }),
});

export const capturedFile = z.strictObject({
  captured: z.strictObject({
    step: stepName,
    path: text,
    variables: z
      .record(z.string(), z.string())
      .optional()
      .describe('Values for ${name} in the file. When given, any other placeholder outside a comment is an error'),
    settings: z
      .record(z.string(), z.union([z.string(), secretRef]))
      .optional()
      .describe('Top-level keys to overwrite, or to add'),
    required: z
      .array(z.strictObject({ oneOf: z.array(text).min(1), reason: text }))
      .optional()
      .describe('Keys of which one must have a value, from the file or from `settings`'),
    separator: z.enum(['=', ': ']).optional().describe('What stands between key and value; "=" by default'),
  }),
});

export const generatedValue = z.strictObject({
  generate: z.strictObject({
    length: z.int().min(8).max(64).optional(),
    version: z.int().min(1).optional().describe('Raise it for a new value; 1 by default'),
  }),
});

const NO_NAME = 'is required; generateName cannot be used, since a retry must find the same object';

export const manifestSchema = z.looseObject({
  apiVersion: text,
  kind: text,
  metadata: z.looseObject({
    name: z.string({ error: ({ input }) => (input === undefined ? NO_NAME : undefined) }).min(1),
    namespace: z.string().nullish(),
    labels: z.record(z.string(), z.string().nullable()).nullish(),
    annotations: z.record(z.string(), z.string().nullable()).nullish(),
  }),
});

export const chartSchema = z.strictObject({
  name: text.describe(
    'A path, a chart in `repository`, REPO/CHART of a repository added to Helm, or an oci:// reference',
  ),
  repository: text.optional().describe('An http(s):// or oci:// address'),
  version: text.optional().describe('A version or a range; the latest by default'),
  releaseName: text.optional().describe("The chart's .Release.Name; the step's name by default"),
  valuesFiles: z.array(text).optional().describe('Relative to the Plan; later ones win'),
  values: z.record(z.string(), z.unknown()).optional().describe('Wins over the files'),
});

const readinessRule = z.strictObject({
  kind: text.optional(),
  name: text.optional(),
  ready: cel.optional(),
  failed: cel.optional(),
});

const output = z.strictObject({ from: objectRef, value: cel });

const item = z.union([scalar, z.looseObject({ name: text })]);

export const stepSchema = z.strictObject({
  name: stepName.describe('Unique in the Plan'),
  description: z.string().optional().describe('For readers'),
  needs: z.array(stepName).default([]).describe('Steps that must be ready before this one starts'),
  when: z
    .union([text, z.boolean()])
    .optional()
    .describe('CEL over `params`. If it is false, the step counts as absent'),
  namespace: dnsLabel
    .optional()
    .describe("For objects that name none; the release's by default. It is created if need be"),

  objects: z.array(manifestSchema).default([]).describe('Kubernetes objects, inline'),
  files: z.array(text).optional().describe('Manifest files and folders, relative to the Plan'),
  kustomize: text.optional().describe('A kustomization folder, relative to the Plan'),
  chart: chartSchema.optional().describe('A Helm chart. A step may combine it with the three above'),

  forEach: z
    .strictObject({ nodeLabel: text.optional(), items: z.array(item).optional() })
    .refine(
      ({ nodeLabel, items }) => (nodeLabel === undefined) !== (items === undefined),
      'must have either nodeLabel or items',
    )
    .optional()
    .describe('Repeats the objects for each item, or each value of a node label, as ${each.value} and ${each.name}'),
  plan: z
    .union([text, z.record(z.string(), z.unknown())])
    .optional()
    .describe("Makes the step a module: another Plan or a blueprint's resource, as a path or inline"),
  params: z.record(z.string(), z.unknown()).optional().describe("The module's parameters"),
  outputs: z
    .record(parameterName, output)
    .optional()
    .describe('Values for later steps, which use them as ${steps.STEP.NAME}'),

  temporary: z.boolean().optional().describe('Deleted once every other step is ready, or the deploy ends otherwise'),
  onDestroy: z
    .boolean()
    .optional()
    .describe('Runs only in a destroy, once everything else is gone, and is then deleted. It may need only such steps'),
  capture: z
    .strictObject({
      from: text.describe('A workload or Pod of this step'),
      container: text.optional(),
      paths: z.array(text).min(1),
      optional: z
        .array(z.union([text, z.tuple([text], text)]))
        .optional()
        .describe('Files that may be missing. A list gives the places to try for one file, which its first path names'),
    })
    .optional()
    .describe("Files to read from a pod, for later steps' ConfigMaps and Secrets"),
  run: z
    .enum(['onSpecChange', 'once', 'onChange', 'always', 'beforeUpdate'])
    .optional()
    .describe("When the step's Jobs run again; onSpecChange by default"),

  approval: z.union([z.boolean(), text]).optional().describe('Waits for approval before any change; may be a prompt'),
  waitFor: z
    .array(objectRef.extend({ ready: cel.optional() }))
    .optional()
    .describe("Others' objects that must be ready before this step applies its own"),
  wait: z.boolean().optional().describe('Whether to wait until the objects are ready; true by default'),
  readiness: z.array(readinessRule).optional().describe('The first rule that matches an object judges it'),
  checks: z.array(checkSchema).min(1).max(20).optional().describe('Must pass, once the objects are ready'),
  timeout: duration
    .optional()
    .describe("Such as 90s or 1h30m, not counting an approval; the run's timeout, or 10m, by default"),
  grace: duration.optional().describe('How long a crash loop or a failing pull is tolerated; 1m by default'),

  rollout: z
    .strictObject({ batchSize: z.int().min(1) })
    .optional()
    .describe(
      'Updates `batchSize` workloads at a time, each batch ready before the next. New and unready ones go first',
    ),
  members: membersSchema
    .optional()
    .describe('Restarts, adds and removes its pods one at a time, each when its gates allow'),
  replace: z.boolean().optional().describe('Allows deleting and recreating an object to change an immutable field'),
  ignore: z
    .array(
      z.strictObject({
        kind: text.optional(),
        name: text.optional(),
        paths: z.array(z.string().regex(/^(\/[^/]+)+$/, 'must be a JSON pointer, such as /spec/replicas')).min(1),
      }),
    )
    .optional()
    .describe(
      '`{kind, name, paths}`: fields that are set at creation, and then left to others. In a JSON pointer, * is every item',
    ),
  podsHoldData: text
    .optional()
    .describe('What its pods hold on no volume. Replacing or removing ready ones then takes --delete pod-data'),
  protect: z
    .boolean()
    .optional()
    .describe('Refuses any deploy that would delete its objects, or replace one that is no Job'),
});

export const HOOK_EVENTS = [
  'pre-install',
  'post-install',
  'pre-upgrade',
  'post-upgrade',
  'pre-rollback',
  'post-rollback',
  'pre-delete',
  'post-delete',
  'sync',
  'test',
] as const;

/** Some of a step's objects, which are applied and awaited apart from the others. */
const phaseSchema = stepSchema
  .pick({ objects: true, temporary: true, onDestroy: true, run: true, waitFor: true })
  .extend({
    /** What follows the step's name, as in `web.pre-install.1`. Empty for the step's own objects. */
    name: z.string(),
    /** Phases of one order run side by side. */
    order: z.int(),
    hook: z.enum(HOOK_EVENTS).optional(),
  });

/** A question that a chart asked the cluster. Without a kind, it asked which APIs are served. */
const lookupSchema = objectRef.partial().extend({
  namespace: text.optional(),
  path: text,
  answer: text,
  /** Of one Secret or ConfigMap, a digest that its labels and annotations do not change. */
  data: text.optional(),
});

export const NOTHING_FOUND = 'nothing';

/** What a revision remembers of a chart. */
const renderingSchema = z.strictObject({
  releaseName: text,
  namespace: dnsLabel,
  /** Of its files and values. */
  digest: text,
  revision: z.int(),
  /** Its next `.Release.Revision`, less the release's next revision. */
  revisionOffset: z.int(),
  isUpgrade: z.boolean(),
  /** What its templates made and its notes, as JSON in base64. */
  output: text.optional(),
  lookups: z.array(lookupSchema).optional(),
  /** The CRDs that it leaves to any other step that has them. */
  shared: z.array(text).optional(),
});

/** A step with what the client has gathered for it, and what the engine has made of that. Nobody writes these by hand. */
const gatheredStepSchema = stepSchema.extend({
  chart: chartSchema
    .extend({
      /** In base64, by their path within the chart. */
      files: z.record(z.string(), z.string()).optional(),
      /** What its `valuesFiles` held. */
      valuesOfFiles: z.array(z.record(z.string(), z.unknown())).optional(),
      /** The items of the step's `forEach`. */
      each: z.array(z.strictObject({ value: item, name: text })).optional(),
    })
    .optional(),
  /** Its objects were read from files, so their hooks and sync waves count. */
  fromManifests: z.boolean().optional(),
  /** Its `when` was false, so the client did not read what it names. */
  wasLeftOut: z.boolean().optional(),
  phases: z.array(phaseSchema).optional(),
  rendering: renderingSchema.optional(),
  /** Its chart cannot be rendered yet. Its phases are those of an earlier revision, and are never written. */
  isPostponed: z.boolean().optional(),
});

export const parameterSchema = z.strictObject({
  type: z
    .enum(['string', 'integer', 'number', 'boolean', 'array', 'object'])
    .default('string')
    .describe('Of its value'),
  default: z
    .union([scalar, z.array(z.unknown()), z.record(z.string(), z.unknown())])
    .optional()
    .describe('Without one, it must be set'),
  enum: z.array(scalar).optional().describe('The values that it may have'),
  secret: z.boolean().optional().describe('Keeps the value out of the workflow history, and masks it'),
  description: z.string().optional().describe('For readers'),
  /** The value that the client put into a kustomization or a path, where the worker cannot change it. */
  gatheredWith: z.unknown().optional(),
});

export const parametersSchema = z.record(parameterName, parameterSchema);

const fixedValue = z.strictObject({
  name: text,
  value: z.string(),
  reason: text.describe('Why a change would do harm; shown when one is refused'),
  after: objectRef.optional().describe('Holds only once this object exists or, for a Job, has completed'),
});

export const planSpecSchema = z.strictObject({
  parameters: parametersSchema.optional().describe('By name; used as ${params.NAME}'),
  steps: z.array(stepSchema).describe('Each starts when those that it needs are ready'),
  outputs: z.record(z.string(), output).optional().describe("Values for the deploy's result"),
  fixed: z.array(fixedValue).optional().describe('Values that no later deploy or rollback may change or drop'),
});

export const planSchema = z.strictObject({
  apiVersion: z.literal(PLAN_API_VERSION),
  kind: z.literal('Plan'),
  metadata: z.looseObject({ name: dnsLabel, namespace: dnsLabel.default('default') }),
  spec: planSpecSchema,
  status: z.unknown().optional(),
});

export const gatheredPlanSchema = planSchema.extend({
  spec: planSpecSchema.extend({ steps: z.array(gatheredStepSchema) }),
});

type WithObjects<T> = Omit<T, 'objects'> & { objects?: KubeObject[] };

/** A step as people and blueprints write it. */
export type StepInput = WithObjects<z.input<typeof stepSchema>>;
export type PlanSpecInput = Omit<z.input<typeof planSpecSchema>, 'steps'> & { steps: StepInput[] };
export type PlanInput = Omit<z.input<typeof planSchema>, 'spec'> & { spec: PlanSpecInput };

export type HookEvent = (typeof HOOK_EVENTS)[number];
export type Phase = Omit<z.output<typeof phaseSchema>, 'objects'> & { objects: KubeObject[] };

/** A step once it is validated, with its defaults. */
export type Step = Omit<z.output<typeof gatheredStepSchema>, 'objects' | 'phases'> & {
  objects: KubeObject[];
  phases?: Phase[];
  /** Where it stands in the input, if modules or conditions have moved it. */
  writtenAt?: Path;
  /** The step that bears a module's name. It needs the module's steps, and has its outputs. */
  endsModule?: true;
  /** Its `members` are a later revision's, for the sake of a rollback. Afterwards its workloads are as if it had none. */
  borrowsMembers?: true;
  /** These two are set on a phase that `phasesOf` has made into a step. */
  phaseOf?: string;
  hook?: HookEvent;
};
export type PlanSpec = Omit<z.output<typeof planSpecSchema>, 'steps'> & { steps: Step[] };
export type Plan = Omit<z.output<typeof planSchema>, 'spec'> & { spec: PlanSpec };

export type Chart = NonNullable<Step['chart']>;
export type Rendering = z.output<typeof renderingSchema>;
export type Lookup = z.output<typeof lookupSchema>;
export type Output = z.output<typeof output>;
export type Parameter = z.output<typeof parameterSchema>;
export type ReadinessRule = z.output<typeof readinessRule>;
export type FixedValue = z.output<typeof fixedValue>;
export type SecretRef = z.output<typeof secretRef>;
export type CapturedFile = z.output<typeof capturedFile>;
/** What may stand for a string in the `data` of a ConfigMap or the `stringData` of a Secret. */
export type LateValue = CapturedFile | SecretRef | z.output<typeof generatedValue>;
