import { keyOf, labelOf, type KubeObject } from '../protocol/objects.js';
import { InvalidInput, refuse, under, type Path, type Problem } from '../protocol/problems.js';
import { checkProblems } from './checks.js';
import { findCycle, upstreamOf } from './graph.js';
import { parse } from './issues.js';
import { isSecret, lateFieldOf, lateValuesOf } from './late-values.js';
import { MAX_OBJECTS, MAX_STEPS, TOO_MANY, TOO_MANY_STEPS } from './limits.js';
import { memberProblems } from './members.js';
import { isForLater, needsRendering, objectsIn, objectsOf, occasionOf, ownerOf, phasesOf } from './phases.js';
import { capturedFile, generatedValue, secretRef, type LateValue, type Plan, type Step } from './schema.js';
import { suggestion } from './suggest.js';

const CLIENT_SIDE_FIELDS = ['files', 'kustomize', 'chart', 'plan'] as const;
const LATE_VALUE_SCHEMAS = { captured: capturedFile, secretKeyRef: secretRef, generate: generatedValue };

/** What the schema cannot see: how the parts of a Plan refer to each other. */
export function problemsIn(plan: Plan): Problem[] {
  const { steps } = plan.spec;
  if (steps.length > MAX_STEPS) return [{ path: ['spec', 'steps'], message: TOO_MANY_STEPS }];
  const byName = new Map(steps.toReversed().map((step) => [step.name, step]));

  return [
    ...steps.flatMap((step, index) => [...stepProblems(step, byName)].map(under(...stepPath(step, index)))),
    ...cycleProblems(steps),
    ...outputProblems(plan),
    ...chartCollisions(plan),
  ];
}

/** Objects that appear twice. One that names no namespace is taken to be in its step's. */
export function duplicatesIn(plan: Plan, placeOf: PlaceOf): Problem[] {
  const firstSteps = new Map<string, string>();
  // A hook may repeat an ordinary object, until it is put in a phase. A postponed chart's objects give way to any other.
  const steps = plan.spec.steps.filter(({ fromManifests }) => !fromManifests);
  return steps
    .flatMap((step) => phasesOf(step.isPostponed ? { ...step, phases: undefined } : step))
    .flatMap((step) =>
      step.objects.flatMap((object) => {
        const namespace = object.metadata.namespace || (step.namespace ?? plan.metadata.namespace);
        // An object may be a hook of several occasions, since no run goes through more than one.
        const occasion = isForLater(step) ? occasionOf(step) : '';
        const key = `${occasion} ${keyOf({ ...object, metadata: { ...object.metadata, namespace } })}`;
        const first = firstSteps.get(key);
        if (first === undefined) firstSteps.set(key, step.name);
        const message = `${labelOf(object)} appears twice; it is first in step "${first}"`;
        return first === undefined ? [] : [{ path: placeOf(step, object) ?? placeOf(step), message }];
      }),
    );
}

/** What only shows once the charts are rendered, and the hooks are in their phases. */
export function problemsInPhases({ spec: { steps } }: Plan, placeOf: PlaceOf): Problem[] {
  const byName = new Map(steps.map((step) => [step.name, step]));
  const rendered = steps.filter(({ phases, isPostponed }) => phases && !isPostponed);
  const phases = rendered.flatMap((step) => phasesOf(step));
  const problems = rendered.flatMap((step) => [
    ...[...captureProblems(step)].map(({ message }) => ({ path: placeOf(step), message })),
    ...objectsOf(step).flatMap((object) =>
      [...lateValueProblemsIn({ ...step, objects: [object] }, byName)].map(({ path = [], message }) => ({
        path: placeOf(step, object)?.concat(path.slice(2)) ?? placeOf(step),
        message,
      })),
    ),
  ]);
  for (const phase of phases.filter((each) => each.name !== each.phaseOf && byName.has(each.name)))
    problems.push({
      path: placeOf(phase),
      message: `one of its phases is named "${phase.name}", and so is another step`,
    });
  const isTooLong = steps.length - rendered.length + phases.length > MAX_STEPS;
  const isTooLarge = steps.flatMap(objectsOf).length > MAX_OBJECTS;
  return isTooLong || isTooLarge
    ? [{ path: ['spec', 'steps'], message: isTooLong ? TOO_MANY_STEPS : TOO_MANY }]
    : problems;
}

/** A rule may be for an object that is turned off. One that looks misspelt is refused, or its object would pass unjudged. */
export function idleRulesIn(plan: Plan, placeOf: PlaceOf): Problem[] {
  const objects = objectsIn(plan);
  const kinds = new Set(objects.map(({ kind }) => kind));
  const names = new Set(objects.map(({ metadata }) => metadata.name));
  const told = new Set<string>();
  return plan.spec.steps.flatMap((step) =>
    (step.readiness ?? []).flatMap((rule, index) =>
      (['kind', 'name'] as const).flatMap((field) => {
        const [word, known] = [rule[field], field === 'kind' ? kinds : names];
        if (word === undefined || known.has(word) || told.has(word)) return [];
        told.add(word);
        const [what, hint] = [`no object has the ${field} "${word}"`, suggestion(word, known)];
        const path = placeOf(step)?.concat('readiness', index, field);
        // Names that are numbered are alike without a slip.
        if (path && hint && !/\d/.test(word)) refuse(what + hint, path);
        return path ? [{ path, message: `${what}, so this rule judges nothing${hint}` }] : [];
      }),
    ),
  );
}

export function stepPath({ writtenAt }: Step, index: number): Path {
  return writtenAt ?? ['spec', 'steps', index];
}

/** Where a step stands in the input, or one of its objects. Nothing if the user did not write it there. */
export type PlaceOf = (step: Step, object?: KubeObject) => Path | undefined;

/** The template that a chart's object came from. */
export type TemplateOf = (step: string, object: KubeObject) => string | undefined;

export function placesIn({ spec: { steps } }: Plan, templateOf?: TemplateOf): PlaceOf {
  return (step, object) => {
    const at = steps.findIndex(({ name }) => name === ownerOf(step));
    const written = steps[at];
    if (!written || !object) return written && stepPath(written, at);
    const { name, namespace } = object.metadata;
    const isSame = ({ kind, metadata }: KubeObject): boolean =>
      kind === object.kind && metadata.name === name && (!namespace || (metadata.namespace ?? namespace) === namespace);
    const { objects } = written;
    const index = objects.includes(object) ? objects.indexOf(object) : objects.findLastIndex(isSame);
    // A step that fans out holds more than its source.
    if (index >= 0) return written.forEach ? undefined : [...stepPath(written, at), 'objects', index];
    const template = templateOf?.(written.name, object);
    return template ? [...stepPath(written, at), 'chart', 'files', template] : undefined;
  };
}

function* stepProblems(step: Step, steps: Map<string, Step>): Generator<Problem> {
  if (steps.get(step.name) !== step) yield { path: ['name'], message: `another step is named "${step.name}"` };
  for (const [index, name] of step.needs.entries()) {
    const need = steps.get(name);
    const path = ['needs', index];
    if (!need) yield { path, message: `no step is named "${name}"${suggestion(name, steps.keys())}` };
    else if (!need.onDestroy !== !step.onDestroy) yield { path, message: 'onDestroy steps may need only each other' };
  }
  const sources = CLIENT_SIDE_FIELDS.filter(
    (field) => step[field] !== undefined && !(field === 'chart' && step.chart?.files),
  );
  for (const field of sources) {
    yield {
      path: [field],
      message: `a worker reads no files and runs no programs; resolve "${field}" with falsework deploy, falsework input or the client`,
    };
  }
  const hasPurpose = step.waitFor?.length || step.approval || step.checks || step.outputs || step.endsModule;
  if (sources.length + step.objects.length === 0 && !hasPurpose && !needsRendering(step) && !step.phases) {
    yield { message: 'the step is empty: give it objects, files, kustomize, chart, waitFor, checks or approval' };
  }
  yield* checkProblems(step);
  yield* memberProblems(step);
  if (sources.length === 0 && !step.chart) yield* captureProblems(step);
  if (step.capture && step.onDestroy) yield { path: ['capture'], message: 'an onDestroy step cannot capture files' };
  if (step.run === 'beforeUpdate') yield* gateProblems(step, steps);
  yield* lateValueProblemsIn(step, steps);
}

function* captureProblems(step: Step): Generator<Problem> {
  const names = objectsOf(step).map((object) => object.metadata.name);
  if (!step.capture || names.includes(step.capture.from)) return;
  const hint = suggestion(step.capture.from, names);
  yield { path: ['capture', 'from'], message: `the step has no object named "${step.capture.from}"${hint}` };
}

/** A gate is left out of most runs, so nothing may rest on it but the order. */
function* gateProblems(step: Step, steps: Map<string, Step>): Generator<Problem> {
  const refuse = (message: string): Problem => ({ path: ['run'], message: `a beforeUpdate step ${message}` });
  if (!step.temporary || step.onDestroy) yield refuse('must be temporary');
  for (const field of ['capture', 'outputs', 'checks'] as const) if (step[field]) yield refuse(`cannot have ${field}`);
  if (step.wait === false) yield refuse('must be waited for');
  if (![...steps.values()].some(({ needs }) => needs.includes(step.name)))
    yield refuse('holds back only the steps that need it, and none does');
}

function* lateValueProblemsIn(step: Step, steps: Map<string, Step>): Generator<Problem> {
  for (const [index, object] of step.objects.entries()) {
    for (const [key, value] of lateValuesOf(object)) {
      const path = ['objects', index, lateFieldOf(object) ?? '', key];
      yield* lateValueProblems(value, path, { object, step, steps });
    }
  }
}

/** An item that is a map can land where only text or a late value may stand. */
export function problemsWithItems({ spec }: Plan): Problem[] {
  const steps = new Map(spec.steps.map((step) => [step.name, step]));
  return spec.steps.flatMap((step, index) =>
    [...(step.forEach?.items ? lateValueProblemsIn(step, steps) : [])].map(({ path = [], message }) => ({
      path: [...stepPath(step, index), 'forEach'],
      message: `with its items filled in, ${path.slice(2).join('.')} ${message}`,
    })),
  );
}

interface Surroundings {
  object: KubeObject;
  step: Step;
  steps: Map<string, Step>;
}

function* lateValueProblems(value: LateValue, path: Path, { object, step, steps }: Surroundings): Generator<Problem> {
  const [, schema] = Object.entries(LATE_VALUE_SCHEMAS).find(([field]) => field in value) ?? [];
  if (!schema) {
    yield { path, message: 'must be a string, or a mapping with captured, secretKeyRef or generate' };
    return;
  }
  try {
    parse<LateValue>(schema, value, path);
  } catch (error) {
    if (!(error instanceof InvalidInput)) throw error;
    yield* error.problems;
    return;
  }
  const captured = 'captured' in value ? value.captured : undefined;
  const isPublic = captured && Object.values(captured.settings ?? {}).every((setting) => typeof setting === 'string');
  if (!isPublic && !isSecret(object)) yield { path, message: 'a secret value may go only into a Secret' };
  if (!captured) return;
  const { paths: required = [], optional = [] } = steps.get(captured.step)?.capture ?? {};
  const paths = [...required, ...optional.map((file) => (typeof file === 'string' ? file : file[0]))];
  if (!paths.includes(captured.path)) {
    yield { path, message: `no step "${captured.step}" captures ${captured.path}${suggestion(captured.path, paths)}` };
  } else if (!step.onDestroy && !upstreamOf([...steps.values()], step.name).has(captured.step)) {
    yield { path, message: `uses a file from "${captured.step}", so step "${step.name}" must need that step` };
  }
}

function* cycleProblems(steps: Step[]): Generator<Problem> {
  for (let rest = steps, cycle = findCycle(rest); cycle; cycle = findCycle(rest)) {
    const members = cycle;
    const index = steps.findIndex((step) => step.name === members[0]);
    yield {
      path: [...stepPath(steps[index] as Step, index), 'needs'],
      message: `these steps need each other: ${members.join(' → ')}`,
    };
    rest = rest.filter((step) => !members.includes(step.name));
  }
}

function* outputProblems({ spec }: Plan): Generator<Problem> {
  const holders = [
    { outputs: spec.outputs, path: ['spec'] },
    ...spec.steps.map((step, index) => ({ outputs: step.outputs, path: stepPath(step, index) })),
  ];
  for (const { outputs = {}, path } of holders) {
    for (const [name] of Object.entries(outputs).filter(([, { from }]) => isSecret(from))) {
      const message =
        'outputs go into the workflow history, so none may come from a Secret; a Secret can use secretKeyRef';
      yield { path: [...path, 'outputs', name, 'from'], message };
    }
  }
}

/** Two uses of a module would otherwise pass for one chart. */
function* chartCollisions({ metadata, spec: { steps } }: Plan): Generator<Problem> {
  const firstSteps = new Map<string, string>();
  for (const [index, step] of steps.entries()) {
    if (!step.chart) continue;
    const { releaseName } = step.chart;
    const id = `${step.namespace ?? metadata.namespace}/${releaseName}`;
    const first = firstSteps.get(id);
    const message = `the chart of step ${first} has the releaseName "${releaseName}" too, in the same namespace`;
    if (first === undefined) firstSteps.set(id, step.name);
    else if (step.writtenAt?.includes('plan') || first.includes('.')) yield { path: stepPath(step, index), message };
  }
}
