import { mkdir, readdir, readFile, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ProgramFailed, run } from '../programs.js';
import { inScratch } from '../scratch.js';

export interface TemplateRequest {
  /** An absolute path, a name in `repository`, `repo/name`, or a URL. */
  chart: string;
  repository?: string;
  version?: string;
  releaseName: string;
  namespace: string;
  /** Later ones win. */
  values: unknown[];
  cluster?: { kubeconfig?: string; context?: string; isUpgrade: boolean };
}

export interface RenderedFile {
  /** As Helm names it: `web/templates/service.yaml`. */
  path: string;
  content: Uint8Array;
}

const LOOPBACK_REGISTRY = /^oci:\/\/(localhost|127(\.\d+){3}|\[::1\])(:\d+)?\//;

/**
 * Runs `helm template` into a folder rather than to its output. Helm then has no manifest to check against the
 * cluster, where it would refuse objects that lack its ownership marks and kinds that the chart itself defines.
 */
export function template(request: TemplateRequest): Promise<RenderedFile[]> {
  // Values and rendered Secrets lie in this folder for as long as Helm runs.
  return inScratch('chart', async (scratch) => {
    const output = join(scratch, 'output');
    await mkdir(output);
    const flags = [
      ...flagsOf({ 'output-dir': output, namespace: request.namespace }),
      ...flagsOf({ repo: request.repository, version: request.version }),
      ...(await valueFlags(request.values, scratch)),
      ...(await clusterFlags(request.cluster)),
    ];
    const helm = (...more: string[]): Promise<unknown> =>
      run('helm', ['template', '--include-crds', ...flags, ...more, '--', request.releaseName, request.chart]);
    await helm().catch((error: unknown) => {
      // As with Docker, a registry on this very machine may do without TLS.
      const isPlain = error instanceof ProgramFailed && error.message.includes('HTTP response to HTTPS client');
      if (isPlain && LOOPBACK_REGISTRY.test(request.chart)) return helm('--plain-http');
      throw error;
    });
    return filesIn(output);
  });
}

/** With `=`, a value that starts with a dash stays a value. */
function flagsOf(flags: Record<string, string | undefined>): string[] {
  return Object.entries(flags).flatMap(([name, value]) => (value ? [`--${name}=${value}`] : []));
}

function valueFlags(values: unknown[], scratch: string): Promise<string[]> {
  return Promise.all(
    values.map(async (each, index) => {
      const file = join(scratch, `values-${index}.json`);
      await writeFile(file, toYamlSafeJson(each), { mode: 0o600 });
      return `--values=${file}`;
    }),
  );
}

/** Helm reads JSON as YAML, which refuses some characters and takes others for line breaks. */
function toYamlSafeJson(value: unknown): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value).replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, escape);
}

async function clusterFlags(cluster: TemplateRequest['cluster']): Promise<string[]> {
  if (!cluster) return [];
  const version = await run('helm', ['version', '--template={{.Version}}']);
  return [
    '--dry-run=server',
    // Without this, Helm 3 answers `lookup` from the cluster but makes up its capabilities.
    ...(version.toString().startsWith('v3.') ? ['--validate'] : []),
    ...(cluster.isUpgrade ? ['--is-upgrade'] : []),
    ...flagsOf({ kubeconfig: cluster.kubeconfig, 'kube-context': cluster.context }),
  ];
}

async function filesIn(folder: string): Promise<RenderedFile[]> {
  const files: RenderedFile[] = [];
  for (const path of (await readdir(folder, { recursive: true })).sort()) {
    const file = join(folder, path);
    if ((await stat(file)).isFile()) files.push({ path: path.replaceAll('\\', '/'), content: await readFile(file) });
  }
  return files;
}
