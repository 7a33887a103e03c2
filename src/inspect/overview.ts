import { groupBy, mapConcurrently, remembered } from '../collections.js';
import { hasDrifted } from '../engine/model/fingerprints.js';
import { rolls } from '../engine/model/kinds.js';
import { isBackEndDown, RelatedReader } from '../engine/observe/live.js';
import { hasCode, KindNotServed } from '../kube/errors.js';
import { Kube, type Selection } from '../kube/kube.js';
import { isSecret } from '../plan/late-values.js';
import type { Freeze } from '../protocol/failures.js';
import {
  groupKindOf,
  keyOf,
  labelOf,
  refOf,
  type KindRef,
  type KubeObject,
  type ObjectRef,
} from '../protocol/objects.js';
import { messageOf } from '../protocol/problems.js';
import { releaseLabel, type ReleaseHealth, type ReleaseRef } from '../protocol/workflows.js';
import { judge } from '../readiness/judge.js';
import type { Related } from '../readiness/status.js';
import type { Verdict } from '../readiness/verdict.js';
import { freezeIn, FREEZES } from '../release/freezes.js';
import { LABELS, markedBy } from '../release/marks.js';
import { recordIn, RECORDS } from '../release/records.js';
import { SUMMARIES, summaryIn, summaryOfRecord, type Summary } from '../release/summaries.js';

// How every release of a cluster stands, from one list for each kind, and with no more than the `view` role.

interface ObjectOverview extends Verdict {
  step: string;
  object: string;
  drift?: 'changed' | 'deleted';
}

export interface ReleaseOverview extends Partial<Pick<Summary, 'revision' | 'bakedMs'>> {
  release: ReleaseRef;
  health: ReleaseHealth;
  /** Why it is not ready. */
  reason?: string;
  objects: ObjectOverview[];
}

export interface Overview {
  /** By `namespace/name`. */
  releases: Map<string, ReleaseOverview>;
  /** These two are by namespace. */
  freezes: Map<string, Freeze>;
  forbidden: Map<string, string>;
}

export interface OverviewScope {
  /** Where to look if the whole cluster may not be read, or with `isLimited`, in any case. */
  namespaces: string[];
  isLimited?: boolean;
  list?: (selection: Selection) => Promise<KubeObject[]>;
}

const WORKLOADS = ['Deployment', 'StatefulSet', 'DaemonSet'].map((kind) => ({ apiVersion: 'apps/v1', kind }));

export async function readOverview(kube: Kube, scope: OverviewScope): Promise<Overview> {
  const listIn = (selection: Selection, namespaces = scope.namespaces): Promise<Listed> =>
    listAllowed(kube, scope, selection, namespaces);
  const [records, published, frozen] = await Promise.all([listIn(RECORDS), listIn(SUMMARIES), listIn(FREEZES)]);
  const opened = await Promise.all(records.items.map(summaryOfSecret));
  const summaries = [
    ...published.items.filter(({ metadata }) => !records.covers(metadata.namespace)).map(summaryIn),
    ...opened.map(({ summary }) => summary),
  ].filter((each) => each !== undefined);

  const judged = summaries.flatMap(({ objects }) => objects.filter(isJudged));
  const kinds = groupBy<KindRef & { namespace?: string }, string>([...WORKLOADS, ...judged], groupKindOf);
  const lists = new Map(
    await mapConcurrently(kinds, async ([groupKind, refs]) => {
      const namespaces = new Set([...scope.namespaces, ...refs.flatMap(({ namespace }) => namespace ?? [])]);
      const wanted = { kind: refs[0].kind, labelSelector: LABELS.release, metadataOnly: groupKind === 'Secret' };
      const listed = await kube.discovery
        .servedVersionOf(refs[0])
        .then((apiVersion) => listIn({ ...wanted, apiVersion }, [...namespaces]))
        .catch((error: unknown) => withoutKind(refs[0], error));
      return [groupKind, listed] as const;
    }),
  );
  const live = new Map([...lists.values()].flatMap(({ items }) => items.map((each) => [keyOf(each), each] as const)));
  const related = await new RelatedReader(kube).readAll(live);
  const look = (ref: Summary['objects'][number]): ObjectOverview =>
    objectOverviewOf(ref, live.get(keyOf(ref)), related.get(keyOf(ref)));
  const isVisible = (ref: ObjectRef): boolean => lists.get(groupKindOf(ref))?.covers(ref.namespace) ?? false;

  // A release of 0.2.0 or earlier has no summary, so those who may not read its record know it by its workloads.
  const unrecorded = groupBy(
    [...live.values()].filter((each) => rolls(each) && markedBy(each) && !records.covers(markedBy(each)?.namespace)),
    (each) => releaseLabel(markedBy(each) as ReleaseRef),
  );
  const releases = [
    ...[...unrecorded.values()].map((own) =>
      overviewOf(
        { release: markedBy(own[0]) as ReleaseRef },
        own.map((each) => look({ ...refOf(each), step: '' })),
      ),
    ),
    ...summaries.map((summary) => overviewOf(summary, summary.objects.filter(isJudged).filter(isVisible).map(look))),
    ...opened.flatMap(({ damaged }) => damaged ?? []),
  ];
  return {
    releases: new Map(releases.map((each) => [releaseLabel(each.release), each])),
    freezes: new Map(frozen.items.flatMap((each) => freezeIn(each) ?? []).map((freeze) => [freeze.namespace, freeze])),
    forbidden: new Map([...published.refusals].filter(([namespace]) => !records.covers(namespace))),
  };
}

interface Listed {
  items: KubeObject[];
  covers(namespace: string | undefined): boolean;
  refusals: Map<string, string>;
}

/** One kind says nothing of the rest. If it has gone, so have its objects; if its back end is down, they are left out. */
function withoutKind(kind: KindRef, error: unknown): Listed {
  const isGone = error instanceof KindNotServed || hasCode(error, 404);
  if (!isGone && !isBackEndDown(kind, error)) throw error;
  return { items: [], covers: () => isGone, refusals: new Map() };
}

/** A kind that may not be read is left out. */
async function listAllowed(
  kube: Kube,
  { isLimited, list = (each) => kube.list(each) }: OverviewScope,
  selection: Selection,
  namespaces: string[],
): Promise<Listed> {
  const refusals = new Map<string, string>();
  const attempt = (namespace?: string): Promise<KubeObject[] | undefined> =>
    list({ ...selection, namespace }).catch((error: unknown) => {
      if (!hasCode(error, 403)) throw error;
      if (namespace) refusals.set(namespace, error.message);
      return undefined;
    });
  const { namespaced } = await kube.discovery.resource(selection);
  const all = isLimited && namespaced ? undefined : await attempt();
  if (all ?? !namespaced) return { items: all ?? [], covers: () => all !== undefined, refusals };
  const items = (await mapConcurrently(namespaces, attempt)).flatMap((each) => each ?? []);
  return { items, covers: (namespace = '') => namespaces.includes(namespace) && !refusals.has(namespace), refusals };
}

type Opened = { summary?: Summary; damaged?: ReleaseOverview };

/** A watch gives the same object until it changes. */
const openedRecords = new WeakMap<KubeObject, Promise<Opened>>();

function summaryOfSecret(secret: KubeObject): Promise<Opened> {
  const { labels, namespace = '' } = secret.metadata;
  return remembered(openedRecords, secret, () =>
    recordIn(secret).then(
      ({ release, record }): Opened => ({ summary: summaryOfRecord(release, record) }),
      (error: unknown): Opened => ({
        damaged: {
          release: { name: labels?.[LABELS.bookkeepingOf] ?? '', namespace },
          health: 'failed',
          reason: messageOf(error),
          objects: [],
        },
      }),
    ),
  );
}

function isJudged({ fingerprint, apiVersion, kind }: Summary['objects'][number]): boolean {
  return fingerprint !== undefined || WORKLOADS.some((each) => each.kind === kind && each.apiVersion === apiVersion);
}

function objectOverviewOf(
  { step, fingerprint, ...ref }: Summary['objects'][number],
  live: KubeObject | undefined,
  related: Related | undefined,
): ObjectOverview {
  const subject = { step, object: labelOf(ref) };
  if (!live) return { ...subject, state: 'waiting', message: 'does not exist', drift: 'deleted' };
  const { readiness } = fingerprint ?? {};
  const verdict =
    readiness === false || isSecret(live)
      ? ({ state: 'ready', message: 'exists' } as const)
      : judge(live, readiness, related);
  return { ...subject, ...verdict, drift: fingerprint && hasDrifted(live, fingerprint) ? 'changed' : undefined };
}

function overviewOf(
  { release, revision, bakedMs }: Pick<Summary, 'release'> & Partial<Summary>,
  objects: ObjectOverview[],
): ReleaseOverview {
  const known = { release, revision, bakedMs, objects };
  const trouble =
    objects.find(({ state }) => state === 'failed') ??
    objects.find(({ state, isHeldBack }) => state !== 'ready' || isHeldBack);
  const reason = trouble && `${trouble.object}: ${trouble.message}`;
  if (revision?.outcome === 'running')
    return {
      ...known,
      objects: objects.map(({ drift, ...each }) => each),
      health: 'progressing',
      reason: `revision ${revision.number} is being deployed`,
    };
  if (revision && revision.outcome !== 'succeeded')
    return {
      ...known,
      health: 'failed',
      reason: revision.message ?? `revision ${revision.number} was ${revision.outcome}`,
    };
  return { ...known, health: trouble ? 'degraded' : 'ready', reason };
}
