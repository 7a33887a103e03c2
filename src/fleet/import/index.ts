import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path/posix';
import { ClusterAccess } from '../../client/cluster.js';
import { asJson, groupBy, mapConcurrently } from '../../collections.js';
import { repositoryWith, writeChart } from '../../helm/archive.js';
import {
  cannotImport,
  hasSubcharts,
  listHelmReleases,
  readDeployed,
  type HelmReleaseName,
} from '../../helm/helm-releases.js';
import { Kube } from '../../kube/kube.js';
import { parse } from '../../plan/issues.js';
import { safeName } from '../../plan/names.js';
import { PLAN_API_VERSION } from '../../plan/schema.js';
import { toYaml } from '../../plan/yaml/scalars.js';
import { dnsLabel } from '../../protocol/options.js';
import { InvalidInput, refuseAny, type Problem } from '../../protocol/problems.js';
import type { FleetInput } from '../schema.js';
import { entryOf, SECRET_SUFFIX, type Installed } from './entry.js';

export interface FleetImportOptions {
  /** The current one by default. Each is promoted to from the one before. */
  contexts?: string[];
  /** All by default. */
  namespaces?: string[];
  /** The Fleet's; `fleet` by default. */
  name?: string;
  /** Where the files go. The working folder by default. */
  out?: string;
}

export interface ImportedFleet {
  file: string;
  environments: string[];
  releases: string[];
  /** The files that hold secret values. A `.gitignore` beside them keeps them out of git. */
  secretFiles: string[];
  /** Why some Helm releases were left out. */
  warnings: Problem[];
}

/** It overwrites nothing, and changes no cluster. */
export async function importFleet(
  clusterAt: (context?: string) => ClusterAccess,
  { contexts = [], namespaces, name = 'fleet', out = '.' }: FleetImportOptions,
): Promise<ImportedFleet> {
  parse(dnsLabel, name, ['name']);
  const clusters = (contexts.length > 0 ? [...new Set(contexts)] : [undefined]).map(
    (context) => clusterAt(context).kube,
  );
  const warnings: Problem[] = [];
  const found = (await mapConcurrently(clusters, (kube) => readInstalled(kube, namespaces, warnings))).flat();
  if (found.length === 0) throw new InvalidInput([...warnings, { message: 'there is no Helm release to import' }]);

  // A name that a cluster has twice shows that its namespaces are environments.
  const isByNamespace = [...groupBy(found, ({ context, releaseName }) => `${context} ${releaseName}`).values()].some(
    ({ length }) => length > 1,
  );
  const environmentOf = ({ context, namespace }: Installed): string =>
    safeName(
      [(clusters.length > 1 || !isByNamespace) && context, isByNamespace && namespace].filter(Boolean).join('-'),
    );
  const environments = [...groupBy(found, environmentOf)];
  const names = environments.map(([environment]) => environment);
  const entries = [...groupBy(found, ({ releaseName }) => safeName(releaseName))].map(([release, all]) =>
    entryOf(release, new Map(all.map((each) => [environmentOf(each), each])), names),
  );

  const fleet: FleetInput = {
    apiVersion: PLAN_API_VERSION,
    kind: 'Fleet',
    metadata: { name },
    spec: {
      targets: environments.map(([environment, [{ context }]]) => ({
        name: environment,
        context,
        taskQueue: clusters.length > 1 ? context : undefined,
      })),
      environments: names.map((environment, index) => ({
        name: environment,
        from: isByNamespace && !namespaces ? undefined : names[index - 1],
        targets: [environment],
      })),
      releases: entries.map(({ release }) => release),
    },
  };
  const file = join(out, 'fleet.yaml');
  const folders = entries.map(({ folder }) => join(out, folder));
  refuseAny([file, ...folders].filter(existsSync).map((path) => ({ file: path, message: 'exists already' })));

  const secretFiles: string[] = [];
  for (const { folder, files, charts } of entries) {
    await mkdir(join(out, folder), { recursive: true });
    if (Object.keys(files).some(isSecretFile)) await writeFile(join(out, folder, '.gitignore'), `*${SECRET_SUFFIX}\n`);
    for (const [path, content] of Object.entries(files)) {
      await writeFile(join(out, folder, path), toYaml(asJson(content)), isSecretFile(path) ? { mode: 0o600 } : {});
      if (isSecretFile(path)) secretFiles.push(join(out, folder, path));
    }
    for (const [path, chart] of charts) await writeChart(chart, join(out, folder, path));
  }
  await writeFile(file, toYaml(asJson(fleet)));
  return { file, environments: names, releases: entries.map(({ release }) => release.name), secretFiles, warnings };
}

async function readInstalled(kube: Kube, namespaces: string[] | undefined, warnings: Problem[]): Promise<Installed[]> {
  const all = (
    await mapConcurrently<string | undefined, HelmReleaseName[]>(namespaces ?? [undefined], (namespace) =>
      listHelmReleases(kube, namespace),
    )
  ).flat();
  const read = async (helm: HelmReleaseName): Promise<Installed> => {
    const deployed = await readDeployed(kube, helm);
    const { metadata } = deployed.content.chart;
    const advice = `Helm's record lacks the subcharts of ${metadata.name} ${metadata.version}; add its repository with "helm repo add", or import it alone with --repository`;
    const repository = hasSubcharts(deployed.content)
      ? ((await repositoryWith(metadata)) ?? cannotImport(helm, advice))
      : undefined;
    return { ...helm, ...deployed, context: kube.context, repository };
  };
  const found = await mapConcurrently(all, (helm) =>
    read(helm).catch((error: unknown) => {
      if (!(error instanceof InvalidInput)) throw error;
      warnings.push(...error.problems.map(({ message }) => ({ message: `${kube.context}: ${message}` })));
      return [];
    }),
  );
  return found.flat();
}

function isSecretFile(path: string): boolean {
  return path.endsWith(SECRET_SUFFIX);
}
