import type { FleetStatus } from '../fleet/standing.js';
import type { ReleaseDetails } from '../inspect/details.js';
import type { Diff } from '../inspect/diff.js';
import type { ReleaseStatus } from '../inspect/releases.js';
import type { Progress } from '../protocol/progress.js';
import type { ReleaseRef } from '../protocol/workflows.js';
import type { RevisionInfo } from '../release/summaries.js';
import type { RolloutProgress } from '../rollouts/protocol.js';
import type { Answers, Intent } from './server/requests.js';

// What the page and its server say to each other. All of it comes from the client library.

/** A release. Its scope is a target of the Fleet, or without a Fleet, a namespace. */
export interface Subject {
  scope: string;
  name: string;
}

export interface OverviewReply extends FleetStatus {
  fleet?: string;
}

export interface ReleaseReply extends ReleaseDetails {
  release: ReleaseRef;
  /** With a Fleet. */
  environment?: { name: string; targets: string[] };
  runUrl?: string;
}

export interface RunReply {
  /** Absent if Temporal no longer knows the run. */
  progress?: Progress;
}

export interface RolloutReply {
  progress: RolloutProgress;
  runId: string;
  url?: string;
  /** By target: the scope of its release's page. A target in a cluster that the page does not show has none. */
  scopes: Record<string, string>;
}

/** By name: what the page gives, and what it gets. None of them writes. */
export interface Reads {
  session: [object, { viewer?: string; fleet?: string; context?: string }];
  overview: [object, OverviewReply];
  release: [Subject & { step?: string }, ReleaseReply];
  run: [Subject & { workflowId: string; runId: string }, RunReply];
  history: [Subject, (RevisionInfo & { runUrl?: string })[]];
  comparison: [Subject & { from: number; to: number }, Diff];
  drift: [Subject, Pick<ReleaseStatus, 'drift' | 'driftUnknown' | 'notRolledOut' | 'kept'>];
  rollout: [{ name: string }, RolloutReply];
  proposal: [Intent, Proposal];
}

/** What an action would do, for the viewer to read before it is done. */
export interface Proposal {
  title: string;
  effect: string;
  where: string[];
  /** The label of the button that does it. */
  verb: string;
  isDestructive?: boolean;
  changes?: { heading?: string; steps?: Diff['steps']; lines?: string[] }[];
  warnings?: string[];
  /** If there are any, it cannot be done. */
  refusals?: string[];
  /** The words of the command that does the same. */
  command: string[];
  fields?: { name: keyof Answers; label: string; flag: string; hint?: string; isRequired?: boolean }[];
  /** Names what was shown. The action is refused if that has changed since. */
  pin?: string;
}

export interface Outcome {
  message: string;
  /** A Rollout that it has started. */
  rollout?: string;
}

export type { Answers, Intent };
