import { isDeepStrictEqual } from 'node:util';
import { gunzipSync, gzipSync } from 'node:zlib';
import { ApiError, ignoring } from '../kube/errors.js';
import { Kube, type Selection } from '../kube/kube.js';
import type { KubeObject, ObjectRef } from '../protocol/objects.js';
import type { ShownVersion, Version } from '../protocol/version.js';
import type { ReleaseRef } from '../protocol/workflows.js';
import { LABELS } from './marks.js';
import { bakedMsIn, type Entry, type Outcome, type ReleaseRecord, type Revision } from './record.js';
import { Records } from './records.js';

const LABEL = 'falsework.dev/summary';

export const SUMMARIES: Selection = { apiVersion: 'v1', kind: 'ConfigMap', labelSelector: LABEL };

const SHOWN = [
  ...(['number', 'message', 'rollbackTo', 'restarts', 'startedAt', 'endedAt', 'run', 'kind'] as const),
  ...(['by', 'commit', 'note', 'skippedGates', 'brokeFreeze', 'params', 'approvals', 'destroyed', 'partOf'] as const),
];

export interface RevisionInfo extends Pick<Revision, (typeof SHOWN)[number]> {
  outcome: Outcome | 'undone';
  version?: ShownVersion & Pick<Version, 'fleet' | 'environment'>;
}

/** What a release's record says about its present state. */
export interface Summary {
  release: ReleaseRef;
  revision: RevisionInfo;
  bakedMs: number;
  objects: (ObjectRef & Pick<Entry, 'step' | 'fingerprint'>)[];
}

type Published = KubeObject & { data?: { summary?: string }; binaryData?: { objects?: string } };

export function infoOf(revision: Revision): RevisionInfo {
  const shown = Object.fromEntries(SHOWN.map((field) => [field, revision[field]])) as Omit<RevisionInfo, 'outcome'>;
  const { isUndone, outcome, version, approvals = [] } = revision;
  return {
    ...shown,
    outcome: isUndone && outcome === 'succeeded' ? 'undone' : outcome,
    ...(version && {
      version: {
        fleet: version.fleet,
        environment: version.environment,
        commit: version.commit,
        params: version.shownParams,
      },
    }),
    approvals,
  };
}

/** Nothing for a release that has no revision. */
export function summaryOfRecord(release: ReleaseRef, { revisions, objects }: ReleaseRecord): Summary | undefined {
  const last = revisions.at(-1);
  const lasting = Object.values(objects).filter(({ kept, unmarked, uid }) => uid && !kept && !unmarked);
  return (
    last && {
      release,
      revision: infoOf(last),
      bakedMs: bakedMsIn(revisions),
      objects: lasting.map(({ apiVersion, kind, namespace, name, step, fingerprint }) => ({
        apiVersion,
        kind,
        namespace,
        name,
        step,
        fingerprint,
      })),
    }
  );
}

/** Nothing for one that has been damaged. */
export function summaryIn({ metadata: { labels, namespace = '' }, data, binaryData }: Published): Summary | undefined {
  try {
    const { revision, bakedMs } = JSON.parse(data?.summary ?? '') as Summary;
    const objects = JSON.parse(
      gunzipSync(Buffer.from(binaryData?.objects ?? '', 'base64')).toString(),
    ) as Summary['objects'];
    return (
      revision.run && { release: { name: labels?.[LABELS.bookkeepingOf] ?? '', namespace }, revision, bakedMs, objects }
    );
  } catch {
    return undefined;
  }
}

/** Keeps a release's summary in a ConfigMap beside its record, for those who may read no Secret. No run reads it. */
export class Summaries {
  constructor(
    private readonly kube: Kube,
    private readonly release: ReleaseRef,
    private readonly records: Records,
  ) {}

  async read(): Promise<Summary | undefined> {
    const published = await this.kube.get(this.ref);
    return published && summaryIn(published);
  }

  /** A quota, a webhook or an account that refuses the ConfigMap stops no run. */
  async publish(): Promise<void> {
    try {
      while (!(await this.swap()));
    } catch (error) {
      if (!(error instanceof ApiError) || error.isOutage) throw error;
    }
  }

  /** The record is read last, so a writer that was held up cannot put an older summary over a newer one. */
  private async swap(): Promise<boolean> {
    const present = await this.kube.get<Published>(this.ref);
    const summary = summaryOfRecord(this.release, (await this.records.read()).record);
    const { resourceVersion } = present?.metadata ?? {};
    const { apiVersion, kind, ...identity } = this.ref;
    const content = summary && contentOf(summary);
    if (isDeepStrictEqual([present?.data, present?.binaryData], [content?.data, content?.binaryData])) return true;
    const metadata = {
      ...identity,
      resourceVersion,
      labels: { [LABELS.bookkeepingOf]: this.release.name, [LABEL]: 'true' },
    };
    const next = { apiVersion, kind, metadata, ...content };
    const writing = !content
      ? this.kube.delete(this.ref, { resourceVersion })
      : present
        ? this.kube.patch(this.ref, 'merge', next)
        : this.kube.create(next);
    return (await writing.then(() => true, ignoring(409))) ?? false;
  }

  private get ref(): ObjectRef {
    const { name, namespace } = this.release;
    return { apiVersion: 'v1', kind: 'ConfigMap', name: `falsework.${name}`, namespace };
  }
}

/** Parameters are left out, since a chart may put any of them into a Secret. So are the names of Secrets. */
function contentOf({
  revision: { params, ...revision },
  bakedMs,
  objects,
}: Summary): Pick<Published, 'data' | 'binaryData'> {
  const visible = objects.filter(({ kind }) => kind !== 'Secret');
  return {
    data: { summary: JSON.stringify({ revision, bakedMs }, null, 2) },
    binaryData: { objects: gzipSync(JSON.stringify(visible)).toString('base64') },
  };
}
