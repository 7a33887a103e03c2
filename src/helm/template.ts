import { mkdir, readdir, readFile, stat, writeFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { basename, join, normalize } from 'node:path';
import pLimit from 'p-limit';
import { mapValues } from '../collections.js';
import { decode } from '../plan/yaml/text.js';
import { inScratch, ProgramFailed, run } from '../programs.js';
import { messageOf } from '../protocol/problems.js';
import { PACKED_SUBCHART, writeChart, type ChartFiles } from './archive.js';
import { throughGateway, type ClusterView } from './cluster-view.js';
import { integerFlagsFor } from './numbers.js';
import { checkHelm, flagsOf } from './program.js';

export interface ChartInput {
  files: ChartFiles;
  /** Later ones win. */
  values: unknown[];
  /** The last of `values` are the Plan's own, and stand for Helm's `--set`. */
  hasInlineValues?: boolean;
  releaseName: string;
  namespace: string;
  program: string;
  /** What else Helm may know of. A version manager's shim needs the user's own. */
  env?: NodeJS.ProcessEnv;
  signal?: AbortSignal;
}

/** What `.Release` says. */
export interface ReleaseState {
  revision: number;
  isUpgrade: boolean;
}

export interface RenderedFile {
  /** As Helm names it: `web/templates/service.yaml`. */
  path: string;
  content: Buffer;
}

const LIMITS = { timeoutMs: 120_000, memoryMb: 1024 };
const inTurn = pLimit(Math.min(4, availableParallelism()));
const STANDARD_SCHEMA = /^https?:\/\/json-schema\.org\/(schema|draft-0[467]\/schema|draft\/20(19-09|20-12)\/schema)#?$/;
const IN_CRDS_FOLDER = /^(charts\/[^/]+\/)*crds\//;
export const IN_TEMPLATES_FOLDER = /^(charts\/[^/]+\/)*templates\//;
/** Helm runs the deepest template first, and those of one depth in reverse order of their names. */
const RUNS_FIRST = `templates/${'0/'.repeat(40)}revision.yaml`;
const RUNS_LAST = 'templates/!notes.yaml';

/** The files in `crds/` of the chart, and of those subcharts that its values enable. */
export async function definitionsOf(chart: ChartInput, view?: ClusterView): Promise<RenderedFile[]> {
  if (!Object.keys(chart.files).some((path) => IN_CRDS_FOLDER.test(path))) return [];
  const files = Object.fromEntries(Object.entries(chart.files).filter(([path]) => !IN_TEMPLATES_FOLDER.test(path)));
  // The templates check the values, with a `forEach` item filled in.
  delete files['values.schema.json'];
  return helmTemplate({ ...chart, files }, ['--include-crds'], view);
}

/** Renders a chart's templates and its notes. Without a view of the cluster, `lookup` finds nothing. */
export async function template(
  chart: ChartInput,
  { revision, isUpgrade }: ReleaseState,
  view?: ClusterView,
): Promise<{ files: RenderedFile[]; notes: string }> {
  // `helm template` has no flag for the revision and prints no notes, so two templates of ours see to those.
  const added = {
    [RUNS_FIRST]: `{{ $_ := set .Release "Revision" ${revision} }}`,
    ...(chart.files['templates/NOTES.txt'] && {
      [RUNS_LAST]: 'text: {{ include (print .Template.BasePath "/NOTES.txt") . | b64enc | quote }}',
    }),
  };
  const encoded = Object.entries(added).map(([path, text]): [string, string] => [
    path,
    Buffer.from(text).toString('base64'),
  ]);
  const rendered = await helmTemplate(
    { ...chart, files: { ...chart.files, ...Object.fromEntries(encoded) } },
    isUpgrade ? ['--is-upgrade'] : [],
    view,
  );
  const notes = rendered.find(({ path }) => path.endsWith(RUNS_LAST));
  const [, text = ''] = /^text: "(.*)"/m.exec(notes?.content.toString() ?? '') ?? [];
  return {
    files: rendered.filter((file) => file !== notes),
    notes: Buffer.from(text, 'base64').toString().replaceAll('<no value>', '').trim(),
  };
}

/**
 * Runs `helm template` into a folder rather than to its output. Helm then has no manifest to check against the
 * cluster, where it would refuse objects that lack its ownership marks and kinds that the chart itself defines.
 */
async function helmTemplate(chart: ChartInput, given: string[], view?: ClusterView): Promise<RenderedFile[]> {
  const major = await checkHelm(chart.program);
  // Values and rendered Secrets lie in this folder for as long as Helm runs.
  return inTurn(inScratch<RenderedFile[]>, 'chart', async (scratch: string) => {
    const [folder, output] = [join(scratch, 'chart'), join(scratch, 'output')];
    await Promise.all([writeChart(selfContained(chart.files), folder), mkdir(output)]);
    const fileWith = async (name: string, data: unknown): Promise<string> => {
      await writeFile(join(scratch, name), toYamlSafeJson(data), { mode: 0o600 });
      return join(scratch, name);
    };
    const flags = [
      ...given,
      ...integerFlagsFor(chart.hasInlineValues && chart.values.at(-1)),
      ...flagsOf({ 'output-dir': output, namespace: chart.namespace }),
      ...(await Promise.all(
        chart.values.map(async (each, index) => `--values=${await fileWith(`values-${index}.json`, each)}`),
      )),
    ];
    const options = { env: { ...chart.env, ...isolatedIn(scratch) }, signal: chart.signal, ...LIMITS };
    const helm = (...more: string[]): Promise<unknown> =>
      run(chart.program, ['template', ...flags, ...more, '--', chart.releaseName, folder], options);
    // Without --validate, Helm 3 answers `lookup` from the cluster but makes up its capabilities.
    const online = ['--dry-run=server', '--disable-openapi-validation', ...(major === 3 ? ['--validate'] : [])];
    if (view)
      await throughGateway(view, async (config) =>
        helm(...online, `--kubeconfig=${await fileWith('kubeconfig', config)}`),
      );
    else await helm();
    return filesIn(output);
  });
}

/** A values schema may refer to files and URLs, which Helm would follow. Without the reference, that part accepts anything. */
function selfContained(files: ChartFiles): ChartFiles {
  const isOutward = (key: string, value: unknown): boolean =>
    typeof value === 'string' &&
    (key === '$schema'
      ? !STANDARD_SCHEMA.test(value)
      : /^\$(r|dynamicR|recursiveR)ef$/.test(key) && !value.startsWith('#'));
  const contained = (path: string, content: string): string => {
    if (PACKED_SUBCHART.test(path)) throw new ProgramFailed(`the chart's file ${path} is an archive within it`);
    const text = basename(path).toLowerCase() === 'values.schema.json' && decode(Buffer.from(content, 'base64')).trim();
    if (!text) return content;
    try {
      const schema: unknown = JSON.parse(text, (key, value: unknown) => (isOutward(key, value) ? undefined : value));
      return Buffer.from(JSON.stringify(schema)).toString('base64');
    } catch (error) {
      throw new ProgramFailed(`the chart's ${path} is not JSON: ${messageOf(error)}`);
    }
  };
  return mapValues(files, (content, path) => contained(normalize(path), content));
}

/** Leaves Helm no plugins, caches or settings by which it could reach a cluster. */
function isolatedIn(scratch: string): NodeJS.ProcessEnv {
  const settings = Object.keys(process.env).filter((name) => /^HELM_(KUBE|DRIVER)/.test(name));
  const folders = [
    'HELM_CACHE_HOME',
    'HELM_CONFIG_HOME',
    'HELM_DATA_HOME',
    'HELM_PLUGINS',
    'KUBECACHEDIR',
    'KUBECONFIG',
  ];
  return {
    ...Object.fromEntries(settings.map((name) => [name, undefined])),
    ...Object.fromEntries(folders.map((name) => [name, join(scratch, name)])),
    PATH: process.env.PATH,
  };
}

/** Helm reads JSON as YAML, which refuses some characters and takes others for line breaks. */
function toYamlSafeJson(value: unknown): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value).replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, escape);
}

async function filesIn(folder: string): Promise<RenderedFile[]> {
  const files: RenderedFile[] = [];
  for (const path of (await readdir(folder, { recursive: true })).sort()) {
    const file = join(folder, path);
    if ((await stat(file)).isFile()) files.push({ path: path.replaceAll('\\', '/'), content: await readFile(file) });
  }
  return files;
}
