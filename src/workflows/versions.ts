import { deprecatePatch, patched } from '@temporalio/workflow';

/** False in a run that 0.1.0 began, which keeps that version's order of activities to its end. */
export function isCurrentRelease(): boolean {
  return patched('second-release');
}

/** The runs of 0.2.0 have this marker where they limit how much starts at once. */
export function passPacingMarker(): void {
  deprecatePatch('paced');
}
