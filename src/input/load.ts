import { dirname, resolve } from 'node:path';
import { valueAt } from '../collections.js';
import { decryptedAmong, leavesOf } from '../plan/parameters.js';
import { PLAN_API_VERSION, type StepInput } from '../plan/schema.js';
import { refusal, type Sourced } from '../plan/sourced.js';
import { groupOf, isMapping, type KindRef, type KubeObject } from '../protocol/objects.js';
import { asGiven, InvalidInput, type Locate, type Problem } from '../protocol/problems.js';
import { listSome } from '../protocol/text.js';
import { isResourceWithOptions } from '../protocol/workflows.js';
import { readPath } from './files.js';
import { Parameters } from './parameters.js';
import { Reader, STDIN, type Witness } from './reader.js';
import { gatherPlan, locatorOf, ofManifests, stepOf, withUsedUp } from './steps.js';

export type InputSource = { files: string[] } | { resource: unknown; baseDir?: string };

/** What plain manifests may set of the one step that they become. */
export type StepSettings = Pick<StepInput, 'wait' | 'grace' | 'replace' | 'protect'>;

export interface InputOptions {
  /** Overrides `metadata.name`. Plain manifests need it. */
  name?: string;
  /** Overrides `metadata.namespace`. */
  namespace?: string;
  /** For a resource that names no namespace. */
  defaultNamespace?: string;
  params?: Record<string, unknown>;
  step?: StepSettings;
  witness?: Witness;
  /** Whether this is a Plan or a blueprint's kind, rather than a plain manifest. */
  isResource(object: KindRef): boolean;
}

export interface Input {
  /** Complete in itself: it names nothing that a worker would have to read. It is not yet validated. */
  resource: KubeObject;
  /** The values that came from SOPS files. */
  decrypted: string[];
  /** Already located. */
  warnings: Problem[];
  /** Turns a problem with a path into `resource` into one that points at what the user wrote. */
  locate: (problem: Problem) => Problem;
}

type Entry = Sourced & { file?: string };

/** Reads what the user gave into one resource that a worker can take. Throws `InvalidInput`. */
export async function loadInput(source: InputSource, options: InputOptions): Promise<Input> {
  const reader = new Reader(options.witness);
  try {
    return await read(reader, source, options);
  } catch (error) {
    if (!(error instanceof InvalidInput)) throw error;
    throw new InvalidInput(error.problems.map((problem) => ({ ...problem, message: reader.mask(problem.message) })));
  }
}

async function read(reader: Reader, source: InputSource, options: InputOptions): Promise<Input> {
  const entries = 'files' in source ? await readFiles(reader, source.files) : await readValue(reader, source.resource);
  const entry = resourceAmong(entries, options);
  if (entry && Object.keys(options.step ?? {}).length > 0)
    throw refusal(entry.locate, 'the flags for a step are for plain manifests; in a Plan, set them on its steps');
  let resource = entry ? named(entry, options) : planOfManifests(entries, options);

  if (entry && resource.value.apiVersion === PLAN_API_VERSION && resource.value.kind === 'Plan') {
    const baseDir = 'files' in source ? dirname(entry.file ?? '.') : (source.baseDir ?? '.');
    reader.discount();
    const context = { reader, baseDir, planFile: entry.file, within: [entry.file && resolve(entry.file)] };
    resource = withUsedUp(await gatherPlan(resource, context, options.params));
  }
  const locate = (problem: Problem): Problem => (problem.file || !problem.path ? problem : resource.locate(problem));
  const { value } = resource;
  const given = valueAt(value, ['metadata', 'decrypted']);
  const decrypted = [...new Set([...leavesOf(given), ...reader.decrypted])];
  // They travel in the resource, so that whoever reads it knows what to mask.
  const marked = decrypted.length > 0 ? { ...value, metadata: { ...value.metadata, decrypted } } : value;
  return {
    resource: marked,
    decrypted: [...decrypted, ...decryptedAmong(options.params)],
    warnings: reader.warnings,
    locate,
  };
}

async function readFiles(reader: Reader, paths: string[]): Promise<Entry[]> {
  const groups: Entry[][] = [];
  for (const path of paths) {
    if (path === '-') {
      const objects = reader.objectsIn(await reader.stdin());
      // Most likely the program before the pipe failed, and going on would prune what it should have printed.
      if (objects.length === 0) throw new InvalidInput([{ file: STDIN, message: 'has no objects' }]);
      groups.push(objects);
    } else {
      const found = await readPath(reader, new Parameters({}), path, asGiven);
      groups.push(found.flatMap(({ file, objects }) => objects.map((object) => ({ ...object, file }))));
    }
  }
  const entries = groups.flat();
  if (entries.length > 0) return entries;
  throw refusal(asGiven, paths.length > 0 ? `there are no objects in ${listSome(paths)}` : 'no file was given');
}

async function readValue(reader: Reader, resource: unknown): Promise<Entry[]> {
  const documents =
    typeof resource === 'string' ? await reader.parse(resource) : [{ value: resource, locate: asGiven }];
  const entries = reader.objectsIn(documents);
  if (entries.length === 0) throw refusal(asGiven, 'the input has no objects');
  return entries;
}

function kindOf({ value }: Sourced): KindRef {
  const { apiVersion, kind } = isMapping(value) ? value : {};
  return { apiVersion: typeof apiVersion === 'string' ? apiVersion : '', kind: typeof kind === 'string' ? kind : '' };
}

function resourceAmong(entries: Entry[], options: InputOptions): Entry | undefined {
  // A misspelt Plan is still meant as one, and validation will say what is wrong with it.
  const resource = entries.find((entry) => {
    const type = kindOf(entry);
    return options.isResource(type) || groupOf(type.apiVersion) === groupOf(PLAN_API_VERSION);
  });
  const other = entries.find((entry) => entry !== resource);
  if (!resource || !other) return resource;
  const { file, line } = resource.locate({ message: '' });
  const which = `the ${kindOf(resource).kind}${line ? ` at ${file ? `${file}:` : 'line '}${line}` : ''}`;
  const advice = options.isResource(kindOf(other))
    ? 'each is a release of its own, so deploy them one at a time'
    : kindOf(resource).kind === 'Plan'
      ? 'name manifests in the "files" of a step, and give the Plan alone'
      : 'move it to a file of its own, and apply that with kubectl first';
  throw refusal(other.locate, `this cannot be deployed together with ${which}; ${advice}`);
}

function named({ value, locate }: Sourced, options: InputOptions): Sourced<KubeObject> {
  const resource = value as KubeObject;
  const written: unknown = resource.metadata ?? {};
  if (!isMapping(written)) return { value: resource, locate };
  const name = options.name ?? written.name;
  const namespace = options.namespace ?? (written.namespace || (options.defaultNamespace ?? 'default'));
  return {
    value: { ...resource, metadata: { ...written, name, namespace } as KubeObject['metadata'] },
    locate(problem) {
      const [root, field] = problem.path ?? [];
      const overridden = root === 'metadata' && (field === 'name' || field === 'namespace');
      const given = overridden ? options[field] : undefined;
      if (given === undefined) return locate(problem);
      return { message: `the release's ${field} ${JSON.stringify(given)} ${problem.message}` };
    },
  };
}

function planOfManifests(objects: Sourced[], options: InputOptions): Sourced<KubeObject> {
  const [first] = objects;
  if (first && isResourceWithOptions(first.value))
    throw refusal(
      first.locate,
      "this is a workflow's input, for Temporal's CLI or UI; give the file that it was printed from",
    );
  if (options.name === undefined && first) {
    const { apiVersion, kind } = kindOf(first);
    const what = kind && apiVersion ? `${kind} of ${apiVersion}` : 'a document without apiVersion and kind';
    const advice = 'to deploy plain manifests, name their release with --name';
    throw refusal(first.locate, `${what} is neither a Plan nor a blueprint's kind; ${advice}`);
  }
  const pathless: Locate = ({ message }) => ({ message });
  const drafts = [ofManifests({ fields: { name: 'manifests', ...options.step }, objects, locate: pathless })];
  const plan = { apiVersion: PLAN_API_VERSION, kind: 'Plan', spec: { steps: drafts.map(stepOf) } };
  return named({ value: plan, locate: locatorOf(drafts, pathless) }, options);
}
