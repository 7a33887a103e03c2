import { groupBy } from '../collections.js';
import { MASKED } from '../engine/model/mask.js';
import type { Overview } from '../inspect/overview.js';
import type { Freeze } from '../protocol/failures.js';
import { canonicalJson } from '../protocol/objects.js';
import { releaseLabel, type ReleaseHealth, type ReleaseRef } from '../protocol/workflows.js';
import type { OpenRollout } from '../rollouts/client/runs.js';
import type { LoadedFleet } from './load.js';

/** One release in one target. */
export interface Standing {
  name: string;
  environment: string;
  target: string;
  namespace: string;
  /** Null if it is absent, or nothing is known of it. */
  version: { commit: string | null; params: Record<string, unknown> } | null;
  revision: number | null;
  health: ReleaseHealth;
  /** Why it is not ready. */
  reason?: string;
  /** Whether someone has changed or deleted any of its objects. `drifted` says which. */
  drift: boolean;
  drifted?: string[];
  /** What keeps a change from going on. */
  waiting: 'approval' | 'held' | 'paused' | 'frozen' | 'queued' | null;
  /** The Rollout that is under way in its environment. */
  rollout?: OpenRollout;
  frozen?: Freeze;
  /** The environment that it is promoted from runs another version. */
  isBehind?: true;
  /** Its present revision is a rollback, or the undo of a Rollout. */
  isRolledBack?: true;
  by?: string;
  deployedAt?: string;
}

export interface FleetStatus {
  /** What is broken, waiting, frozen or behind comes first. */
  releases: Standing[];
  environments: { name: string; from?: string }[];
  /** Those that run or are queued. */
  rollouts: OpenRollout[];
  /** The releases of this Fleet that its file no longer lists. */
  unlisted: (ReleaseRef & { environment: string; context?: string; toRemove: string })[];
  /** Why Temporal could not be asked, in which case nothing is known of what waits. */
  temporalOutage?: string;
}

export interface StatusOptions {
  env?: string;
  /** Names, in which `*` stands for any text. */
  releases?: string[];
  targets?: string[];
  health?: ReleaseHealth[];
  /** Only what is not simply ready. */
  needsAttention?: boolean;
  /** Keeps watching the clusters, so that asking again costs them nothing. */
  isRepeated?: boolean;
}

/** What Temporal says is under way. */
export interface Waits {
  rollouts: Map<string, OpenRollout[]>;
  approvals: Set<string>;
  outage?: string;
}

const WAITS = ['approval', 'held', 'paused', 'frozen'] as const;

export function standingOf(
  subject: Pick<Standing, 'name' | 'environment' | 'target' | 'namespace'>,
  cluster: Overview | string,
  waits: Waits,
  { rolloutName = '', taskQueue }: { rolloutName?: string; taskQueue: string },
): Standing {
  const outage = typeof cluster === 'string' ? cluster : cluster.forbidden.get(subject.namespace);
  const overview = typeof cluster === 'string' ? undefined : cluster;
  const { revision, health = 'absent', reason, objects = [] } = overview?.releases.get(releaseLabel(subject)) ?? {};
  const drifted = objects.flatMap(({ object, drift }) => (drift ? `${object} was ${drift}` : []));
  const open = waits.rollouts.get(rolloutName)?.filter((each) => mayReach(each, subject.namespace)) ?? [];
  const rollout = open.find(({ state }) => state !== 'queued') ?? open[0];
  const asks = waits.approvals.has(`${releaseLabel(subject)} ${taskQueue}`);
  const { commit = null, params = {} } = revision?.version ?? revision ?? {};
  return {
    ...subject,
    version: revision ? { commit, params } : null,
    revision: revision?.number ?? null,
    health: outage ? 'unreachable' : health,
    reason: outage ?? reason,
    drift: drifted.length > 0,
    drifted: drifted.length > 0 ? drifted.slice(0, 20) : undefined,
    waiting: asks
      ? 'approval'
      : (WAITS.find((each) => each === rollout?.state) ??
        (open.some(({ state }) => state === 'queued') ? 'queued' : null)),
    rollout,
    frozen: overview?.freezes.get(subject.namespace),
    ...(revision?.rollbackTo !== undefined && { isRolledBack: true }),
    by: revision?.by,
    deployedAt: revision?.startedAt,
  };
}

export function withBehind(rows: Standing[], { spec }: LoadedFleet): Standing[] {
  const sources = new Map(spec.environments.map(({ name, from }) => [name, from]));
  const cells = groupBy(rows, ({ name, environment }) => `${name} ${environment}`);
  return rows.map((row) => {
    const ahead = cells.get(`${row.name} ${sources.get(row.environment)}`)?.find(({ version }) => version?.commit);
    const isKnown = row.version !== null || row.health === 'absent';
    return ahead && isKnown && travellingIn(ahead) !== travellingIn(row) ? { ...row, isBehind: true } : row;
  });
}

function travellingIn({ version }: Standing): string {
  return canonicalJson([
    version?.commit,
    Object.fromEntries(Object.entries(version?.params ?? {}).filter(([, value]) => value !== MASKED)),
  ]);
}

/** The lower, the sooner someone should look. */
export function urgencyOf({ health, waiting, frozen, isBehind, drift, rollout }: Standing): number {
  const signs = [
    health === 'failed',
    health === 'degraded',
    health === 'unreachable',
    waiting,
    frozen,
    isBehind,
    drift,
    rollout ?? health === 'progressing',
  ];
  return signs.some(Boolean) ? signs.findIndex(Boolean) : Infinity;
}

export function selected(
  rows: Standing[],
  { env, releases, targets, health, needsAttention }: StatusOptions,
): Standing[] {
  const patterns = releases?.map((name) => new RegExp(`^${name.replace(/[^\w*-]/g, '\\$&').replace(/\*+/g, '.*')}$`));
  const isWanted = (row: Standing): boolean =>
    (env ?? row.environment) === row.environment &&
    (patterns?.some((pattern) => pattern.test(row.name)) ?? true) &&
    (targets?.includes(row.target) ?? true) &&
    (health?.includes(row.health) ?? true) &&
    (!needsAttention || urgencyOf(row) < Infinity);
  return rows.filter(isWanted).sort((a, b) => urgencyOf(a) - urgencyOf(b) || a.name.localeCompare(b.name));
}

export function mayReach({ namespaces }: OpenRollout, namespace: string): boolean {
  return namespaces?.includes(namespace) ?? true;
}
