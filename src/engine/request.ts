import * as z from 'zod';
import { envelopeOf } from '../plan/compile.js';
import { parse } from '../plan/issues.js';
import { dnsLabel, duration, PLAN_API_VERSION } from '../plan/schema.js';
import { parseDocuments } from '../plan/yaml/index.js';
import { isMapping } from '../protocol/objects.js';
import { InvalidInput, type Problem } from '../protocol/problems.js';
import { DATA_KINDS, type StoredInput, type Verb } from '../protocol/workflows.js';
import type { Options, RunRequest } from './contract.js';

const common = {
  ifBusy: z.enum(['fail', 'wait', 'supersede']),
  timeout: duration,
  dryRun: z.boolean(),
  cluster: z.string(),
  serviceAccount: z.string().regex(/^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/, 'must be the name of a ServiceAccount'),
  alsoDelete: z.array(z.enum(DATA_KINDS)),
  adopt: z.boolean(),
};
const change = { ...common, unfix: z.array(z.string()), keepRevisions: z.int().min(1) };

/** Strict, because a misspelt `dryRun` that was ignored would deploy. */
const OPTIONS: Record<Verb, z.ZodType<Options>> = {
  deploy: z
    .strictObject({
      ...change,
      params: z.record(z.string(), z.unknown()),
      takeFrom: z.array(z.string()),
      refresh: z.boolean(),
      rerun: z.array(z.string()),
      rollbackOnFailure: z.boolean(),
      allowMassPrune: z.boolean(),
    })
    .partial(),
  rollback: z.strictObject({ ...change, revision: z.int().min(1), from: z.int().min(1) }).partial(),
  destroy: z.strictObject({ ...common, keepObjects: z.boolean(), deleteNamespace: z.boolean() }).partial(),
};

const releaseSchema = z.strictObject({ name: dnsLabel, namespace: dnsLabel.default('default') });

/** Checks a workflow's arguments, which may have been typed by hand. */
export function parseRequest(verb: Verb, target: unknown, given: unknown): Omit<RunRequest, 'input'> {
  const options = parse(OPTIONS[verb], given ?? {}, ['options']);
  if (options.keepObjects && (options.deleteNamespace || options.alsoDelete?.length)) {
    throw new InvalidInput([{ message: 'a destroy cannot both keep the objects and delete data' }]);
  }
  if (verb !== 'deploy') return { verb, release: parse(releaseSchema, target, ['release']), options };
  const { resource, locate } = unwrap(target);
  try {
    const { name, namespace } = envelopeOf(resource).metadata;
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
