import * as z from 'zod';
import { asJson } from '../collections.js';
import { isMapping, type KindRef } from '../protocol/objects.js';
import { dnsLabel } from '../protocol/options.js';
import { formatPath, InvalidInput, messageOf, refuse, refuseAny, type Problem } from '../protocol/problems.js';
import { versionSchema } from '../protocol/version.js';
import { upgradeInput } from '../release/upgrade.js';
import type { Blueprint, FactQuery, Facts, StatusContext } from './blueprint.js';
import { readPlanPart, type Nesting, type Part } from './compose.js';
import { fanOut, unknownLabelsIn, unknownPlaceholdersIn } from './fan-out.js';
import { isWithin, parse, salvage, withLaterProblems } from './issues.js';
import { secretValuesOf } from './late-values.js';
import { leftoversIn } from './leftovers.js';
import { bytesOf, SizeLimit } from './limits.js';
import type { Composition } from './modules.js';
import { PLAN_API_VERSION, planSchema, type Plan } from './schema.js';
import { asPlainText, linkOutputs } from './step-outputs.js';
import { suggestion } from './suggest.js';
import { duplicatesIn, placesIn, problemsIn, problemsWithItems } from './validate.js';

export interface Compiled {
  plan: Plan;
  warnings: Problem[];
  /** Whether the user wrote the Plan, so that paths into it mean something to them. */
  handwritten: boolean;
  /** Values to mask wherever text may hold them. */
  secrets: string[];
}

/** A resource that has been read as far as is possible without a cluster. */
export interface Reading {
  release: { name: string; namespace: string };
  queries: Record<string, FactQuery>;
  /** Secret values that the resource or its parameters spell out. */
  secrets: string[];
  /** Those of `secrets` that are parameters, or were decrypted. */
  secretParameters?: string[];
  /** A chart's values and notes may hold passwords that no Secret spells out. */
  hasCharts?: boolean;
  /** What is wrong so far. `compile` throws these, along with what the facts show. */
  problems: Problem[];
  compile(facts: Facts): Compiled;
  /** What the resource's blueprint adds to its status. */
  status?: (context: StatusContext) => Record<string, unknown> | undefined;
}

const envelopeSchema = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({
    name: dnsLabel,
    namespace: dnsLabel.default('default'),
    uid: z.string().optional(),
    /** What the client decrypted on the way to this resource. */
    decrypted: z.array(z.string()).optional(),
    version: versionSchema.optional(),
  }),
});
export type Envelope = z.output<typeof envelopeSchema>;

/** Checks only what every resource has: its kind, and the name and namespace of its release. */
export function envelopeOf(resource: unknown): Envelope {
  if (isMapping(resource)) return parse(envelopeSchema, resource);
  refuse('the input must be one resource, as a JSON object or a string of YAML');
}

export function isPlan({ apiVersion, kind }: KindRef): boolean {
  return apiVersion === PLAN_API_VERSION && kind === 'Plan';
}

export function blueprintFor(resource: KindRef, all: Blueprint[]): Blueprint | undefined {
  return all.find(({ kind, apiVersions }) => kind === resource.kind && apiVersions.includes(resource.apiVersion));
}

/** Reads a Plan or a blueprint's resource. Throws `InvalidInput`. */
export function readResource(input: unknown, blueprints: Blueprint[], params: Record<string, unknown> = {}): Reading {
  const resource = envelopeOf(upgradeInput(input));
  if (!isPlan(resource)) return readWithBlueprint(resource, blueprints, params);
  const read = (module: unknown, given: Record<string, unknown>, nesting: Nesting): Part => {
    const inner = envelopeOf(module);
    if (isPlan(inner)) return readPlanPart(inner, given, nesting);
    const reading = readWithBlueprint(inner, blueprints, given);
    const compose = (facts: Facts): Composition => {
      const { plan, warnings } = reading.compile(facts);
      return { spec: plan.spec, skipped: [], warnings };
    };
    return { ...reading, compose };
  };
  const limit = new SizeLimit(bytesOf(resource.spec));
  return readPlan(resource, read(resource, asPlainText(params), { read, depth: 0, limit }));
}

function readPlan(resource: Envelope, part: Part): Reading {
  const release = releaseOf(resource);
  const check = (facts: Facts): { plan: Plan; problems: Problem[]; warnings: Problem[] } => {
    const { spec, skipped, warnings } = part.compose(facts);
    const linked = linkOutputs(spec.steps, new Set(skipped));
    const plan: Plan = {
      apiVersion: PLAN_API_VERSION,
      kind: 'Plan',
      metadata: release,
      spec: { ...spec, steps: linked.steps },
    };
    const empty = spec.steps.every(({ endsModule }) => endsModule)
      ? [
          {
            path: ['spec', 'steps'],
            message: `the Plan has no steps${skipped.length > 0 ? ' that are not empty or left out' : ''}`,
          },
        ]
      : [];
    // A step or a chart with a malformed field would also be called empty or unresolved, which only misleads.
    const later = [...empty, ...linked.problems, ...problemsIn(plan)].filter(
      (whole) => !part.problems.some((each) => isWithin(each, whole)),
    );
    return { plan, problems: withLaterProblems(part.problems, later), warnings: [...warnings, ...linked.warnings] };
  };
  // Only a blueprint among the modules needs facts to say what its steps are.
  const early = Object.keys(part.queries).length === 0 ? check({}) : undefined;
  const mayFanOut = early?.plan.spec.steps.some(({ forEach }) => forEach?.nodeLabel) ?? true;
  const decrypted = resource.metadata.decrypted ?? [];
  const secrets = [...part.secrets, ...decrypted];
  return {
    release,
    queries: { ...part.queries, ...(mayFanOut && { nodes: { apiVersion: 'v1', kind: 'Node' } }) },
    secrets,
    secretParameters: [...(part.secretParameters ?? []), ...decrypted],
    hasCharts: part.hasCharts,
    problems: early?.problems ?? part.problems,
    compile(facts) {
      const { nodes = [] } = facts;
      const checked = early ?? check(facts);
      const plan = fanOut(checked.plan, nodes);
      refuseAny([...checked.problems, ...duplicatesIn(plan, placesIn(plan))]);
      refuseAny([...problemsWithItems(plan), ...unknownPlaceholdersIn(checked.plan)]);
      const warnings = [...checked.warnings, ...unknownLabelsIn(plan, nodes)];
      return { plan, warnings, handwritten: true, secrets: [...new Set([...secrets, ...secretValuesOf(plan)])] };
    },
  };
}

function readWithBlueprint(resource: Envelope, blueprints: Blueprint[], params: Record<string, unknown>): Reading {
  const blueprint = blueprintFor(resource, blueprints);
  if (!blueprint) throw unknownKind(resource, blueprints);
  if (Object.keys(params).length > 0) refuse(`a ${resource.kind} takes no parameters`);
  const release = releaseOf(resource);
  const written = resource.spec ?? {};
  const { warnings, problems: leftovers } = leftoversIn(written, ['spec']);
  const normalized =
    isMapping(written) && blueprint.normalize
      ? blueprint.normalize(structuredClone(written), (path, message) => void warnings.push({ path, message }))
      : written;
  const { value: spec, problems: malformed } = salvage(blueprint.spec, normalized, ['spec']);
  const problems = withLaterProblems(malformed, leftovers);
  const { decrypted } = resource.metadata;
  const secrets = [...(blueprint.secrets?.(spec) ?? []), ...(decrypted ?? [])];
  return {
    release,
    queries: blueprint.facts?.(spec, release.name) ?? {},
    secrets,
    secretParameters: decrypted,
    problems,
    status: (context) => blueprint.status?.(spec, context),
    compile(facts) {
      const found = { warnings: [...warnings], refusals: [] as Problem[] };
      let planSpec: unknown;
      try {
        planSpec = blueprint.plan(spec, {
          ...release,
          apiVersion: resource.apiVersion,
          uid: resource.metadata.uid,
          facts,
          warn: (path, message) => void found.warnings.push({ path, message }),
          refuse: (path, message) => void found.refusals.push({ path, message }),
        });
      } catch (error) {
        // A blueprint need not survive input that is already refused.
        refuseAny(withLaterProblems(problems, found.refusals));
        refuseAny([{ message: `the ${blueprint.kind} blueprint failed: ${messageOf(error)}` }]);
      }
      refuseAny(withLaterProblems(problems, found.refusals));
      const plan = checkBlueprintPlan(
        { apiVersion: PLAN_API_VERSION, kind: 'Plan', metadata: release, spec: planSpec },
        blueprint,
      );
      return { plan, warnings: found.warnings, handwritten: false, secrets: secretValuesOf(plan) };
    },
  };
}

function checkBlueprintPlan(candidate: unknown, blueprint: Blueprint): Plan {
  try {
    // The round trip drops fields that a blueprint left undefined, as storing the Plan will.
    const plan = parse(planSchema, asJson(candidate)) as Plan;
    refuseAny([...problemsIn(plan), ...duplicatesIn(plan, placesIn(plan))]);
    return plan;
  } catch (error) {
    if (!(error instanceof InvalidInput)) throw error;
    const describe = ({ path = [], message }: Problem): Problem => ({
      message: `the ${blueprint.kind} blueprint made an invalid Plan: ${formatPath(path)}: ${message}`,
    });
    throw new InvalidInput(error.problems.map(describe));
  }
}

const MISPLACED_ROLLOUT = 'a Rollout is only for deploy, diff, render and input; give any other command its source';

function unknownKind({ apiVersion, kind }: Envelope, blueprints: Blueprint[]): InvalidInput {
  const known = [{ kind: 'Plan', apiVersions: [PLAN_API_VERSION] }, ...blueprints];
  const versions = known.find((each) => each.kind === kind)?.apiVersions;
  if (versions)
    return new InvalidInput([{ path: ['apiVersion'], message: `must be ${versions.join(' or ')}, not ${apiVersion}` }]);
  if (kind === 'Rollout') return new InvalidInput([{ path: ['kind'], message: MISPLACED_ROLLOUT }]);
  const kinds = known.map((each) => each.kind);
  return new InvalidInput([
    { path: ['kind'], message: `must be one of ${kinds.join(', ')}${suggestion(kind, [...kinds, 'Rollout'])}` },
  ]);
}

function releaseOf({ metadata: { name, namespace } }: Envelope): Reading['release'] {
  return { name, namespace };
}
