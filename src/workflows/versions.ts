import { patched } from '@temporalio/workflow';

/**
 * False in a run that the first release began, which keeps that release's order of activities to its end. It is first
 * asked when a run starts, so a worker of the first release cannot take over a run that it would get wrong.
 */
export function isCurrentRelease(): boolean {
  return patched('second-release');
}

/** False in a run that began before there were limits on how many steps apply, and how many targets deploy, at once. */
export function isPaced(): boolean {
  return patched('paced');
}
