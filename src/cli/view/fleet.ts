import { groupBy } from '../../collections.js';
import { urgencyOf, type FleetStatus, type Standing } from '../../fleet/standing.js';
import { describeFreeze } from '../../protocol/failures.js';
import type { Problem } from '../../protocol/problems.js';
import { listSome } from '../../protocol/text.js';
import { describeVersion } from '../../protocol/version.js';
import type { RolloutStanding } from '../../rollouts/protocol.js';
import { Screen } from './screen.js';
import { fitted, note, oneLine, terminalWidth, type Style } from './terminal.js';

export interface FleetProgress {
  rows: [release: string, state: string, detail: string][];
  warnings: Problem[];
}

const NARROWEST_CELL = 16;
const MOST_NOTES = 30;

export class FleetView extends Screen<FleetProgress> {
  private readonly told = new Map<string, string>();

  protected log({ rows }: FleetProgress): void {
    for (const row of rows) {
      const line = oneLine(row.filter(Boolean).join(': '));
      if (this.told.get(row[0]) !== line) note(line);
      this.told.set(row[0], line);
    }
  }

  protected draw({ rows }: FleetProgress): void {
    const open = rows.filter(([, state]) => state !== 'succeeded');
    this.redraw(
      [['RELEASE', 'STATE', 'DETAIL'], ...open.slice(0, this.room)],
      [],
      `${rows.length - open.length} of ${rows.length} done`,
    );
  }
}

export function describeStanding({ state, wave }: RolloutStanding, release: string, env: string): string {
  const where = wave && wave !== env ? `wave ${wave}` : '';
  const next = { approval: 'status', held: 'status', paused: 'resume' }[state as string];
  return [where, next && `see: falsework ${next} ${release} --env ${env}`].filter(Boolean).join('; ');
}

/** Releases by environment, or if the terminal is too narrow for that, a row for each of both. */
export function statusTable(
  { releases, environments }: FleetStatus,
  isFleet: boolean,
): { line: string; style?: Style }[] {
  const byRelease = [...groupBy(releases, ({ name }) => name)];
  const nameWidth = Math.max(7, ...byRelease.map(([name]) => name.length));
  const isGrid = isFleet && (terminalWidth() - nameWidth) / environments.length - 2 >= NARROWEST_CELL;
  const cellsOf = (rows: Standing[]): Map<string, Standing[]> => groupBy(rows, ({ environment }) => environment);
  const rows = byRelease.flatMap(([name, own]): [Standing[], string[]][] =>
    isGrid
      ? [[own, [name, ...environments.map((each) => cellOf(cellsOf(own).get(each.name) ?? []))]]]
      : [...cellsOf(own)].map(([environment, cell]) => [cell, [name, environment, stateOf(cell), versionOf(cell)]]),
  );
  const header = isGrid
    ? ['RELEASE', ...environments.map(({ name }) => name.toUpperCase())]
    : ['RELEASE', isFleet ? 'ENVIRONMENT' : 'NAMESPACE', 'STATE', 'VERSION'];
  const ordered = rows.toSorted(([a], [b]) => urgencyOf(a[0] as Standing) - urgencyOf(b[0] as Standing) || 0);
  const styleOf = ([first]: Standing[] = []): Style | undefined => {
    if (!first || urgencyOf(first) === Infinity) return undefined;
    return ['failed', 'degraded', 'unreachable'].includes(first.health) ? 'red' : 'yellow';
  };
  return fitted([header, ...ordered.map(([, cells]) => cells)]).map((line, at) => ({
    line,
    style: styleOf(ordered[at - 1]?.[0]),
  }));
}

/** Why the cells are as they are. A cause that many share is given once. */
export function statusNotes({ releases, unlisted }: FleetStatus): string[] {
  const notes = releases.flatMap(({ name, environment, target, health, reason, waiting, rollout, frozen, drifted }) => {
    const subject = `${name} in ${target || environment}`;
    return [
      health === 'unreachable'
        ? `${target} is unreachable: ${reason}`
        : (health === 'failed' || health === 'degraded') && `${subject}: ${reason}`,
      rollout &&
        waiting &&
        waiting !== 'frozen' &&
        waiting !== 'queued' &&
        `${name} in ${environment} ${WAITS[waiting]}: falsework status rollout/${rollout.name}`,
      frozen &&
        `${frozen.environment ? environment : `Namespace ${frozen.namespace} of ${target || 'this cluster'}`} is ${describeFreeze(frozen)}`,
      drifted && `${subject}: ${listSome(drifted, 2)}`,
    ].filter((each) => typeof each === 'string');
  });
  const all = [...new Set(notes)];
  return [
    ...all.slice(0, MOST_NOTES),
    ...(all.length > MOST_NOTES ? [`and ${all.length - MOST_NOTES} more, which -o json or a filter shows`] : []),
    ...unlisted.map(
      ({ name, namespace, environment, toRemove }) =>
        `${name} runs in ${environment} (namespace ${namespace}), and the Fleet no longer lists it there; to remove it: ${toRemove}`,
    ),
  ].map(oneLine);
}

const WAITS = { approval: 'waits for approval', held: 'is held', paused: 'is paused' };

function cellOf(rows: Standing[]): string {
  if (rows.length === 0) return '';
  const [state, version] = [stateOf(rows), versionOf(rows)];
  return state === 'ready' ? version || state : [state, version].filter(Boolean).join(': ');
}

/** The most urgent of the rows comes first. */
function stateOf(rows: Standing[]): string {
  const [{ health, waiting, rollout }] = rows as [Standing];
  const alike = rows.filter((row) => row.health === health).length;
  const has = (sign: (row: Standing) => unknown, word: string): string | false => rows.some(sign) && word;
  const words = [
    health !== 'ready' && `${health}${alike < rows.length ? ` ${alike}/${rows.length}` : ''}`,
    waiting ?? (health !== 'progressing' && rollout?.state),
    has(({ frozen }) => frozen, 'frozen'),
    has(({ isBehind, health }) => isBehind && health !== 'absent' && !rollout, 'behind'),
    has(({ drift }) => drift, 'drifted'),
  ];
  return [...new Set(words.filter(Boolean))].join(', ') || 'ready';
}

function versionOf(rows: Standing[]): string {
  const versions = [
    ...new Set(
      rows.flatMap(({ version, revision }) =>
        version
          ? describeVersion({ commit: version.commit ?? undefined, params: version.params }) || `revision ${revision}`
          : [],
      ),
    ),
  ];
  return versions.length > 1 ? `${versions.length} versions` : (versions[0] ?? '');
}
