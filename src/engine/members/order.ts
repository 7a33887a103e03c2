import { mapConcurrently, valueAt } from '../../collections.js';
import type { KubeObject } from '../../protocol/objects.js';
import { askGate, hold } from './gatekeeper.js';
import type { Answer } from './gates.js';
import { restartOrder, type Member } from './lineup.js';
import { Rolling } from './rolling.js';

/** The first group that has no leader. Once only leaders are left, the first of those. */
export async function nextGroup(rolling: Rolling): Promise<Member[]> {
  const groups = restartOrder(rolling.lineup, rolling.roll, await grouping(rolling));
  const leaders = new Set(rolling.roll.leaders);
  const known = groups.filter((group) => group.some(({ id }) => leaders.has(id)));
  // Where each member leads something, asking them all every time would take the square of their number.
  for (const group of groups.length > 1 && rolling.members.isLeader
    ? groups.slice(0, groups.length - known.length + 3)
    : []) {
    const answers = await mapConcurrently(group, (member) => askGate(rolling, 'isLeader', member));
    const silent = answers.findIndex(({ passed }) => passed === undefined);
    if (silent >= 0 && !rolling.attempt.context.skipsGates)
      await hold(rolling, 'isLeader', group[silent] as Member, answers[silent] as Answer);
    for (const [at, { id }] of group.entries()) leaders[answers[at]?.passed ? 'add' : 'delete'](id);
    rolling.roll = { ...rolling.roll, leaders: [...leaders] };
    if (!answers.some(({ passed }) => passed)) return group;
  }
  return groups[0] ?? [];
}

async function grouping(rolling: Rolling): Promise<(member: Member) => string> {
  const { groupBy: label } = rolling.members;
  if (label === undefined) return ({ id }) => id;
  const own = ({ workload, pod }: Member): string | undefined => workload.group ?? pod?.metadata.labels?.[label];
  if (rolling.lineup.some((member) => member.isOutdated && own(member) === undefined)) {
    const list = (): Promise<KubeObject[]> =>
      rolling.attempt.access.worker.list({ apiVersion: 'v1', kind: 'Node', labelSelector: label, metadataOnly: true });
    rolling.nodes ??= new Map((await list()).map((node) => [node.metadata.name, node]));
  }
  return (member) => {
    const value =
      own(member) ?? rolling.nodes?.get(String(valueAt(member.pod, ['spec', 'nodeName'])))?.metadata.labels?.[label];
    return value === undefined ? member.id : `${label}=${value}`;
  };
}
