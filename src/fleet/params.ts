import { mapValues, valueAt } from '../collections.js';
import { credentialsOf } from '../helm/secrets.js';
import { pathFrom } from '../input/files.js';
import { readParams, withSecretsMarked } from '../input/values.js';
import { merged, pathIn, typed, withValueAt } from '../plan/merging.js';
import { startsWith, withOverrides } from '../plan/overrides.js';
import { bare, isDecrypted } from '../plan/parameters.js';
import { within } from '../plan/sourced.js';
import { suggestion } from '../plan/suggest.js';
import { isMapping } from '../protocol/objects.js';
import { refuse, type Locate, type Problem } from '../protocol/problems.js';
import { targetOptionsOf } from '../rollouts/request.js';
import type { Declarations, Deployment, Place } from './places.js';
import type { FleetRelease } from './schema.js';

export type Params = Record<string, unknown>;

/** What a command says about parameters. */
export interface ParamRequest {
  params?: Params;
  /** As `--set` gives them. For a chart, `3` and `true` are then no text. */
  set?: Record<string, string>;
  /** Those that were given earlier, and are to be kept no longer. */
  unset?: string[];
}

/** The parameters of a release with a `chart` are that chart's values. Each is set apart, so that it can be unset. */
export function givenFor({ chart }: FleetRelease, { params = {}, set = {} }: ParamRequest): Params {
  if (!chart) return { ...params, ...set };
  const leavesIn = ([key, value]: [string, unknown], isSecret = false): [string, unknown][] => {
    if (isDecrypted(value)) return leavesIn([key, value.decrypted], true);
    if (!isMapping(value) || Object.keys(value).length === 0) return [[key, isSecret ? { decrypted: value } : value]];
    return Object.entries(value).flatMap(([name, each]) => leavesIn([`${key}.${escaped(name)}`, each], isSecret));
  };
  return Object.fromEntries(
    [...Object.entries(params), ...Object.entries(mapValues(set, typed))].flatMap((each) => leavesIn(each)),
  );
}

/** Parts what travels and is kept from what is secret. */
export function separateSecrets(
  { chart }: FleetRelease,
  { parameters }: Declarations,
  given: Params,
): [kept: Params, secret: Params] {
  const isSecret = ([key, value]: [string, unknown]): boolean => {
    const path = pathIn(key);
    if (isDecrypted(value)) return true;
    return chart
      ? credentialsOf({
          name: '',
          values: { [String(path.at(-1))]: typeof value === 'number' ? String(value) : value },
        }).length > 0
      : parameters[String(path[0])]?.secret === true;
  };
  const all = Object.entries(given);
  return [Object.fromEntries(all.filter((each) => !isSecret(each))), Object.fromEntries(all.filter(isSecret))];
}

/** What the Fleet file and its values files say for an environment. The file's own `params` win. */
export async function environmentParamsOf(
  { fleet, release, environment }: Deployment,
  warn?: (found: Problem[]) => void,
): Promise<Params> {
  const { params = {}, values = [] } = release.environments?.[environment.name] ?? {};
  const namedAt = (index: number): Locate =>
    within(
      fleet.locate,
      'spec',
      'releases',
      fleet.spec.releases.indexOf(release),
      'environments',
      environment.name,
      'values',
      index,
    );
  const fromFiles = await readParams(
    { set: [], values: values.map((path) => pathFrom(fleet.baseDir, path)) },
    { namedAt, warn },
  );
  const exact = Object.fromEntries(
    Object.entries(fromFiles).map(([key, value]) => [release.chart ? escaped(key) : key, value]),
  );
  return layered(
    release,
    givenFor(release, { params: exact }),
    givenFor(release, { params: withSecretsMarked(params, fleet.decrypted) }),
  );
}

/** A target's parameters reach only the releases that declare them. */
export function targetParamsOf({ fleet }: Deployment, { parameters }: Declarations, place: Place): Params {
  const all = withSecretsMarked(targetOptionsOf(place, 0).params ?? {}, fleet.decrypted);
  return Object.fromEntries(Object.entries(all).filter(([key]) => Object.hasOwn(parameters, String(pathIn(key)[0]))));
}

/** So a misspelt one would have no effect, and nobody would know. */
export function nearMissesIn({ parameters }: Declarations, { params = {} }: Place): Problem[] {
  return Object.keys(params).flatMap((key) => {
    const name = String(pathIn(key)[0]);
    const hint =
      !Object.hasOwn(parameters, name) &&
      suggestion(
        name,
        Object.keys(parameters).filter((each) => !(each in params)),
      );
    return hint ? { message: `the target's parameter "${name}" is not declared, so it has no effect${hint}` } : [];
  });
}

/** Later layers win. */
export function layered({ chart }: FleetRelease, ...layers: Params[]): Params {
  const over = (below: Params, above: Params): Params => ({ ...without(below, Object.keys(above)), ...above });
  return layers.reduce(chart ? over : withOverrides, {});
}

export function without(params: Params, names: string[]): Params {
  return Object.fromEntries(Object.entries(params).filter(([key]) => !isAmong(names, key)));
}

/** Whether a parameter is one of these, or a field of one. */
export function isAmong(names: string[], key: string): boolean {
  return names.some((name) => startsWith(pathIn(key), pathIn(name)));
}

export function chartValuesOf(base: Params, params: Params): Params {
  return Object.entries(params).reduce((values, [key, given]) => {
    const [path, value] = [pathIn(key), bare(given)];
    return (
      (withValueAt(values, path, merged(valueAt(values, path), value)) as Params | undefined) ??
      refuse(`the chart's values have no place for "${key}"`)
    );
  }, base);
}

function escaped(key: string): string {
  return key.replace(/[.[\\]/g, '\\$&');
}
