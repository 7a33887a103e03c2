import type { ReleaseRef } from './workflows.js';

/** What the `approve` update and signal take, besides a step's name alone. */
export interface ApprovalRequest {
  /** Without it, the steps that are waiting now. */
  step?: string;
  /** A run of any other revision refuses the approval. */
  revision?: number;
  /** Whatever name the caller reports. Nothing verifies it. */
  by?: string;
  comment?: string;
}

export interface ApprovalReply {
  steps: string[];
  /** Absent while the run is still comparing, or waiting for its release. */
  revision?: number;
  /** Whether the step had not asked yet. */
  inAdvance: boolean;
  message: string;
}

/** An approval that let a step go on, as a revision records it. */
export interface Approval {
  step: string;
  by?: string;
  comment?: string;
  at: string;
  inAdvance?: true;
}

export function approveCommand({ name, namespace }: ReleaseRef, step: string, revision: number | undefined): string {
  return `falsework approve ${name} ${step} -n ${namespace}${revision ? ` --revision ${revision}` : ''}`;
}
