import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { groupBy } from '../collections.js';
import { remoteSourceOf } from '../input/charts.js';
import { pathFrom } from '../input/files.js';
import { Reader } from '../input/reader.js';
import { locating, refusal } from '../plan/sourced.js';
import { asGiven, distinct, refuseAny, type Locate, type Path, type Problem } from '../protocol/problems.js';
import { checkoutAround, isInside } from './git.js';
import { namespaceIn, readFleet, runsIn, targetsIn, type FleetFile, type FleetRelease } from './schema.js';

export interface LoadedFleet extends FleetFile {
  file: string;
  /** What its paths are relative to. */
  baseDir: string;
  locate: Locate;
  /** The values that SOPS hid in it. */
  decrypted: ReadonlySet<string>;
  warnings: Problem[];
}

/** Throws `InvalidInput`, with every problem at its line. */
export async function loadFleet(file: string): Promise<LoadedFleet> {
  const reader = new Reader();
  const [document, other] = await reader.file(file, asGiven);
  if (!document || other)
    throw refusal(
      other?.locate ?? ((problem) => ({ ...problem, file })),
      'a Fleet file holds one Fleet, and nothing else',
    );
  const { locate } = document;
  const { value, problems } = locating(locate, () => readFleet(document.value));
  const fleet = {
    ...value,
    file,
    baseDir: dirname(file),
    locate,
    decrypted: reader.decrypted,
    warnings: reader.warnings,
  };
  const all = [...problems, ...sharedPlacesIn(fleet), ...pathProblems(fleet)].map(locate);
  refuseAny(all.sort((a, b) => (a.line ?? 0) - (b.line ?? 0)));
  return fleet;
}

/** Values files are read only for their own environment, since whoever deploys to dev may lack production's. */
function pathProblems({ spec, baseDir }: LoadedFleet): Problem[] {
  const root = checkoutAround(baseDir);
  return spec.releases.flatMap((release, index) =>
    sourcePathsOf(release).flatMap(([field, given]): Problem[] => {
      const [path, at] = [pathFrom(baseDir, given), ['spec', 'releases', index, ...field]];
      if (root && !isInside(root, path)) return [{ path: at, message: `${path} leaves the repository` }];
      return existsSync(path) ? [] : [{ path: at, message: `${path} does not exist` }];
    }),
  );
}

/** A chart's name may also be that of one in a repository that the user has added to Helm. */
function sourcePathsOf({ source, kustomize, chart }: FleetRelease): [field: Path, path: string][] {
  const isPath = chart && !remoteSourceOf(chart) && !/^\w[\w.-]*\/[\w.-]+$/.test(chart.name);
  const all: [Path, string | false | undefined][] = [
    [['source'], source],
    [['kustomize'], kustomize],
    [['chart', 'name'], isPath && chart.name],
    ...(chart?.valuesFiles ?? []).map((path, index): [Path, string] => [['chart', 'valuesFiles', index], path]),
  ];
  return all.flatMap(([field, path]) => (path ? [[field, path]] : []));
}

/** Two targets that are one place would deploy over each other. */
function sharedPlacesIn(fleet: FleetFile): Problem[] {
  const all = fleet.spec.environments.flatMap((environment) =>
    targetsIn(fleet, environment).map((target) => ({ target, environment })),
  );
  const found = fleet.spec.releases.flatMap((release, index) => {
    const places = all
      .filter(({ environment }) => runsIn(release, environment))
      .map(({ target, environment }) => ({ ...target, namespace: namespaceIn(release, environment, target) }));
    const shared = [...groupBy(places, ({ taskQueue, namespace }) => JSON.stringify([taskQueue, namespace])).values()];
    return shared.flatMap(([first, ...others]) => {
      const second = others.find(({ name }) => name !== first.name);
      if (!second) return [];
      const at = fleet.spec.targets.findIndex(({ name }) => name === second.name);
      const isOwn = fleet.spec.targets[at]?.namespace !== second.namespace;
      const message = `targets "${first.name}" and "${second.name}" have the same namespace${isOwn ? ` for ${release.name}` : ''}, on the same task queue; give each a namespace of its own, or each cluster a queue of its own`;
      return [{ path: isOwn ? ['spec', 'releases', index] : ['spec', 'targets', at], message }];
    });
  });
  return distinct(found);
}
