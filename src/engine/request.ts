import * as z from 'zod';
import { envelopeOf } from '../plan/compile.js';
import { parse } from '../plan/issues.js';
import { dnsLabel, duration, PLAN_API_VERSION } from '../plan/schema.js';
import { parseDocuments } from '../plan/yaml/index.js';
import { isMapping } from '../protocol/objects.js';
import { isResourceWithOptions, resourceIn } from '../protocol/workflows.js';
import { InvalidInput, type Problem } from '../protocol/problems.js';
import { DATA_KINDS, type ReleaseRef, type StoredInput, type Verb } from '../protocol/workflows.js';
import type { Options, RunRequest } from './contract.js';

const common = {
  ifBusy: z.enum(['fail', 'wait', 'supersede']),
  timeout: duration,
  dryRun: z.boolean(),
  cluster: z.string(),
  serviceAccount: z.string().regex(/^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/, 'must be the name of a ServiceAccount'),
  alsoDelete: z.array(z.enum(DATA_KINDS)),
  by: z.string().max(253),
  commit: z.string().max(253),
  note: z.string().max(1000),
};
const adopt = z.boolean();
const skipGates = z.string().trim().min(1, 'must give a reason').max(1000);
const change = { ...common, unfix: z.array(z.string()), keepRevisions: z.int().min(1), skipGates };

/**
 * Strict, because a misspelt `dryRun` that was ignored would deploy. Workflow IDs are made from the options in this
 * order, so none may move.
 */
const OPTIONS = {
  deploy: z
    .strictObject({
      ...change,
      params: z.record(z.string(), z.unknown()),
      adopt,
      takeFrom: z.array(z.string()),
      refresh: z.boolean(),
      rerun: z.array(z.string()),
      rollbackOnFailure: z.boolean(),
      allowMassPrune: z.boolean(),
      reviewed: z.strictObject({ revision: z.int().min(0), salt: z.string().max(100), digest: z.string() }),
    })
    .partial(),
  rollback: z.strictObject({ ...change, revision: z.int().min(1), from: z.int().min(1), adopt }).partial(),
  destroy: z
    .strictObject({ ...common, keepObjects: z.boolean(), skipHooks: z.boolean(), deleteNamespace: z.boolean(), adopt })
    .partial(),
} satisfies Record<Verb, z.ZodType<Options>>;

const releaseSchema = z.strictObject({ name: dnsLabel, namespace: dnsLabel.default('default') });

const DEPLOY_FORM = 'options are given as {"resource": …, "options": {…}}';

/** Options are inside the first argument, or are the second. */
export function splitPayload(
  verb: Verb | 'rollout',
  first: unknown,
  second: unknown,
): { target: unknown; options: unknown } {
  const { target, options } = verb === 'rollback' || verb === 'destroy' ? splitRelease(first) : splitResource(first);
  const isGiven = (each: unknown): boolean =>
    isMapping(each) ? Object.keys(each).length > 0 : each !== undefined && each !== null;
  if (!isGiven(options)) return { target, options: second };
  if (!isGiven(second)) return { target, options };
  throw new InvalidInput([{ message: 'both arguments hold options; give them all inside the first' }]);
}

function splitResource(payload: unknown): { target: unknown; options?: unknown } {
  if (!isResourceWithOptions(payload)) return { target: payload };
  const { resource, options, ...rest } = payload;
  const problems = Object.keys(rest).map((key) => ({ path: [key], message: `unknown field; ${DEPLOY_FORM}` }));
  if (problems.length > 0) throw new InvalidInput(problems);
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

/** Checks a workflow's arguments, which may have been typed by hand. */
export function parseRequest(verb: Verb, first: unknown, second: unknown): Omit<RunRequest, 'input'> {
  const { target, options: given } = splitPayload(verb, first, second);
  const options = parse<Options>(OPTIONS[verb], given ?? {}, ['options']);
  if (options.keepObjects && (options.deleteNamespace || options.alsoDelete?.length)) {
    throw new InvalidInput([{ message: 'a destroy cannot both keep the objects and delete data' }]);
  }
  if (verb !== 'deploy') return { verb, release: parse(releaseSchema, target, ['release']), options };
  const { resource, locate } = unwrap(target);
  try {
    const envelope = envelopeOf(resource);
    const stray = Object.keys(envelope).find((key) => key === 'options' || Object.hasOwn(OPTIONS.deploy.shape, key));
    if (stray) throw new InvalidInput([{ path: [stray], message: `is no part of a resource; ${DEPLOY_FORM}` }]);
    const { name, namespace } = envelope.metadata;
    return { verb, release: { name, namespace }, options };
  } catch (error) {
    throw located(error, locate);
  }
}

export function isStoredInput(input: unknown): input is StoredInput {
  return isMapping(input) && input.apiVersion === PLAN_API_VERSION && input.kind === 'StoredInput';
}

export type Locate = (problem: Problem) => Problem;

/** The resource in an input, and if that is YAML, a way to find the line of a problem. */
export function unwrap(input: unknown): { resource: unknown; locate: Locate } {
  if (typeof input !== 'string') return { resource: input, locate: (problem) => problem };
  const [document, ...others] = parseDocuments(input);
  if (!document || others.length > 0) throw new InvalidInput([{ message: 'the input must hold exactly one resource' }]);
  return {
    resource: document.value,
    locate: (problem) => ({ ...problem, ...(problem.path && document.locate(problem.path)) }),
  };
}

export function located(error: unknown, locate: Locate): unknown {
  return error instanceof InvalidInput ? new InvalidInput(error.problems.map(locate)) : error;
}
