import { readFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { parseAllDocuments } from 'yaml';
import { builtInBlueprints } from '../../../src/blueprints/index.js';
import { ignoring } from '../../../src/kube/errors.js';
import { definitionOf } from '../../../src/operator/definitions.js';
import { kindsNamed } from '../../../src/operator/kinds.js';
import { accessFor, DEFAULT_ACCOUNT } from '../../../src/operator/permissions.js';
import { refOf } from '../../../src/protocol/objects.js';
import { eventually, kube, launchCli, list, setPodRules, temporal } from '../../support/index.js';

export const documentsIn = (text) => parseAllDocuments(text).map((document) => document.toJS());

export function example(path, namespace) {
  const [object] = documentsIn(readFileSync(`examples/${path}`, 'utf8'));
  return { ...object, metadata: { ...object.metadata, namespace } };
}

/** Creates CRDs unless another test has, and waits until they are served. */
export async function install(definitions) {
  for (const definition of definitions) await kube.create(definition).catch(ignoring(409));
  for (const { spec } of definitions) {
    await eventually(() => kube.list({ apiVersion: `${spec.group}/${spec.versions[0].name}`, kind: spec.names.kind }));
  }
}

export const installOurs = (...kinds) => install(kindsNamed(kinds, builtInBlueprints).map(definitionOf));

/** Creates a namespace, with what `falsework role` prints for these kinds. */
export async function admit(namespace, kinds = ['Plan'], blueprints = builtInBlueprints) {
  await setPodRules(namespace, []);
  const access = accessFor(kindsNamed(kinds, blueprints), { namespace, serviceAccount: DEFAULT_ACCOUNT });
  await Promise.all(access.map((object) => kube.apply(object)));
}

/** It serves only these namespaces, since the sandbox is shared. */
export async function launchOperator(namespaces, args = [], env = {}) {
  const operator = launchCli(['operator', '--namespaces', Object.values(namespaces).join(), ...args], { env });
  await operator.says('Operator started');
  return operator;
}

export const apply = (object) => kube.apply(object, { fieldManager: 'test' });
export const current = (object) => kube.get(refOf(object));
export const gone = (object) => eventually(async () => expect(await current(object)).toBeUndefined());

export function annotate(object, name, value) {
  return kube.patch(refOf(object), 'merge', { metadata: { annotations: { [`falsework.dev/${name}`]: value } } });
}

/** Waits until the status is of the present generation and holds these fields, and returns it. */
export function reaches(object, phase, fields = {}) {
  return eventually(async () => {
    const { metadata, status } = await current(object);
    const { message, ...rest } = status ?? {};
    // The message is spelt out, so that a failure shows it.
    const expected = { phase, observedGeneration: metadata.generation, ...fields };
    expect({ message, ...rest }).toEqual({ message, ...rest, ...expected });
    return status;
  });
}

export const saying = (text) => ({ message: expect.stringContaining(text) });

export async function eventsOf({ kind, metadata: { name, namespace } }) {
  const all = await list('Event', namespace);
  return all
    .filter(({ involvedObject }) => involvedObject.kind === kind && involvedObject.name === name)
    .sort((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion));
}

/** Every workflow that was started for a resource, oldest first. */
export async function runsOf({ metadata: { name, namespace } }) {
  const runs = [];
  for await (const run of temporal.workflow.list({ query: `WorkflowId STARTS_WITH "${namespace}.${name}."` }))
    runs.push(run);
  return runs.sort((a, b) => a.startTime - b.startTime);
}

export function ranExactly(object, outcomes) {
  return eventually(async () => expect((await runsOf(object)).map(({ status }) => status.name)).toEqual(outcomes));
}
