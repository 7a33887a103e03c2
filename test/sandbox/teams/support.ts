import { configMap, plan, step, temporal } from '../../support/index.js';

export const gated = (namespace, value = '1') =>
  plan(namespace, [
    step('canary', [configMap('canary', { value })]),
    step('rest', [configMap('rest', { value })], { needs: ['canary'], approval: 'Is the canary well?' }),
  ]);

/** What Temporal's UI shows as the run's current details. */
export async function detailsOf({ info }) {
  return (await temporal.workflow.getHandle(info.workflowId, info.runId).query('__temporal_workflow_metadata'))
    .currentDetails;
}
