import type { ReleaseOverview } from '../inspect/overview.js';
import { refuse, refuseAny, type Problem } from '../protocol/problems.js';
import { shortCommit, toMilliseconds } from '../protocol/text.js';
import { describeVersion, isCommitted, versionKey, type Version } from '../protocol/version.js';
import { bakedMsIn, type Revision } from '../release/record.js';
import { byTargets, withoutNamespace } from '../rollouts/text.js';
import type { Deployment, Place } from './places.js';
import { newestRevisionIn, type Present } from './present.js';
import { SourceTree } from './trees.js';

/** The version that an environment has tested. Throws `InvalidInput` with every reason why there is none. */
export function testedVersionIn(
  { environment }: Deployment,
  present: Present,
  overviewOf: (place: Place) => ReleaseOverview | undefined,
): { version: Version; hidden: string[]; warnings: Problem[] } {
  const from = environment.name;
  const version = newestRevisionIn(present)?.version;
  const findings = present.records.map(({ place, record }): [string, Problem[]] => {
    const reason = reasonAgainst(record.revisions, version, place, overviewOf(place));
    return [place.name, reason ? [{ message: `${from} ${reason}` }] : []];
  });
  const outages = present.outages.map(({ place, outage }): [string, Problem[]] => [
    place.name,
    [{ message: `${from} cannot be read: ${outage}` }],
  ]);
  refuseAny(byTargets([...outages, ...findings]));
  if (!version?.commit)
    refuse(`${from} runs a version from outside a git repository; commit it, and deploy that there first`);
  if (!isCommitted(version))
    refuse(
      `${from} runs a version from a dirty tree (${shortCommit(version.commit)}); commit it, and deploy that there first`,
    );

  const edits = present.records.map(({ place }): [string, Problem[]] => [
    place.name,
    (overviewOf(place)?.objects ?? []).flatMap(({ object, drift }) =>
      drift
        ? {
            message: `${withoutNamespace(object, place.namespace)} has been ${drift} by hand in ${from}, and that is not promoted`,
          }
        : [],
    ),
  ]);
  const hidden = present.records.flatMap(({ record }) => record.revisions.at(-1)?.version?.hiddenParams ?? []);
  return { version, hidden: [...new Set(hidden)], warnings: byTargets(edits) };
}

function reasonAgainst(
  revisions: Revision[],
  version: Revision['version'],
  { wave }: Place,
  overview: ReleaseOverview | undefined,
): string | undefined {
  const last = revisions.at(-1);
  if (!last) return 'does not run it';
  if (!last.version) return `runs revision ${last.number}, which was not deployed through the Fleet`;
  if (version && versionKey(last.version) !== versionKey(version))
    return `does not run one version everywhere: some targets have ${describeVersion({ commit: last.version.commit, params: last.version.shownParams })}`;
  if (overview?.health !== 'ready')
    return `is ${overview?.health ?? 'absent'}${overview?.reason ? `: ${overview.reason}` : ''}`;
  if (overview.revision?.number !== last.number) return 'has just been deployed to';
  if (bakedMsIn(revisions) < toMilliseconds(wave.bake))
    return `has not finished its bake of ${wave.bake}; if no Rollout runs there, deploy again to have it baked`;
}

/** What the source has fetched now, against what it fetched when it was tested. */
export function fetchRefusals({ release }: Deployment, { fetched = {} }: Version, tree: SourceTree): string[] {
  return [...tree.fetched].flatMap(([what, digests]) => {
    if (digests.has('')) return `${what} cannot be checked against what was tested; pin it with ?ref=COMMIT`;
    // A Plan may fetch more in one environment than in another. A release's own chart is named by today's Fleet file.
    const tested = fetched[what] ?? (release.chart ? [] : undefined);
    const isChanged = tested && [...digests].some((digest) => !tested.includes(digest));
    return isChanged
      ? `${what} no longer has the digest that it had when it was tested; pin its version, or deploy and test it anew`
      : [];
  });
}
