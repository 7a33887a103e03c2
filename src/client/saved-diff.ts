import * as z from 'zod';
import { mapValues, remembered, valueAt } from '../collections.js';
import type { Source } from '../engine/decide/goal.js';
import { slowDigestOf } from '../engine/decide/review.js';
import { maskOf } from '../engine/model/mask.js';
import { mayMakeSecrets } from '../helm/secrets.js';
import type { Diff } from '../inspect/diff.js';
import { parse } from '../plan/issues.js';
import { isSecret } from '../plan/late-values.js';
import { merged } from '../plan/merging.js';
import { bare } from '../plan/parameters.js';
import { PLAN_API_VERSION, type Chart } from '../plan/schema.js';
import { isMapping, type KubeObject } from '../protocol/objects.js';
import { dnsLabel, fieldPath, type DeployOptions } from '../protocol/options.js';
import { formatPath, refuseAny, type Path } from '../protocol/problems.js';
import { ClusterAccess } from './cluster.js';
import type { Loaded } from './inputs.js';
import type { Previews, Request } from './previews.js';

const schema = z.strictObject({
  apiVersion: z.literal(PLAN_API_VERSION),
  kind: z.literal('SavedDiff'),
  metadata: z.strictObject({ name: dnsLabel, namespace: dnsLabel }),
  /** For people and their tools. A deploy does not read it. */
  diff: z.custom<Diff>(isMapping),
  /** They are checked like any others when the run starts. */
  options: z.looseObject({ reviewed: z.looseObject({ revision: z.int(), salt: z.string(), digest: z.string() }) }),
  commit: z.string().optional(),
  /** Where secrets that are no parameters are read again. */
  files: z.array(z.string()),
  /** Each has `null` in its place in the source. */
  secrets: z.array(z.strictObject({ path: fieldPath, digest: z.string() })),
  source: z.strictObject({ resource: z.looseObject({}), params: z.record(z.string(), z.unknown()) }),
});

/** A change that has been reviewed: its whole input, less the secrets, and a digest of what it does. */
export type SavedDiff = Omit<z.output<typeof schema>, 'options'> & {
  options: DeployOptions & Required<Pick<DeployOptions, 'reviewed'>>;
};

export function isSavedDiff({ apiVersion, kind }: Pick<KubeObject, 'apiVersion' | 'kind'>): boolean {
  return apiVersion === PLAN_API_VERSION && kind === 'SavedDiff';
}

export function readSavedDiff(resource: unknown): SavedDiff {
  return parse(schema, resource);
}

export async function saveDiff(
  { cluster, previews }: { cluster: ClusterAccess; previews: Previews },
  loaded: Loaded,
  request: Request & { options: DeployOptions },
  commit?: string,
): Promise<SavedDiff> {
  const { diff, review, secrets } = await previews.diff(request);
  const { params, by, note, commit: given, ...options } = request.options;
  const reviewed = review();
  return {
    apiVersion: PLAN_API_VERSION,
    kind: 'SavedDiff',
    metadata: loaded.reading.release,
    commit,
    diff: { ...diff, warnings: [...loaded.warnings, ...diff.warnings] },
    options: { ...options, cluster: options.cluster ?? (await cluster.identity()), reviewed },
    ...withoutSecrets(loaded, reviewed.salt, secrets),
  };
}

/** Takes every secret out of a source, and leaves a digest of it. */
export function withoutSecrets(
  { resource, params = {}, files = [] }: Pick<Loaded, 'resource' | 'params' | 'files'>,
  salt: string,
  secrets: string[],
): Pick<SavedDiff, 'source' | 'secrets' | 'files'> {
  const digestOf = digestsWith(salt);
  const [mask, exact] = [maskOf(secrets), new Set(secrets)];
  const taken: SavedDiff['secrets'] = [];
  const holdsSecret = (value: unknown, isInSecret: boolean): boolean => {
    if (isMapping(value)) return Object.keys(value).some((key) => mask(key) !== key);
    if (typeof value !== 'string' && typeof value !== 'number') return false;
    const text = String(value);
    // A chart may encode a value at will, so all that a Secret spells out is taken.
    if (isInSecret) return text !== '' && !/^\$\{[\w.-]+\}$/.test(text);
    return exact.has(text) || mask(text) !== text;
  };
  const take = (value: unknown, at: Path): null => {
    taken.push({ path: at, digest: digestOf(value) });
    return null;
  };
  // A chart may build its Secrets from any of its values and files, so if it may make one, none of them is kept.
  const isChartWithSecrets = (value: unknown, at: Path): boolean =>
    at.at(-1) === 'chart' && at.at(-3) === 'steps' && mayMakeSecrets(value as Chart);
  const strip = (value: unknown, at: Path, isInSecret = false): unknown => {
    if (holdsSecret(value, isInSecret) || isChartWithSecrets(value, at)) return take(value, at);
    if (Array.isArray(value)) return value.map((item, index) => strip(item, [...at, index]));
    if (!isMapping(value)) return value;
    const stripField = (field: unknown, key: string): unknown => {
      const isData = isSecret(value as KubeObject) && (key === 'data' || key === 'stringData') && isMapping(field);
      if (!isData || holdsSecret(field, false)) return strip(field, [...at, key]);
      return mapValues(field, (each, name) => strip(each, [...at, key, name], true));
    };
    return mapValues(value, stripField);
  };
  // A parameter is given again whole.
  const stripParameter = (value: unknown, name: string): unknown =>
    leavesOf(value).some((leaf) => holdsSecret(leaf, false)) ? take(comparable(value), ['params', name]) : value;
  const source = {
    resource: mapValues(resource, (field, key) => strip(field, ['resource', key])),
    params: mapValues(params, stripParameter),
  };
  const isInFiles = taken.some(({ path }) => path[0] === 'resource');
  if (isInFiles && files.length === 0)
    refuseAll([
      'this input spells out secrets, which a saved diff must read again; give it as files, or use secret parameters',
    ]);
  return { files: isInFiles ? files : [], secrets: taken, source };
}

/**
 * The source that was reviewed, with its secrets from `given` and from the resource that `reread` returns.
 * Any that is missing or differs is refused.
 */
export async function withSecrets(
  saved: SavedDiff,
  given: Record<string, unknown>,
  reread: (params: Record<string, unknown>) => Promise<unknown>,
): Promise<Required<Source>> {
  const { source, secrets } = saved;
  const filled = structuredClone(source);
  const digestOf = digestsWith(saved.options.reviewed.salt);
  const differs = (value: unknown, digest: string): boolean => digestOf(value) !== digest;
  const secretParams = secretParamsOf(saved);
  // Of a map, a part may be given.
  const isNews = (name: string): boolean =>
    JSON.stringify(merged(source.params[name], given[name])) !== JSON.stringify(source.params[name]);
  refuseAll([
    ...[...secretParams].flatMap(([name, digest]) => {
      if (!Object.hasOwn(given, name))
        return `parameter ${name} is secret, so the saved diff lacks it; give it again (--set ${name}=VALUE)`;
      return differs(comparable(given[name]), digest) ? `parameter ${name} is not the value that was reviewed` : [];
    }),
    ...Object.keys(given)
      .filter((name) => !secretParams.has(name) && isNews(name))
      .map((name) => `parameter ${name} is not the value that was reviewed; a saved diff takes only its secrets again`),
  ]);
  for (const name of secretParams.keys()) filled.params[name] = given[name];

  const inFiles = secrets.filter(({ path }) => path[0] === 'resource');
  const fresh = inFiles.length > 0 ? { resource: await reread(filled.params) } : {};
  const changed = inFiles.flatMap(({ path, digest }) => {
    const [value, parent] = [valueAt(fresh, path), valueAt(filled, path.slice(0, -1))];
    if (value === undefined || typeof parent !== 'object' || parent === null || differs(value, digest))
      return `the secret at ${formatPath(path.slice(1))} is not the value that was reviewed`;
    Object.defineProperty(parent, String(path.at(-1)), {
      value,
      enumerable: true,
      writable: true,
      configurable: true,
    });
    return [];
  });

  refuseAll(changed);
  return filled;
}

/** The digests of the parameters that must be given again. */
export function secretParamsOf({ secrets }: Pick<SavedDiff, 'secrets'>): Map<string, string> {
  return new Map(
    secrets.filter(({ path }) => path[0] === 'params').map(({ path, digest }) => [String(path[1]), digest]),
  );
}

/** One secret may stand in many places, and each digest takes a while. */
function digestsWith(salt: string): (value: unknown) => string {
  const digests = new Map<unknown, string>();
  return (value) => remembered(digests, value, () => slowDigestOf(salt, value));
}

/** A value is the same whether it came from a SOPS file or from `--set`, and as a number or as its digits. */
function comparable(given: unknown): unknown {
  const value = bare(given);
  return typeof value === 'number' ? String(value) : value;
}

function leavesOf(value: unknown): unknown[] {
  return typeof value === 'object' && value !== null ? [value, ...Object.values(value).flatMap(leavesOf)] : [value];
}

function refuseAll(messages: string[]): void {
  refuseAny(messages.map((message) => ({ message })));
}
