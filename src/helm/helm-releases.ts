import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { asJson } from '../collections.js';
import type { Kube } from '../kube/kube.js';
import { safeName } from '../plan/names.js';
import { PLAN_API_VERSION } from '../plan/schema.js';
import { toYaml } from '../plan/yaml/index.js';
import { labelOf, refOf, type KubeObject } from '../protocol/objects.js';
import { InvalidInput, refuse } from '../protocol/problems.js';
import { writeChart, type ChartFiles } from './archive.js';
import { asFloatText, separateIntegers } from './numbers.js';

export type Values = Record<string, unknown>;

export interface HelmReleaseName {
  releaseName: string;
  namespace: string;
}

/** One revision in Helm's own history, which is a Secret. */
export interface HelmRecord {
  secret: KubeObject;
  version: number;
  status: string;
}

/** The part of a record's content that we read. Helm leaves out the chart's subcharts. */
export interface HelmRelease {
  /** Where its objects are. Flux keeps the record in another namespace. */
  namespace?: string;
  config?: Record<string, unknown> | null;
  chart: {
    metadata: { name: string; version: string; dependencies?: { name: string; repository?: string }[] };
    values?: unknown;
    schema?: string | null;
    templates?: { name: string; data: string | null }[] | null;
    files?: { name: string; data: string | null }[] | null;
  };
  manifest?: string;
  hooks?: { manifest?: string }[] | null;
}

/** The records of a chart, in its own namespace or in `home`. */
export async function helmRecordsOf(kube: Kube, chart: HelmReleaseName, home: string): Promise<HelmRecord[]> {
  for (const namespace of new Set([chart.namespace, home])) {
    const records = await recordsIn(kube, { ...chart, namespace });
    const last = records.at(-1);
    if (last && ((await contentOf(kube, last)).namespace ?? namespace) === chart.namespace) return records;
  }
  return [];
}

/** Oldest first, and without their content. */
async function recordsIn(kube: Kube, { releaseName, namespace }: HelmReleaseName): Promise<HelmRecord[]> {
  const secrets = await kube.list({
    apiVersion: 'v1',
    kind: 'Secret',
    namespace,
    labelSelector: 'owner=helm',
    metadataOnly: true,
  });
  return secrets
    .filter(({ metadata }) => metadata.labels?.name === releaseName)
    .map(({ metadata }) => ({
      secret: { apiVersion: 'v1', kind: 'Secret', metadata },
      version: Number(metadata.labels?.version),
      status: metadata.labels?.status ?? '',
    }))
    .sort((a, b) => a.version - b.version);
}

async function contentOf(kube: Kube, { secret }: HelmRecord): Promise<HelmRelease> {
  const { release = '' } = ((await kube.get(refOf(secret)))?.data ?? {}) as { release?: string };
  try {
    // Helm encodes its record, and the Secret does so again.
    const compressed = Buffer.from(Buffer.from(release, 'base64').toString(), 'base64');
    return JSON.parse(gunzipSync(compressed).toString()) as HelmRelease;
  } catch {
    throw new InvalidInput([{ message: `${labelOf(secret)} is not a record that Helm 3 or 4 wrote` }]);
  }
}

export interface ImportOptions {
  /** Where the files go. The working folder by default. */
  out?: string;
  /** A path or a reference. Without it or `repository`, the chart is taken from Helm's record. */
  chart?: string;
  repository?: string;
}

/** Every Helm release of a namespace, or of all, by the namespace of its records. */
export async function listHelmReleases(kube: Kube, namespace?: string): Promise<HelmReleaseName[]> {
  const secrets = await kube.list({
    apiVersion: 'v1',
    kind: 'Secret',
    namespace,
    labelSelector: 'owner=helm',
    metadataOnly: true,
  });
  const all = secrets.map(({ metadata }) => ({
    releaseName: metadata.labels?.name ?? '',
    namespace: metadata.namespace ?? '',
  }));
  return [...new Map(all.map((each) => [`${each.namespace}/${each.releaseName}`, each])).values()];
}

export function cannotImport({ namespace, releaseName }: HelmReleaseName, why: string): never {
  refuse(`cannot import the Helm release ${namespace}/${releaseName}: ${why}`);
}

/** The revision that Helm has deployed. `integers` are the values that must not go into a file, and `rest` the others. */
export async function readDeployed(
  kube: Kube,
  helm: HelmReleaseName,
): Promise<{ content: HelmRelease; integers: Values; rest: Values }> {
  const records = await recordsIn(kube, helm);
  const last = records.at(-1) ?? cannotImport(helm, 'there is none; "helm list -A" shows those that there are');
  if (last.status.startsWith('pending')) cannotImport(helm, `it is ${last.status}, so Helm may still be at work on it`);
  const deployed =
    records.findLast(({ status }) => status === 'deployed') ??
    cannotImport(helm, `it is ${last.status}, and has no deployed revision`);
  const content = await contentOf(kube, deployed);
  // The record does not say which numbers came from --set, but the manifest shows those that did not.
  const [integers, rest] = separateIntegers(content.config ?? {}, (number) => {
    const isInteger = !content.manifest?.includes(asFloatText(number));
    if (isInteger && !Number.isSafeInteger(number))
      cannotImport(helm, 'a number among its values has more digits than a Plan can hold');
    return isInteger;
  });
  return { content, integers, rest };
}

/** Writes a Plan and the values of the revision that Helm has deployed. It overwrites nothing. */
export async function importRelease(
  kube: Kube,
  helm: HelmReleaseName,
  { out = '.', ...source }: ImportOptions,
): Promise<string[]> {
  const { releaseName, namespace } = helm;
  const refuse = (why: string): never => cannotImport(helm, why);
  const { content, integers: values, rest: inFile } = await readDeployed(kube, helm);

  const { chart, namespace: target = namespace } = content;
  const hasValues = Object.keys(values).length > 0;

  const name = safeName(releaseName);
  const [planFile, valuesFile, chartFolder] = [`${name}.plan.yaml`, `${name}.values.yaml`, `${name}.chart`];
  const isExtracted = !source.chart && !source.repository;
  if (isExtracted && hasSubcharts(content))
    refuse(
      `Helm's record lacks the subcharts of ${chart.metadata.name} ${chart.metadata.version}, and where it came from; pass --repository or --chart`,
    );
  const paths = [planFile, valuesFile, ...(isExtracted ? [chartFolder] : [])].map((file) => join(out, file));
  for (const path of paths) if (existsSync(path)) refuse(`${path} exists already`);

  const isLocal = source.chart && !source.repository && existsSync(source.chart);
  const reference = isExtracted
    ? { name: `./${chartFolder}` }
    : isLocal
      ? { name: relative(out, source.chart ?? '') || '.' }
      : { name: source.chart ?? chart.metadata.name, repository: source.repository, version: chart.metadata.version };
  const step = {
    name,
    ...(target !== namespace && { namespace: target }),
    chart: { ...reference, releaseName, valuesFiles: [valuesFile], ...(hasValues && { values }) },
  };
  const plan = { apiVersion: PLAN_API_VERSION, kind: 'Plan', metadata: { name, namespace }, spec: { steps: [step] } };
  await mkdir(out, { recursive: true });
  if (isExtracted) await writeChart(filesOf(chart), join(out, chartFolder));
  // Values often hold passwords.
  await writeFile(join(out, valuesFile), toYaml(inFile), { mode: 0o600 });
  await writeFile(join(out, planFile), toYaml(asJson(plan)), hasValues ? { mode: 0o600 } : {});
  return paths;
}

/** A subchart need not be declared, so the manifest is asked too. */
export function hasSubcharts({ chart, manifest = '' }: HelmRelease): boolean {
  return Boolean(chart.metadata.dependencies?.length) || /^# Source: [^/]+\/charts\//m.test(manifest);
}

export function filesOf({ metadata, values, schema, templates, files }: HelmRelease['chart']): ChartFiles {
  const encoded = (data: unknown): string => Buffer.from(toYaml(data)).toString('base64');
  return {
    ...Object.fromEntries([...(files ?? []), ...(templates ?? [])].map(({ name, data }) => [name, data ?? ''])),
    'Chart.yaml': encoded(metadata),
    'values.yaml': encoded(values ?? {}),
    ...(schema && { 'values.schema.json': schema }),
  };
}
