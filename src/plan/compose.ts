import * as z from 'zod';
import { valueAt } from '../collections.js';
import { isMapping, type KubeObject } from '../protocol/objects.js';
import { refuse, under, type Path, type Problem } from '../protocol/problems.js';
import type { FactQuery, Facts } from './blueprint.js';
import { without } from './graph.js';
import { parse, salvage, withLaterProblems } from './issues.js';
import { secretValuesOf } from './late-values.js';
import { isScript, leftoversIn } from './leftovers.js';
import { MAX_MODULE_DEPTH, SizeLimit } from './limits.js';
import { typed, withoutNulls } from './merging.js';
import { embed, moduleProblems, type Composition } from './modules.js';
import {
  GATHER_AGAIN,
  holds,
  isSecretRef,
  resolveParameters,
  secretsAmong,
  substitute,
  type SubstituteOptions,
} from './parameters.js';
import { gatheredPlanSchema, type Plan, type Step } from './schema.js';
import { locating } from './sourced.js';
import { seenFromModule } from './step-outputs.js';
import { suggestion } from './suggest.js';

/** A Plan or a blueprint's resource, read as far as is possible without a cluster. */
export interface Part {
  queries: Record<string, FactQuery>;
  secrets: string[];
  secretParameters?: string[];
  hasCharts?: boolean;
  problems: Problem[];
  /** Throws `InvalidInput` if a blueprint refuses its facts. */
  compose(facts: Facts): Composition;
}

export interface Nesting {
  /** Reads a module. */
  read(resource: KubeObject, params: Record<string, unknown>, nesting: Nesting): Part;
  depth: number;
  /** One for the whole input, so that modules cannot multiply it. */
  limit: SizeLimit;
}

/** Fills in a Plan's parameters, leaves out the steps whose `when` is false, and reads the modules of the others. */
export function readPlanPart(resource: KubeObject, params: Record<string, unknown>, nesting: Nesting): Part {
  const { parameters, ...spec } = parse(z.looseObject({}), resource.spec ?? {}, ['spec']);
  const values = resolveParameters(parameters, params);
  const [warnings, undeclared]: [Problem[], Problem[]] = [[], []];
  const onUndeclared = (name: string, path: Path, text: string): void => {
    const [what, hint] = [`"${name}" is not a declared parameter`, suggestion(name, values.keys())];
    // A script, such as a Jenkinsfile, may have placeholders of its own.
    if (isScript(text) && !hint) warnings.push({ path, message: `${what}, so it stays as it is` });
    else undeclared.push({ path, message: `${what}, nor written $\${params.${name}} as text${hint}` });
  };
  const { limit } = nesting;
  // A module has parameters of its own, so its text is kept from ours.
  const { outer, inlined } = withoutModules(spec);
  const filled = substitute({ spec: outer }, values, { onUndeclared, limit, fit: fitting(parameters), isLast: true });
  const checked = salvage(gatheredPlanSchema, { ...resource, ...filled });
  const written = checked.value as Plan;
  limit.addSteps(written.spec.steps.length);
  const leftovers = leftoversIn(written.spec, ['spec'], [...values.keys()]);
  const misplaced = written.spec.steps.flatMap((step, index) => moduleProblems(step).map(under(...pathOf(index))));

  const isComposed = written.spec.steps.some(({ when, plan }) => when !== undefined || plan !== undefined);
  const all = written.spec.steps.map((step, index) => ({
    ...step,
    ...((isComposed || nesting.depth > 0) && { writtenAt: pathOf(index) }),
    ...(step.chart && { chart: { releaseName: step.name, ...step.chart } }),
  }));
  const skipped = all.filter(({ when }, index) => !holds(when, values, [...pathOf(index), 'when']));
  const unread = all.findIndex((step) => step.wasLeftOut && !skipped.includes(step));
  if (unread >= 0)
    refuse(`was false when the files were read, so this step's are missing; ${GATHER_AGAIN}`, [
      ...pathOf(unread),
      'when',
    ]);
  const modules = new Map<string, Module>();
  for (const [index, step] of all.entries()) {
    const inline = inlined.get(index);
    if (inline && !skipped.includes(step)) modules.set(step.name, readModule(step, inline, written.metadata, nesting));
  }
  const parts = [...modules.values()].map(({ part }) => part);
  const secretParameters = [
    ...secretsAmong(parameters, values, params),
    ...parts.flatMap((part) => part.secretParameters ?? []),
  ];
  return {
    queries: Object.fromEntries([...modules].flatMap(([name, module]) => queriesOf(name, module))),
    secrets: [...secretValuesOf(written), ...secretParameters, ...parts.flatMap(({ secrets }) => secrets)],
    secretParameters,
    hasCharts: all.some(({ chart }) => chart) || parts.some(({ hasCharts }) => hasCharts),
    problems: [
      ...withLaterProblems([...undeclared, ...checked.problems], [...misplaced, ...leftovers.problems]),
      ...[...modules.values()].flatMap(({ path, part }) => part.problems.map(under(...path))),
    ],
    compose(facts) {
      const pieces = without(all, (step) => skipped.includes(step)).map((step): Composition => {
        const module = modules.get(step.name);
        if (!module) return { spec: { steps: [step] }, skipped: [], warnings: [] };
        return embed(
          step,
          locating(under(...module.path), () => module.part.compose(factsOf(step.name, facts))),
          module.namespace,
        );
      });
      const fixed = [written.spec, ...pieces.map((piece) => piece.spec)].flatMap((each) => each.fixed ?? []);
      return {
        spec: {
          ...written.spec,
          steps: pieces.flatMap((piece) => piece.spec.steps),
          ...(fixed.length > 0 && { fixed }),
        },
        skipped: [...skipped.map(({ name }) => name), ...pieces.flatMap((piece) => piece.skipped)],
        warnings: [...warnings, ...leftovers.warnings, ...pieces.flatMap((piece) => piece.warnings)],
      };
    },
  };
}

/** A null is passed on to a chart or a module, where it removes a default too. */
function fitting(declarations: unknown): SubstituteOptions['fit'] {
  return (value, path, name) => {
    const field = path[1] === 'steps' ? path[3] : undefined;
    if (field === 'chart' && isSecretRef(value))
      refuse(`"${name}" refers to a Secret, which a chart cannot take as a value`, path);
    const isUntyped = ['type', 'default'].every((key) => valueAt(declarations, [name, key]) === undefined);
    if (field === 'chart' && isUntyped && typed(value) === false)
      refuse(`"${name}" is the text "false", which a chart takes for true; declare its type, boolean or string`, path);
    return field === 'chart' || field === 'params' ? value : (withoutNulls(value) ?? undefined);
  };
}

interface Module {
  part: Part;
  path: Path;
  /** Absent if it is its parent's. */
  namespace?: string;
}

function readModule(step: Step, resource: Record<string, unknown>, parent: Plan['metadata'], nesting: Nesting): Module {
  const path = [...(step.writtenAt ?? []), 'plan'];
  if (nesting.depth >= MAX_MODULE_DEPTH) refuse(`modules are nested more than ${MAX_MODULE_DEPTH} deep`, path);
  const { namespace = parent.namespace } = step;
  const metadata = { name: parent.name, ...(isMapping(resource.metadata) && resource.metadata), namespace };
  // A reference to a Secret means the one in our namespace, wherever the module is.
  const given = Object.entries(seenFromModule(step.params ?? {})).map(([name, value]) => [
    name,
    isSecretRef(value) ? { secretKeyRef: { namespace: parent.namespace, ...value.secretKeyRef } } : value,
  ]);
  const params = Object.fromEntries(given) as Record<string, unknown>;
  const read = (): Part =>
    nesting.read({ ...resource, metadata } as KubeObject, params, { ...nesting, depth: nesting.depth + 1 });
  return { part: locating(under(...path), read), path, namespace: step.namespace };
}

/** Takes the inline modules out of a spec, by the index of their step. */
function withoutModules(spec: Record<string, unknown>): {
  outer: object;
  inlined: Map<number, Record<string, unknown>>;
} {
  const inlined = new Map<number, Record<string, unknown>>();
  if (!Array.isArray(spec.steps)) return { outer: spec, inlined };
  const steps = spec.steps.map((step: unknown, index) => {
    if (!isMapping(step) || !isMapping(step.plan)) return step;
    inlined.set(index, step.plan);
    return { ...step, plan: {} };
  });
  return { outer: { ...spec, steps }, inlined };
}

function queriesOf(name: string, { part, namespace }: Module): [string, FactQuery][] {
  return Object.entries(part.queries).map(([key, query]) => [
    `${name}/${key}`,
    { ...(namespace && { namespace }), ...query },
  ]);
}

function factsOf(name: string, facts: Facts): Facts {
  const own = Object.entries(facts).filter(([key]) => key.startsWith(`${name}/`));
  return Object.fromEntries(own.map(([key, found]) => [key.slice(name.length + 1), found]));
}

const pathOf = (index: number): Path => ['spec', 'steps', index];
