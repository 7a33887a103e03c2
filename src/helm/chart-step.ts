import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Past } from '../plan/charts.js';
import { shortDigest } from '../plan/names.js';
import { fillOutputs, outputsSeenFrom } from '../plan/step-outputs.js';
import { chartSchema, dnsLabel, type Chart, type RenderedChart } from '../plan/schema.js';
import { isMapping, keyOf } from '../protocol/objects.js';
import { pathFrom } from '../input/files.js';
import { ProgramFailed } from '../programs.js';
import { fromRendering, refusal, within, type Locator, type Sourced } from '../plan/sourced.js';
import type { Draft, StepContext } from '../input/steps.js';
import { fetchChart, type ChartFiles, type ChartSource } from './archive.js';
import type { ClusterView } from './cluster-view.js';
import type { Action } from './phases.js';
import { documentsIn, encodeOutput, objectsIn, type Document } from './output.js';
import { ChartRenderer, renderOffline, type ChartRequest, type Rendering } from './render.js';
import { definitionsOf } from './template.js';

/** A step's chart, with its parameters filled in. */
export interface ChartUse {
  chart: Chart;
  step: string;
  namespace: string;
  locate: Locator;
  /** Whether the step waits for anything, which may change what the chart sees. */
  waits: boolean;
}

export interface RenderedStep {
  action: Action;
  /** From the chart's `crds/` folders. */
  definitions: Sourced[];
  /** From its templates, hooks included. */
  objects: Sourced[];
  /** Absent without a cluster. */
  record?: Omit<RenderedChart, 'links' | 'ownObjects'>;
}

/** Nothing if the step has no chart, or is too malformed to render it. Validation then says why. */
export function chartUseOf(
  { fields, locate }: Draft,
  { parameters, namespace: fallback }: StepContext,
): ChartUse | undefined {
  if (fields.chart === undefined || (fields.objects !== undefined && !Array.isArray(fields.objects))) return undefined;
  const filled = parameters.fill({ name: fields.name, namespace: fields.namespace, chart: fields.chart }, locate);
  const chart = chartSchema.safeParse(filled.chart).data;
  const namespace = dnsLabel.safeParse(filled.namespace ?? fallback).data;
  if (!chart || !namespace || typeof filled.name !== 'string') return undefined;
  const waits = [fields.needs, fields.waitFor].some((list) => Array.isArray(list) && list.length > 0);
  return { chart, step: filled.name, namespace, locate: within(locate, 'chart'), waits: waits && !fields.forEach };
}

export async function renderStep(
  use: ChartUse,
  context: StepContext,
  cluster?: { view: ClusterView; past: Past },
): Promise<RenderedStep> {
  const { parameters, reader } = context;
  const { chart, step, namespace } = use;
  const source = sourceOf(use, context.baseDir);
  const nameOf = (path: string): string => templateName(path, source.local);
  const sourced = (documents: Document[]): Sourced[] =>
    reader.objectsIn(documents.map(({ path, value }) => fromRendering(parameters.escape(value), nameOf(path))));
  try {
    const [values, files] = [await valuesOf(use, context), await fetchChart(source)];
    // Other steps' outputs are as they last were. The worker renders again if they turn out otherwise.
    const known = outputsSeenFrom(
      (context.within ?? []).map(({ name }) => name),
      cluster?.past.outputs ?? {},
    );
    const { filled } = fillOutputs(values, new Set(Object.keys(known)), known);
    const request = {
      files,
      values: filled,
      releaseName: chart.releaseName ?? step,
      namespace,
      step,
      nameOf,
      env: process.env,
    };
    const definitions = documentsIn(await definitionsOf(request, cluster?.view), nameOf, reader.warnings);
    const online = cluster && (await renderInCluster(request, cluster.view.with(objectsIn(definitions)), cluster.past));
    const { action, output, warnings } = online ?? (await renderOffline(request));
    reader.warnings.push(...warnings);
    const rendered = {
      action,
      definitions: sourced(withoutCopies(definitions, output.documents)),
      objects: sourced(output.documents),
    };
    if (!online) return rendered;

    const { state, hasStandIns } = online;
    const usesOutputs = JSON.stringify(values).includes('${steps.');
    const dependsOnSteps = usesOutputs || (use.waits && readsCluster(files, values));
    const again = {
      files,
      values: parameters.escape(values),
      ...(usesOutputs && { renderedWith: shortDigest(JSON.stringify(filled), 32) }),
      ...(hasStandIns && { isRequired: true }),
    };
    const record = { step, releaseName: request.releaseName, namespace, ...state, output: encodeOutput(output) };
    return { ...rendered, record: dependsOnSteps || hasStandIns ? { ...record, source: again } : record };
  } catch (error) {
    throw error instanceof ProgramFailed ? refusal(use.locate, parameters.mask(error.message)) : error;
  }
}

/** A chart may insist on a value that an earlier step has yet to make. It gets a stand-in, which is never deployed. */
async function renderInCluster(
  request: ChartRequest,
  view: ClusterView,
  past: Past,
): Promise<Rendering & { hasStandIns?: true }> {
  try {
    return await new ChartRenderer(request, view, past).render();
  } catch (error) {
    const patient = error instanceof ProgramFailed && view.withStandIns();
    if (!patient) throw error;
    return { ...(await new ChartRenderer(request, patient, past).render()), hasStandIns: true };
  }
}

/** Subcharts often ship one CRD each. As under Helm, the copy nearest to the parent chart counts. */
function withoutCopies(definitions: Document[], templates: Document[]): Document[] {
  const depthOf = ({ path }: Document): number => path.split('/charts/').length;
  const firstCopies = new Map<unknown, Document>();
  for (const document of [...templates, ...definitions.toSorted((a, b) => depthOf(a) - depthOf(b))]) {
    const id = objectsIn([document]).map(keyOf)[0] ?? document;
    if (!firstCopies.has(id)) firstCopies.set(id, document);
  }
  const wanted = new Set(firstCopies.values());
  return definitions.filter((document) => wanted.has(document));
}

/** Values count too, since a chart may run them as templates. */
function readsCluster(files: ChartFiles, values: unknown[]): boolean {
  const templates = Object.entries(files).filter(([path]) => /templates\/|values\.yaml$/.test(path));
  const texts = [JSON.stringify(values), ...templates.map(([, content]) => Buffer.from(content, 'base64').toString())];
  return texts.some((text) => /\{\{[^}]*(\blookup\s|\.APIVersions\b)/.test(text));
}

function sourceOf({ chart: { name, repository, version }, locate }: ChartUse, baseDir: string): ChartSource {
  if (repository?.startsWith('oci://')) return { chart: `${repository.replace(/\/+$/, '')}/${name}`, version };
  if (repository || /^\w+:\/\//.test(name)) return { chart: name, repository, version };
  const local = pathFrom(baseDir, name);
  if (existsSync(local)) return { chart: resolve(local), local };
  // This may be a repository that the user has added to Helm, unless Helm would find a folder of that name.
  if (/^\w[\w.-]*\/[\w.-]+$/.test(name) && !existsSync(name)) return { chart: name, version };
  throw refusal(within(locate, 'name'), `there is no chart at ${local}; for one in a repository, add "repository"`);
}

/** The template's own file where there is one to open, else Helm's name for it. */
function templateName(path: string, local?: string): string {
  const file = local && join(local, path.slice(path.indexOf('/')));
  return file && existsSync(file) ? file : path;
}

async function valuesOf({ chart, locate }: ChartUse, { reader, parameters, baseDir }: StepContext): Promise<unknown[]> {
  const values: unknown[] = [];
  for (const [index, path] of (chart.valuesFiles ?? []).entries()) {
    for (const document of await reader.file(pathFrom(baseDir, path), within(locate, 'valuesFiles', index))) {
      if (!isMapping(document.value)) throw refusal(document.locate, "a chart's values must be a mapping");
      values.push(parameters.fill(document.value, document.locate));
    }
  }
  return chart.values ? [...values, chart.values] : values;
}
