import type { V1DeploymentSpec } from '@kubernetes/client-node';
import { Kube } from '../../kube/kube.js';
import { labelOf, type KubeObject } from '../../protocol/objects.js';
import { matchesSelector, type Selector } from '../../protocol/selectors.js';
import { unobserved } from '../../readiness/status.js';
import { listIn } from '../observe/live.js';
import type { Member } from './lineup.js';

type Budget = KubeObject<{ selector?: Selector }, { observedGeneration?: number; disruptionsAllowed?: number }>;

/** As many of the members as their PodDisruptionBudgets let stop together, and the budget that holds back the rest. */
export async function withinBudgets(kube: Kube, members: Member[]): Promise<{ allowed: Member[]; spent?: string }> {
  const pods = members.flatMap((member) => (member.pod && isDisrupted(member) ? [member.pod] : []));
  const budgets = (await listIn(kube, { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget' }, pods)) as Budget[];
  const left = new Map(
    budgets.map((budget) => [budget, unobserved(budget) ? 0 : (budget.status?.disruptionsAllowed ?? 0)]),
  );
  let spent: Budget | undefined;
  const allowed = members.filter(({ pod }) => {
    if (!pod || !pods.includes(pod)) return true;
    const covering = budgets.filter(
      ({ metadata, spec }) =>
        metadata.namespace === pod.metadata.namespace &&
        spec?.selector &&
        matchesSelector(spec.selector, pod.metadata.labels),
    );
    const empty = covering.find((budget) => !left.get(budget));
    spent ??= empty;
    for (const budget of empty ? [] : covering) left.set(budget, (left.get(budget) ?? 0) - 1);
    return !empty;
  });
  return { allowed, spent: spent && labelOf(spent) };
}

/** By default a Deployment stops its old pod only once the new one is ready. */
function isDisrupted({ live, course, isUp }: Member): boolean {
  const { type, rollingUpdate } = (live as KubeObject<V1DeploymentSpec> | undefined)?.spec?.strategy ?? {};
  const surges =
    type === 'RollingUpdate' &&
    /^(0|\d?\d%)$/.test(String(rollingUpdate?.maxUnavailable)) &&
    !/^0%?$/.test(String(rollingUpdate?.maxSurge));
  return isUp && (course === 'leaves' || !surges);
}
