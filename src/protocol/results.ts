import type { Problem } from './problems.js';
import type { DeployResult, DestroyResult, PlannedStep } from './workflows.js';

/** What a run or a dry run has found, from which either kind of result is made. */
interface Findings {
  revision: number;
  rollbackTo?: number;
  changed: boolean;
  outputs?: Record<string, unknown>;
  warnings: Problem[];
  deleted: number;
  kept: string[];
  notUndone: string[];
  notRolledOut?: string[];
  deletesNamespace?: true;
  notFound?: string;
  planned?: PlannedStep[];
}

export function deployResultOf(findings: Findings, laterWarnings: Problem[] = []): DeployResult {
  const { revision, rollbackTo, changed, outputs = {}, kept, notUndone, notRolledOut = [], planned } = findings;
  // The later ones include the first.
  const warnings = laterWarnings.length > 0 ? laterWarnings : findings.warnings;
  return {
    ...(planned && { dryRun: true }),
    revision,
    changed,
    outputs,
    ...(warnings.length > 0 && { warnings }),
    ...(kept.length > 0 && { kept }),
    ...(notRolledOut.length > 0 && { notRolledOut }),
    ...(rollbackTo && { rollbackTo }),
    ...(notUndone.length > 0 && { notUndone }),
    ...(planned && { steps: planned }),
  };
}

export function destroyResultOf({
  revision,
  deleted,
  kept,
  deletesNamespace,
  warnings,
  planned,
  notFound,
}: Findings): DestroyResult {
  return {
    ...(planned && { dryRun: true }),
    ...(notFound && { notFound }),
    found: revision > 0 || deleted > 0 || deletesNamespace === true,
    deleted,
    kept,
    ...(warnings.length > 0 && { warnings }),
    ...(planned && { steps: planned }),
  };
}
