import * as z from 'zod';
import { envelopeOf } from '../plan/compile.js';
import { parse } from '../plan/issues.js';
import { PLAN_API_VERSION } from '../plan/schema.js';
import { parseDocuments } from '../plan/yaml/index.js';
import { isMapping } from '../protocol/objects.js';
import { declarationsFor, dnsLabel, optionsSchemaOf } from '../protocol/options.js';
import { asGiven, located, refuse, refuseAny, type Locate } from '../protocol/problems.js';
import {
  isResourceWithOptions,
  resourceIn,
  type ReleaseRef,
  type StoredInput,
  type Verb,
} from '../protocol/workflows.js';
import type { RunRequest } from './contract.js';

const releaseSchema = z.strictObject({ name: dnsLabel, namespace: dnsLabel.default('default') });

const OF_RELEASE = '{"name": "RELEASE", "namespace": "NAMESPACE"}';
const TO_PASTE = {
  deploy: 'what "falsework input plan.yaml" prints',
  rollout: 'what "falsework input rollout.yaml" prints',
  rollback: OF_RELEASE,
  restart: '{"name": "RELEASE", "namespace": "NAMESPACE", "steps": ["STEP"]}',
  destroy: OF_RELEASE,
};
const DEPLOY_FORM = 'options are given as {"resource": …, "options": {…}}';

/** Throws if there is a second argument, since an ignored `dryRun` would deploy. */
export function splitPayload(
  verb: Verb | 'rollout',
  payload: unknown,
  second?: unknown,
): { target: unknown; options?: unknown } {
  const isOfRelease = verb !== 'deploy' && verb !== 'rollout';
  if (second !== undefined && second !== null)
    refuse(
      `a workflow takes one argument; ${isOfRelease ? 'put the options beside "name" and "namespace"' : DEPLOY_FORM}`,
    );
  refuseIfMeantForAnother(verb, payload);
  return isOfRelease ? splitRelease(payload) : splitResource(payload);
}

/** Whoever starts a workflow in Temporal's UI has only this to go by. */
function refuseIfMeantForAnother(verb: Verb | 'rollout', payload: unknown): void {
  const isEmpty = (payload ?? '') === '' || (isMapping(payload) && Object.keys(payload).length === 0);
  if (isEmpty) refuse(`there is no input; paste ${TO_PASTE[verb]}`);
  const given = resourceIn(payload);
  if (!isMapping(given)) return;
  const pick = (type: string): never =>
    refuse(`this input is for the workflow type ${type}; for "${verb}", paste ${TO_PASTE[verb]}`);
  if (given.kind === undefined) {
    if (typeof given.name === 'string' && (verb === 'deploy' || verb === 'rollout')) pick('"rollback" or "destroy"');
  } else if (given.kind === 'Rollout' && given.apiVersion === PLAN_API_VERSION) {
    if (verb !== 'rollout') pick('"rollout"');
  } else if (verb !== 'deploy' && given.kind !== 'Rollout') pick('"deploy"');
}

function splitResource(payload: unknown): { target: unknown; options?: unknown } {
  if (!isResourceWithOptions(payload)) return { target: payload };
  const { resource, options, ...rest } = payload;
  const problems = Object.keys(rest).map((key) => ({ path: [key], message: `unknown field; ${DEPLOY_FORM}` }));
  refuseAny(problems);
  return { target: resource, options };
}

function splitRelease(payload: unknown): { target: unknown; options?: unknown } {
  if (!isMapping(payload)) return { target: payload };
  const { name, namespace, ...options } = payload;
  return { target: { name, namespace }, options };
}

/** The release of a request, however wrong its options are. */
export function releaseIn(verb: Verb, payload: unknown): ReleaseRef | undefined {
  try {
    const named = verb === 'deploy' ? envelopeOf(unwrap(resourceIn(payload)).resource).metadata : payload;
    return releaseSchema.safeParse(splitRelease(named).target).data;
  } catch {
    return undefined;
  }
}

/** Checks a run's target and options, which may have been typed by hand. */
export function parseRequest(verb: Verb, target: unknown, given: unknown): Omit<RunRequest, 'input'> {
  const options = parse(optionsSchemaOf(verb), given ?? {}, ['options']);
  if (options.keepObjects && (options.deleteNamespace || options.alsoDelete?.length))
    refuse('a destroy cannot both keep the objects and delete data');
  if (verb === 'restart' && !options.steps)
    refuse('is required: the steps whose pods are to restart', ['options', 'steps']);
  if (verb !== 'deploy') return { verb, release: parse(releaseSchema, target, ['release']), options };
  const { resource, locate } = unwrap(target);
  try {
    const envelope = envelopeOf(resource);
    const stray = Object.keys(envelope).find(
      (key) => key === 'options' || declarationsFor('deploy').some(([name]) => name === key),
    );
    if (stray) refuse(`is no part of a resource; ${DEPLOY_FORM}`, [stray]);
    const { name, namespace } = envelope.metadata;
    return { verb, release: { name, namespace }, options };
  } catch (error) {
    throw located(error, locate);
  }
}

export function isStoredInput(input: unknown): input is StoredInput {
  return isMapping(input) && input.apiVersion === PLAN_API_VERSION && input.kind === 'StoredInput';
}

/** The resource in an input, and if that is YAML, a way to find the line of a problem. */
export function unwrap(input: unknown): { resource: unknown; locate: Locate } {
  if (typeof input !== 'string') return { resource: input, locate: asGiven };
  const [document, ...others] = parseDocuments(input);
  if (!document || others.length > 0) refuse('the input must hold exactly one resource');
  return {
    resource: document.value,
    locate: (problem) => ({ ...problem, ...(problem.path && document.locate(problem.path)) }),
  };
}
