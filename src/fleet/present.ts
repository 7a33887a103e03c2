import { isDeepStrictEqual } from 'node:util';
import { mapConcurrently, valueAt } from '../collections.js';
import type { Source } from '../engine/decide/goal.js';
import { isHeld, rolledBackRefusal } from '../engine/decide/versions.js';
import { ReleaseAccess } from '../engine/release-access.js';
import { isStoredInput } from '../engine/request.js';
import { isAncestor, olderCommitRefusal } from '../protocol/lineage.js';
import type { DeployOptions } from '../protocol/options.js';
import { isCommitted, versionSchema, type Version } from '../protocol/version.js';
import type { ReleaseRecord, Revision } from '../release/record.js';
import { Contexts } from '../rollouts/client/targets.js';
import type { RolloutRequest } from '../rollouts/contract.js';
import { Repository } from './git.js';
import { serviceAccountOf, type Deployment, type Place } from './places.js';

/** What an environment runs of a release, or is about to. */
export interface Present {
  /** Of the targets that could be read. */
  records: { place: Place; record: ReleaseRecord }[];
  outages: { place: Place; outage: string }[];
  /** The versions of the Rollouts that run or are queued, oldest first. */
  pending: Version[];
}

export async function readPresent(
  contexts: Contexts,
  { release }: Deployment,
  places: Place[],
  requests: RolloutRequest[] = [],
): Promise<Present> {
  const accessTo = async (place: Place): Promise<ReleaseAccess | string> => {
    const { cluster, outage } = await contexts.of(place);
    return outage ?? cluster.access({ name: release.name, namespace: place.namespace }, serviceAccountOf(place));
  };
  const found = await mapConcurrently(places, async (place) => {
    const access = await accessTo(place);
    return typeof access === 'string'
      ? { place, outage: access }
      : { place, record: (await access.records.read()).record };
  });
  const records = found.filter((each): each is Present['records'][number] => each.record !== undefined);

  const versionOf = async ({ targets, source }: RolloutRequest): Promise<Version[]> => {
    const target = targets.find(
      ({ name, unavailable }) => !unavailable && records.some(({ place }) => place.name === name),
    );
    const input = target?.input ?? source;
    const place = places.find(({ name }) => name === target?.name);
    const stored =
      isStoredInput(input) &&
      place &&
      (await ((await accessTo(place)) as ReleaseAccess).store.find<Source>(input.digest));
    const { data } = versionSchema.safeParse(valueAt(stored ? stored.resource : input, ['metadata', 'version']));
    return data ? [data] : [];
  };
  return {
    records,
    outages: found.filter((each): each is Present['outages'][number] => each.outage !== undefined),
    pending: (await mapConcurrently(requests, versionOf)).flat(),
  };
}

/** The revision of any target that began last. */
export function newestRevisionIn(
  { records }: Present,
  pick: (revisions: Revision[]) => Revision | undefined = (all) => all.at(-1),
): Revision | undefined {
  return records
    .flatMap(({ record }) => pick(record.revisions) ?? [])
    .sort((a, b) => a.run.startedAt - b.run.startedAt)
    .at(-1);
}

/** The version whose parameters are kept. A deploy from outside the Fleet does not make it forget them. */
export function lastVersionIn(present: Present): (Version & { hiddenParams?: string[] }) | undefined {
  return (
    present.pending.at(-1) ??
    newestRevisionIn(present, (all) => all.findLast(({ version, isUndone }) => version && !isUndone))?.version
  );
}

/** The parameters for which some target that has the release has not succeeded with the value that is kept. */
export function unprovenIn(present: Present): string[] {
  if (present.pending.length > 0) return [];
  const kept = lastVersionIn(present)?.params ?? {};
  const differences = present.records.flatMap(({ record: { revisions } }) => {
    const own = revisions.filter(({ version, isUndone }) => version && !isUndone);
    if (own.length === 0) return [];
    const proven = own.findLast(({ outcome }) => outcome === 'succeeded')?.version?.params ?? {};
    return Object.keys({ ...kept, ...proven }).filter((name) => !isDeepStrictEqual(kept[name], proven[name]));
  });
  return [...new Set(differences)];
}

/** The worker checks both again under the lock. Here, git knows more of a commit's ancestors, and nothing has started. */
export async function refusalsOf(
  version: Version,
  present: Present,
  options: DeployOptions,
  repository?: Repository,
): Promise<string[]> {
  const running = present.records.map(
    ({ record }) => record.revisions.findLast((each) => each.version && !each.isUndone)?.version,
  );
  const others = new Map(
    [
      ...present.pending.map((each) => [each, 'is queued there'] as const),
      ...running.map((each) => [each, 'runs there'] as const),
    ].map(([each, where]) => [each?.lineage?.commit, { lineage: each?.lineage, where }]),
  );
  const refusals: string[] = [];
  const own = version.lineage;
  for (const { lineage, where } of others.values())
    if (
      own &&
      lineage &&
      !options.allowOlder &&
      (isAncestor(own, lineage) || (await repository?.isAncestor(own.commit, lineage.commit)))
    )
      refusals.push(olderCommitRefusal(own.commit, lineage.commit, where));
  if (!options.allowRolledBack && isCommitted(version) && present.records.some(({ record }) => isHeld(record, version)))
    refusals.push(rolledBackRefusal(version));
  return refusals;
}
