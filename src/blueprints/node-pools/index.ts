import { defineBlueprint } from '../../plan/blueprint.js';
import { withoutNulls } from '../shared/input.js';
import { contentDigest, DEPLOYMENT, SERVICE, STATEFUL_SET } from '../shared/objects.js';
import type { LiveWorkload } from '../shared/templates.js';
import { OVERRIDER_QUERY, overriderOf } from './overrides.js';
import { matchingPools, POOL_QUERIES } from './pools.js';
import { daemonSpec, GROUP } from './spec.js';
import { checkTemplate, chosenTemplate, POOL_LABEL, serviceFor, workloadFor } from './workload.js';

export const yurtAppDaemon = defineBlueprint({
  apiVersions: [`${GROUP}/v1alpha1`],
  kind: 'YurtAppDaemon',
  plural: 'yurtappdaemons',
  spec: daemonSpec,
  normalize: withoutNulls,
  facts: () => ({ ...POOL_QUERIES, overriders: OVERRIDER_QUERY }),
  plan(daemon, context) {
    const { serviceTemplate, batchSize, revisionHistoryLimit = 10 } = daemon;
    checkTemplate(daemon, context);
    if (revisionHistoryLimit !== 10) {
      context.warn(['spec', 'revisionHistoryLimit'], "ignored: the release's own revisions take its place");
    }
    const override = overriderOf(context);
    const pools = matchingPools(daemon.nodepoolSelector, context);
    const objects = pools.flatMap((pool) => {
      const workload = workloadFor(daemon, context.name, pool);
      override(workload, pool.metadata.name);
      return serviceTemplate ? [serviceFor(serviceTemplate, workload), workload] : [workload];
    });
    const timeout = `${Math.max(10, 3 * Math.ceil(pools.length / batchSize))}m`;
    return { steps: pools.length > 0 ? [{ name: 'pools', rollout: { batchSize }, timeout, objects }] : [] };
  },
  creates: [DEPLOYMENT, STATEFUL_SET, SERVICE],
  reads: [OVERRIDER_QUERY],
  status(daemon, { name, workloads }) {
    const sorted = (workloads as LiveWorkload[]).toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
    return {
      templateType: chosenTemplate(daemon).type.kind,
      currentRevision: `${name}-${contentDigest(daemon.workloadTemplate)}`,
      nodepools: sorted.flatMap(({ metadata }) => metadata.labels?.[POOL_LABEL] ?? []).sort(),
      workloadSummary: sorted.map(({ metadata, spec, status }) => {
        const [replicas, readyReplicas] = [spec?.replicas ?? 1, status?.readyReplicas ?? 0];
        const availableCondition = readyReplicas >= replicas ? 'True' : 'False';
        return { workloadName: metadata.name, replicas, readyReplicas, availableCondition };
      }),
    };
  },
});
