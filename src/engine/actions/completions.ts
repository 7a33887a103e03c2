import { mapConcurrently } from '../../collections.js';
import { ignoring } from '../../kube/errors.js';
import { keyOf, refOf, type KubeObject } from '../../protocol/objects.js';
import { outputsOf, usesMessage } from '../decide/outputs.js';
import { withCompletions } from '../decide/tasks.js';
import { ttlOf } from '../model/tasks.js';
import { readTerminationMessage } from '../observe/outputs.js';
import type { Attempt } from './attempt.js';

export async function recordCompletions(attempt: Attempt, jobs: KubeObject[]): Promise<void> {
  if (jobs.length === 0) return;
  const { index, access } = attempt;
  // A Job's pods may go as soon as its TTL starts, so a message that an output uses is recorded now.
  const { steps, outputs = {} } = index.plan.spec;
  const used = [...steps.flatMap((step) => outputsOf(index, step)), ...Object.values(outputs)].filter(usesMessage);
  const reporting = jobs.filter(({ metadata }) => used.some(({ from }) => from.name === metadata.name));
  const messages = await mapConcurrently(
    reporting,
    async (job) => [keyOf(job), await readTerminationMessage(access.kube, job)] as const,
  );
  await attempt.updateRecord((record) => withCompletions(record, jobs, new Map(messages)));
  await startTtl(attempt, jobs);
}

/** Gives Jobs the TTL that was withheld until their completion was on record. */
export async function startTtl({ index, access }: Attempt, jobs: KubeObject[]): Promise<void> {
  await mapConcurrently(jobs, async (job) => {
    const planned = index.items.get(keyOf(job))?.object;
    const ttlSecondsAfterFinished = planned && ttlOf(planned);
    if (ttlSecondsAfterFinished === undefined || ttlOf(job) !== undefined) return;
    const patch = { metadata: { uid: job.metadata.uid }, spec: { ttlSecondsAfterFinished } };
    await access.kube.patch(refOf(job), 'merge', patch).catch(ignoring(404, 409, 422));
  });
}
