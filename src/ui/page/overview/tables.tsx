import { memo, type ReactNode } from 'react';
import { Link } from 'wouter';
import { groupBy } from '../../../collections.js';
import type { FleetStatus, Standing } from '../../../fleet/standing.js';
import { describeFreeze } from '../../../protocol/failures.js';
import { ActionButton } from '../parts/actions.js';
import { State } from '../parts/state.js';
import { Ago, firstLetterUp, Prose, Version } from '../parts/text.js';
import { releasePath, rolloutPath } from '../routes.js';

export type Row = Standing & { isStale?: true };

interface Grid {
  /** Each release's rows, the most urgent first. */
  releases: Row[][];
  environments: FleetStatus['environments'];
  all: Row[];
}

export function ByEnvironment({ releases, environments, all }: Grid): ReactNode {
  const byEnvironment = groupBy(all, ({ environment }) => environment);
  return (
    <div className="scrolls">
      <table className="grid">
        <thead>
          <tr>
            <th scope="col">Release</th>
            {environments.map(({ name }) => (
              <th key={name} scope="col">
                <Scope name={name} rows={byEnvironment.get(name) ?? []} />
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {releases.map((rows) => (
            <tr key={rows[0]?.name}>
              <th scope="row">{rows[0]?.name}</th>
              {environments.map(({ name }) => (
                <Cell key={name} environment={name} rows={rows.filter(({ environment }) => environment === name)} />
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function ByNamespace({ rows }: { rows: Row[] }): ReactNode {
  return (
    <table className="grid flat">
      {[...groupBy(rows, ({ namespace }) => namespace)].map(([namespace, own]) => (
        <tbody key={namespace}>
          <tr className="group">
            <th scope="rowgroup" colSpan={4}>
              <Scope name={namespace} rows={own} />
            </th>
          </tr>
          {own.map((row) => (
            <tr key={row.name}>
              <th scope="row">
                <Link href={releasePath({ scope: namespace, name: row.name })}>{row.name}</Link>
              </th>
              <td>
                <div className="cell">
                  <State state={row.health} />
                  <Signs rows={[row]} />
                </div>
              </td>
              <td>{row.version && <Version {...row.version} />}</td>
              <td className="muted">
                {row.revision && `Revision ${row.revision}, `}
                {row.deployedAt && <Ago time={row.deployedAt} />}
                {row.by && ` by ${row.by}`}
              </td>
            </tr>
          ))}
        </tbody>
      ))}
    </table>
  );
}

/** An environment or a namespace, and its freeze. */
function Scope({ name, rows }: { name: string; rows: Row[] }): ReactNode {
  const freeze = rows.find(({ frozen }) => frozen)?.frozen;
  const verb = freeze ? 'Unfreeze' : 'Freeze';
  return (
    <div className="scope">
      <span>{name}</span>
      {freeze && <State state="frozen" />}
      <ActionButton
        intent={{ kind: freeze ? 'unfreeze' : 'freeze', scope: name }}
        look="small"
        label={`${verb} ${name}`}
      >
        {verb}
      </ActionButton>
      {freeze && (
        <p className="muted">
          <Prose text={firstLetterUp(describeFreeze(freeze))} />
        </p>
      )}
    </div>
  );
}

const Cell = memo(
  function Cell({ environment, rows }: { environment: string; rows: Row[] }): ReactNode {
    const [first] = rows;
    if (!first)
      return (
        <td data-label={environment} className="muted">
          not enabled
        </td>
      );
    const { name, target, health, version, rollout } = first;
    const alike = rows.filter((row) => row.health === health).length;
    const versions = new Set(rows.flatMap((row) => (row.version ? JSON.stringify(row.version) : []))).size;
    const state = <State state={health}>{alike < rows.length && ` ${alike}/${rows.length}`}</State>;
    return (
      <td data-label={environment}>
        <div className="cell">
          {health === 'absent' ? (
            state
          ) : (
            <Link href={releasePath({ scope: target, name })}>
              <span className="unseen">
                {name} in {environment}:{' '}
              </span>
              {state}
            </Link>
          )}
          {versions > 1 ? <span className="version">{versions} versions</span> : version && <Version {...version} />}
          <Signs rows={rows} />
          {!rollout && rows.some(({ isBehind }) => isBehind) && (
            <ActionButton
              intent={{ kind: 'promote', name, env: environment }}
              look="small"
              label={`Promote ${name} to ${environment}`}
            >
              Promote
            </ActionButton>
          )}
        </div>
      </td>
    );
  },
  (before, after) => JSON.stringify(before) === JSON.stringify(after),
);

function Signs({ rows }: { rows: Row[] }): ReactNode {
  const { rollout } = rows[0] ?? {};
  const signs = {
    approval: rows.some(({ waiting }) => waiting === 'approval') && rollout?.state !== 'approval',
    'rolled back': !rollout && rows.some(({ isRolledBack }) => isRolledBack),
    stale: rows.some(({ isStale }) => isStale),
    drifted: rows.some(({ drift }) => drift),
    behind: !rollout && rows.some(({ isBehind, health }) => isBehind && health !== 'absent'),
  };
  return (
    <>
      {rollout && (
        <Link href={rolloutPath(rollout.name)}>
          <span className="unseen">Rollout {rollout.name}: </span>
          <State state={rollout.state} />
        </Link>
      )}
      {Object.entries(signs).map(([sign, isSo]) => isSo && <State key={sign} state={sign} />)}
    </>
  );
}
