import { existsSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { basename } from 'node:path/posix';
import { asJson } from '../collections.js';
import type { ChartFiles, ChartSource } from '../helm/archive.js';
import { bytesOf } from '../plan/limits.js';
import { shortDigest } from '../plan/names.js';
import { chartSchema, type Chart } from '../plan/schema.js';
import { refusal, within, type Sourced } from '../plan/sourced.js';
import { ProgramFailed } from '../programs.js';
import { isMapping } from '../protocol/objects.js';
import type { Locate } from '../protocol/problems.js';
import { pathFrom } from './files.js';
import type { Witness } from './reader.js';
import type { Draft, StepContext } from './steps.js';

/** Puts a step's chart and values files into it. What is malformed stays, for validation to name. */
export async function withChart(draft: Draft, { reader, parameters, baseDir }: StepContext): Promise<Draft> {
  const locate = within(draft.locate, 'chart');
  const { values, valuesFiles, ...written } = isMapping(draft.fields.chart) ? draft.fields.chart : {};
  if (written.files) return draft;
  const chart = chartSchema.safeParse(parameters.fill({ ...written, valuesFiles }, locate)).data;
  if (!chart) return draft;

  const documents: Sourced[] = [];
  for (const [index, path] of (chart.valuesFiles ?? []).entries())
    documents.push(...(await reader.file(pathFrom(baseDir, path), within(locate, 'valuesFiles', index))));
  const stray = documents.find(({ value }) => !isMapping(value));
  if (stray) throw refusal(stray.locate, "a chart's values must be a mapping");
  const source = remoteSourceOf(chart) ?? localSourceOf(chart, baseDir, locate);
  if (source.local) await reader.witness?.packages(source.local, locate);
  const { fetchChart } = await import('../helm/archive.js');
  const files = await fetchChart(source).catch((error: unknown) => {
    throw error instanceof ProgramFailed ? refusal(locate, parameters.mask(error.message)) : error;
  });
  reader.charge(bytesOf(files), chart.name);
  if (reader.witness) await tell(reader.witness, source, files, locate);

  const inChart: Locate = (problem) => {
    const [field, part, at, ...path] = problem.path ?? [];
    const document = field === 'chart' && part === 'valuesOfFiles' && documents[Number(at)];
    if (document) return document.locate({ ...problem, path });
    if (field !== 'chart' || part !== 'files') return draft.locate(problem);
    return { ...problem, path, file: join(source.local ?? chart.name, String(at)) };
  };
  const gathered = { ...written, values, files, valuesOfFiles: documents.map(({ value }) => value) };
  return { ...draft, fields: { ...draft.fields, chart: asJson(gathered) }, locate: inChart };
}

/** Of a chart in a folder, only the subcharts may have been fetched. */
async function tell(witness: Witness, { chart, local }: ChartSource, files: ChartFiles, locate: Locate): Promise<void> {
  const isFolder = local !== undefined && statSync(local).isDirectory();
  const paths = Object.keys(files);
  const fetched = paths.filter((path) => !isFolder || path.startsWith('charts/'));
  if (local)
    for (const path of isFolder ? paths.filter((each) => !fetched.includes(each)) : [''])
      witness.reads(join(local, path), locate);
  const digest = shortDigest(JSON.stringify(fetched.map((path) => [path, files[path]])), 16);
  if (fetched.length > 0)
    await witness.fetches(`${isFolder ? 'a subchart of' : 'the chart'} ${basename(chart)}`, digest);
}

export function remoteSourceOf({ name, repository, version }: Chart): ChartSource | undefined {
  if (repository?.startsWith('oci://')) return { chart: `${repository.replace(/\/+$/, '')}/${name}`, version };
  return repository || /^\w+:\/\//.test(name) ? { chart: name, repository, version } : undefined;
}

function localSourceOf({ name, version }: Chart, baseDir: string, locate: Locate): ChartSource {
  const local = pathFrom(baseDir, name);
  if (existsSync(local)) return { chart: resolve(local), local };
  // This may be a repository that the user has added to Helm, unless Helm would find a folder of that name.
  if (/^\w[\w.-]*\/[\w.-]+$/.test(name) && !existsSync(name)) return { chart: name, version };
  throw refusal(within(locate, 'name'), `there is no chart at ${local}; for one in a repository, add "repository"`);
}
