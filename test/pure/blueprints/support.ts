import { readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import { builtInBlueprints } from '../../../src/blueprints/index.js';
import { blueprintFor, readResource } from '../../../src/plan/compile.js';
import { formatProblem, InvalidInput } from '../../../src/protocol/problems.js';

export function examples(path) {
  const text = readFileSync(new URL(`../../../examples/${path}`, import.meta.url), 'utf8');
  return parseAllDocuments(text).map((document) => document.toJS());
}

/** An example's resource, after `edit` has changed its spec. */
export function example(path, edit = (spec) => spec) {
  const [resource] = examples(path);
  edit(resource.spec);
  return resource;
}

/** Compiles a resource against a cluster that holds `objects`, answering the blueprint's queries from them. */
export function compile(resource, objects = [], blueprints = builtInBlueprints) {
  const reading = readResource(resource, blueprints);
  const answer = ({ apiVersion, kind, name }) =>
    objects.filter(
      (each) => each.apiVersion === apiVersion && each.kind === kind && (!name || each.metadata.name === name),
    );
  const facts = Object.fromEntries(Object.entries(reading.queries).map(([key, query]) => [key, answer(query)]));
  const { plan, warnings } = reading.compile(facts);
  const all = plan.spec.steps.flatMap((step) => step.objects);
  return {
    ...plan.spec,
    secrets: reading.secrets,
    warnings: warnings.map(formatProblem),
    objects: all,
    step: (name) => plan.spec.steps.find((step) => step.name === name),
    needs: Object.fromEntries(plan.spec.steps.map((step) => [step.name, step.needs])),
    names: (kind) => all.filter((object) => object.kind === kind).map((object) => object.metadata.name),
    get(kind, name) {
      const found = all.find((object) => object.kind === kind && object.metadata.name === name);
      if (!found) throw new Error(`the Plan has no ${kind} ${name}`);
      return found;
    },
  };
}

export function refusals(resource, objects = []) {
  try {
    compile(resource, objects);
  } catch (error) {
    if (error instanceof InvalidInput) return error.problems.map(formatProblem);
    throw error;
  }
  return [];
}

export function statusOf(resource, context) {
  const blueprint = blueprintFor(resource, builtInBlueprints);
  const defaults = { ...resource.metadata, phase: 'Ready', message: '', workloads: [], pods: [] };
  return blueprint.status(blueprint.spec.parse(resource.spec), { ...defaults, ...context });
}

export const core = (kind, name, data = {}) => ({ apiVersion: 'v1', kind, metadata: { name }, data });
export const definition = (name) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name },
});

export const podOf = (workload) => workload.spec.template.spec;
export const mainOf = (workload) => podOf(workload).containers[0];
export const envOf = (container) =>
  Object.fromEntries(container.env.map(({ name, value, valueFrom }) => [name, value ?? valueFrom]));

export const nodes = [1, 2, 3, 4].map((number) => ({
  apiVersion: 'v1',
  kind: 'Node',
  metadata: { name: `node${number}` },
  status: { addresses: [{ type: 'InternalIP', address: `10.0.0.${number}` }] },
}));
