import { isDeepStrictEqual } from 'node:util';
import { asJson, valueAt } from '../../collections.js';
import type { ChartFiles } from '../../helm/archive.js';
import type { Values } from '../../helm/helm-releases.js';
import { filesOf, readDeployed, type HelmReleaseName } from '../../helm/helm-releases.js';
import { separateSecretValues } from '../../helm/secrets.js';
import { merged } from '../../plan/merging.js';
import { safeName } from '../../plan/names.js';
import { PLAN_API_VERSION } from '../../plan/schema.js';
import { isMapping } from '../../protocol/objects.js';
import type { FleetRelease } from '../schema.js';

/** A Helm release in one cluster. */
export interface Installed extends HelmReleaseName, Awaited<ReturnType<typeof readDeployed>> {
  context: string;
  /** Set if its chart cannot be taken from Helm's record. */
  repository?: string;
}

/** A release of a Fleet, and the files of its folder. */
export interface ImportedEntry {
  release: FleetRelease;
  folder: string;
  files: Record<string, unknown>;
  charts: Map<string, ChartFiles>;
}

export const SECRET_SUFFIX = '.secret.yaml';

/** `installs` are by environment. What they have in common is written once. */
export function entryOf(name: string, installs: Map<string, Installed>, environments: string[]): ImportedEntry {
  const folder = `releases/${name}`;
  const all = [...installs].map(([environment, installed]) => {
    const params: Values = {};
    return { environment, installed, ...partsOf(installed), params };
  });
  const parameters: Record<string, object> = {};
  /** The value itself if every environment has the same, and else a parameter. */
  const shared = (
    parameter: string,
    valueOf: (each: (typeof all)[number]) => string | undefined,
  ): string | undefined => {
    const values = all.map(valueOf);
    if (new Set(values).size === 1) return values[0];
    parameters[parameter] = { type: 'string', default: values[0] ?? '' };
    for (const [index, each] of all.entries())
      if (values[index] !== values[0]) each.params[parameter] = values[index] ?? '';
    return `\${params.${parameter}}`;
  };

  const common = commonTo(all.map(({ plain }) => plain));
  const own = all.map(({ plain }) => beyond(common, plain));
  const files: ImportedEntry['files'] = { 'values.yaml': common };
  const differs = own.some((values) => Object.keys(values).length > 0);
  for (const [index, { environment }] of differs ? all.entries() : []) files[`values.${environment}.yaml`] = own[index];

  // A secret, or an integer that a file would turn into a float, is a parameter for the key at the top of its values.
  const values: Values = {};
  const secrets = all.map((): Values => ({}));
  for (const key of new Set(all.flatMap(({ secret, integers }) => Object.keys({ ...secret, ...integers })))) {
    const [parameter, isSecret] = [`values-${safeName(key, 50)}`, all.some(({ secret }) => key in secret)];
    const given = all.map(({ secret, integers }) =>
      key in integers ? merged(secret[key], integers[key]) : secret[key],
    );
    const type = typeOf(given.find((each) => each !== undefined));
    parameters[parameter] = { type, ...(isSecret && { secret: true }) };
    values[key] = `\${params.${parameter}}`;
    for (const [index, { params, plain, installed }] of all.entries()) {
      const otherwise =
        type === 'object' ? {} : (plain[key] ?? valueAt(installed.content.chart.values, [key]) ?? BLANKS[type]);
      const isHidden = isSecret && given[index] !== undefined;
      Object.assign(isHidden ? (secrets[index] as Values) : params, { [parameter]: given[index] ?? otherwise });
    }
  }

  const charts = new Map<string, ChartFiles>();
  const repository = all.find(({ installed }) => installed.repository)?.installed.repository;
  const extracted = ({ installed: { content } }: (typeof all)[number]): string => {
    const chart = filesOf(content.chart);
    const known = [...charts].find(([, other]) => isDeepStrictEqual(other, chart))?.[0];
    const path = known ?? (charts.size === 0 ? 'chart' : `chart-${charts.size + 1}`);
    charts.set(path, chart);
    return `./${path}`;
  };
  const reference = repository
    ? {
        name: shared('chart', ({ installed }) => installed.content.chart.metadata.name),
        repository,
        version: shared('chartVersion', ({ installed }) => installed.content.chart.metadata.version),
      }
    : { name: shared('chart', extracted) };
  const isElsewhere = all.some(
    ({ installed: { content, namespace } }) => (content.namespace ?? namespace) !== namespace,
  );
  const step = {
    name,
    namespace: isElsewhere
      ? shared('namespace', ({ installed }) => installed.content.namespace ?? installed.namespace)
      : undefined,
    chart: {
      ...reference,
      releaseName: all[0]?.installed.releaseName,
      valuesFiles: [
        'values.yaml',
        ...(differs ? [`values.${shared('environment', ({ environment }) => environment)}.yaml`] : []),
      ],
      values: Object.keys(values).length > 0 ? values : undefined,
    },
  };
  // A Plan without parameters has no placeholders, and so no escapes.
  for (const path of unlessEmpty(parameters) ? Object.keys(files) : []) files[path] = asLiteral(files[path]);
  files['plan.yaml'] = {
    apiVersion: PLAN_API_VERSION,
    kind: 'Plan',
    metadata: { name },
    spec: { parameters: unlessEmpty(parameters), steps: [step] },
  };

  const namespace = all[0]?.installed.namespace;
  const settings = environments.flatMap((environment): [string, object][] => {
    const index = all.findIndex((each) => each.environment === environment);
    const [found, secret] = [all[index], unlessEmpty(secrets[index] ?? {})];
    if (!found) return [[environment, { enabled: false }]];
    if (secret) files[environment + SECRET_SUFFIX] = secret;
    const { installed, params } = found;
    const fields = asJson({
      namespace: installed.namespace === namespace ? undefined : installed.namespace,
      params: unlessEmpty(params),
      values: secret && [`${folder}/${environment}${SECRET_SUFFIX}`],
    });
    return unlessEmpty(fields) ? [[environment, fields]] : [];
  });
  return {
    release: {
      name,
      source: `${folder}/plan.yaml`,
      namespace,
      environments: unlessEmpty(Object.fromEntries(settings)),
    },
    folder,
    files,
    charts,
  };
}

const BLANKS = { string: '', number: 0, array: [] };

function typeOf(value: unknown): 'object' | keyof typeof BLANKS {
  if (typeof value === 'object') return Array.isArray(value) ? 'array' : 'object';
  return typeof value === 'number' ? 'number' : 'string';
}

function partsOf({ content, integers, rest }: Installed): { plain: Values; secret: Values; integers: Values } {
  const manifests = [content.manifest, ...(content.hooks ?? []).map(({ manifest }) => manifest)].join('\n---\n');
  const [[secret, plain], [hidden, shown]] = [
    separateSecretValues(rest, manifests),
    separateSecretValues(integers, manifests),
  ];
  return { plain, secret: merged(secret, hidden) as Values, integers: shown };
}

function commonTo([first = {}, ...others]: Values[]): Values {
  return Object.fromEntries(
    Object.entries(first).flatMap(([key, value]): [string, unknown][] => {
      const all = [value, ...others.map((each) => each[key])];
      if (all.every((each) => isDeepStrictEqual(each, value))) return [[key, value]];
      const inner = all.every(isMapping) ? unlessEmpty(commonTo(all)) : undefined;
      return inner ? [[key, inner]] : [];
    }),
  );
}

function beyond(common: Values, values: Values): Values {
  return Object.fromEntries(
    Object.entries(values).flatMap(([key, value]): [string, unknown][] => {
      if (isDeepStrictEqual(common[key], value)) return [];
      return [[key, isMapping(value) && isMapping(common[key]) ? beyond(common[key], value) : value]];
    }),
  );
}

function unlessEmpty<Mapping extends object>(mapping: Mapping): Mapping | undefined {
  return Object.keys(mapping).length > 0 ? mapping : undefined;
}

/** Values in which no text is taken for a placeholder. */
function asLiteral(values: unknown): unknown {
  return JSON.parse(JSON.stringify(values).replaceAll('${params.', '$$$&'));
}
