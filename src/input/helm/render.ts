import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Chart } from '../../plan/schema.js';
import { isMapping } from '../../protocol/objects.js';
import { pathFrom } from '../files.js';
import { ProgramFailed } from '../programs.js';
import { refusal, within, type Locator, type Sourced } from '../sourced.js';
import type { StepContext } from '../steps.js';
import { template, type TemplateRequest } from './template.js';

/** A step's chart, with its parameters filled in. */
export interface ChartUse {
  chart: Chart;
  step: string;
  namespace: string;
  locate: Locator;
}

export interface Rendering {
  isUpgrade: boolean;
  /** From the chart's `crds/` folders. */
  definitions: Sourced[];
  /** From its templates, hooks included. */
  objects: Sourced[];
}

const IN_CRDS_FOLDER = /^[^/]+\/(charts\/[^/]+\/)*crds\//;

export async function render(use: ChartUse, context: StepContext): Promise<Rendering> {
  const { chart, step, namespace, locate } = use;
  const { cluster, parameters, reader } = context;
  const { local, ...source } = sourceOf(use, context.baseDir);
  const values = await valuesOf(use, context);
  const isUpgrade = (await cluster?.isUpgrade(context.release, step)) ?? false;
  const files = await template({
    ...source,
    version: chart.version,
    releaseName: chart.releaseName ?? step,
    namespace,
    values,
    cluster: cluster && { kubeconfig: cluster.kubeconfig, context: cluster.context, isUpgrade },
  }).catch((error: unknown) => {
    throw error instanceof ProgramFailed ? refusal(locate, parameters.mask(error.message)) : error;
  });

  const objectsOf = (wanted: typeof files): Sourced[] =>
    wanted
      .flatMap(({ path, content }) => reader.rendered(content, templateName(path, local)))
      .map((object) => ({ ...object, value: parameters.escape(object.value) }));
  return {
    isUpgrade,
    definitions: objectsOf(files.filter(({ path }) => IN_CRDS_FOLDER.test(path))),
    objects: objectsOf(files.filter(({ path }) => !IN_CRDS_FOLDER.test(path))),
  };
}

type Source = Pick<TemplateRequest, 'chart' | 'repository'> & { local?: string };

function sourceOf({ chart: { name, repository }, locate }: ChartUse, baseDir: string): Source {
  if (repository?.startsWith('oci://')) return { chart: `${repository.replace(/\/+$/, '')}/${name}` };
  if (repository || /^\w+:\/\//.test(name)) return { chart: name, repository };
  const local = pathFrom(baseDir, name);
  if (existsSync(local)) return { chart: resolve(local), local };
  // This may be a repository that the user has added to Helm, unless Helm would find a folder of that name.
  if (/^\w[\w.-]*\/[\w.-]+$/.test(name) && !existsSync(name)) return { chart: name };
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
