import { builtInBlueprints } from './blueprints/index.js';
import { Falsework, type ClientOptions } from './client/client.js';

export type ConnectOptions = Partial<ClientOptions>;

/** A client that knows the built-in blueprints, and any of yours. It connects when a call needs to. */
export function createClient({ blueprints = [], ...options }: ConnectOptions = {}): Falsework {
  return new Falsework({ ...options, blueprints: [...blueprints, ...builtInBlueprints] });
}

export type { DeployRequest, Falsework } from './client/client.js';
export type { ReleaseName } from './client/cluster.js';
export type { Diff } from './inspect/diff.js';
export { NotFound, Stopped, Unavailable } from './client/errors.js';
export type { RunHandle, RunInfo } from './client/handle.js';
export type { DeploySource, SourceOptions } from './client/inputs.js';
export type { LogOptions } from './client/logs.js';
export type { ReleaseInfo, ReleaseStatus } from './inspect/releases.js';
export type { RevisionInfo } from './release/summaries.js';
export type { RolloutDiff } from './rollouts/client/diff.js';
export type { RolloutHandle, RolloutInfo } from './rollouts/client/handle.js';
export type { PreparedRollout, RolloutOptions, Rollouts } from './rollouts/client/index.js';
export type { RolloutRecord } from './rollouts/client/runs.js';
export type { SavedDiff } from './client/saved-diff.js';
export type { StartOptions } from './client/starter.js';
export type { FreezeRequest } from './client/freezing.js';
export type { ChangeRequest } from './fleet/changes.js';
export type { Fleet, FleetDiff, FleetRollouts, FleetTarget } from './fleet/fleet.js';
export type { FleetImportOptions, ImportedFleet } from './fleet/import/index.js';
export type { FleetInput as FleetFile } from './fleet/schema.js';
export type { FleetStatus, Standing, StatusOptions } from './fleet/standing.js';
export type { ReleaseDetails } from './inspect/details.js';
export type { Drift } from './inspect/drift.js';
export type { LogLine } from './inspect/logs.js';
export type { RolloutInput as Rollout } from './rollouts/schema.js';
export type { PlanInput as Plan, StepInput as Step } from './plan/schema.js';
export type { Approval, ApprovalReply, ApprovalRequest } from './protocol/approvals.js';
export {
  Busy,
  Frozen,
  StepFailed,
  Superseded,
  type Freeze,
  type RunRef,
  type StepFailure,
} from './protocol/failures.js';
export type { KubeObject } from './protocol/objects.js';
export { InvalidInput, type Problem } from './protocol/problems.js';
export type { Progress, StepProgress } from './protocol/progress.js';
export {
  RolloutFailed,
  rolloutFailureIn,
  type RolloutProgress,
  type TargetProgress,
  type WaveProgress,
} from './rollouts/protocol.js';
export type { DeployOptions, DestroyOptions, RestartOptions, RollbackOptions } from './protocol/options.js';
export type { DeployResult, DestroyResult, PlannedStep, StoredInput } from './protocol/workflows.js';
export { readinessOf, type Verdict } from './readiness/index.js';
