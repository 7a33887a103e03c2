import { CloudOff, Search } from 'lucide-react';
import { useDeferredValue, useState, type ReactNode } from 'react';
import { groupBy } from '../../../collections.js';
import { count } from '../../../protocol/text.js';
import type { OverviewReply } from '../../api.js';
import { Empty, Loaded, Notice } from '../parts/notices.js';
import { Command } from '../parts/text.js';
import { useParam, useTitle } from '../routes.js';
import { useRead } from '../server.js';
import { Attention, needsOf } from './attention.js';
import { ByEnvironment, ByNamespace, type Row } from './tables.js';

const FILTERS: Record<string, (row: Row) => unknown> = {
  broken: ({ health }) => ['failed', 'degraded', 'unreachable'].includes(health),
  waiting: ({ waiting }) => waiting,
  'on its way': ({ health, rollout }) => health === 'progressing' || rollout,
  frozen: ({ frozen }) => frozen,
  behind: ({ isBehind }) => isBehind,
  drifted: ({ drift }) => drift,
};

export function Overview(): ReactNode {
  const read = useRead('overview', {});
  const needs = read.data ? needsOf(read.data).length : 0;
  useTitle(needs > 0 ? `(${needs}) Overview` : 'Overview');
  return (
    <>
      <h1 className="unseen">Overview</h1>
      <Loaded read={read}>{(status) => <Status status={status} />}</Loaded>
    </>
  );
}

function Status({ status }: { status: OverviewReply }): ReactNode {
  const { fleet, temporalOutage, releases, rollouts, unlisted } = status;
  const rows = useLastKnown(releases);
  return (
    <>
      {temporalOutage && (
        <Notice tone="bad" Icon={CloudOff}>
          <strong>Temporal cannot be reached, so what waits for you is not known. </strong>
          {temporalOutage}
        </Notice>
      )}
      {releases.length + rollouts.length + unlisted.length === 0 ? (
        <Beginning hasFleet={fleet !== undefined} />
      ) : (
        <>
          <Attention needs={needsOf(status)} isComplete={!temporalOutage} />
          <Releases status={status} rows={rows} />
        </>
      )}
    </>
  );
}

function Releases({ status, rows }: { status: OverviewReply; rows: Row[] }): ReactNode {
  const [[search, setSearch], [env, setEnv], [only, setOnly]] = [useParam('q'), useParam('env'), useParam('only')];
  const words = useDeferredValue(search).toLowerCase().split(/\s+/);
  const isFound = (row: Row): boolean => {
    const text = [row.name, row.namespace, row.by, JSON.stringify(row.version)].join(' ').toLowerCase();
    return words.every((word) => text.includes(word));
  };
  const isInState = (row: Row): unknown => !Object.hasOwn(FILTERS, only) || FILTERS[only]?.(row);
  const inView = rows.filter((row) => !env || row.environment === env);
  const keyOf = ({ name, namespace }: Row): string => (status.fleet ? name : `${namespace}/${name}`);
  const all = [...groupBy(inView, keyOf).values()];
  const shown = all.filter((own) => own.some(isFound) && own.some(isInState));
  const environments = status.environments.filter(({ name }) => !env || name === env);
  const noun = status.fleet ? 'environment' : 'namespace';
  return (
    <section className="card" aria-labelledby="releases">
      <header>
        <h2 id="releases">
          Releases{' '}
          <span className="muted">{shown.length < all.length ? `${shown.length} of ${all.length}` : all.length}</span>
        </h2>
        <label className="search">
          <Search aria-hidden />
          <input
            type="search"
            aria-label="Search"
            placeholder="Name, commit or person"
            value={search}
            onChange={({ target }) => setSearch(target.value)}
          />
        </label>
        <select aria-label={`Filter by ${noun}`} value={env} onChange={({ target }) => setEnv(target.value)}>
          <option value="">{count(status.environments.length, noun)}</option>
          {status.environments.map(({ name }) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        <select aria-label="Filter by state" value={only} onChange={({ target }) => setOnly(target.value)}>
          <option value="">any state</option>
          {Object.keys(FILTERS).map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </header>
      {shown.length === 0 ? (
        <Empty>No release matches.</Empty>
      ) : status.fleet ? (
        <ByEnvironment releases={shown} environments={environments} all={inView} />
      ) : (
        <ByNamespace rows={shown.flat()} />
      )}
    </section>
  );
}

function Beginning({ hasFleet }: { hasFleet: boolean }): ReactNode {
  return (
    <section className="card beginning stack">
      <h2>{hasFleet ? 'This Fleet lists no releases yet' : 'Nothing has been deployed here yet'}</h2>
      <p>
        {hasFleet
          ? 'Add one to its file, and deploy it. It appears here at once.'
          : 'Deploy a Plan or a folder of manifests, and it appears here at once.'}
      </p>
      <Command
        line={hasFleet ? 'falsework deploy --all --env ENVIRONMENT' : 'falsework deploy ./manifests --name web'}
      />
      <p>Or move in with the Helm releases that you have. This only writes files.</p>
      <Command line="falsework import --all" />
    </section>
  );
}

/** A cluster that cannot be read keeps the versions that it last had, marked as stale. */
function useLastKnown(rows: Row[]): Row[] {
  const [known] = useState(() => new Map<string, Row>());
  return rows.map((row) => {
    const key = `${row.target}/${row.namespace}/${row.name}`;
    if (row.health !== 'unreachable') known.set(key, row);
    const last = known.get(key);
    return last && last !== row ? { ...row, version: last.version, revision: last.revision, isStale: true } : row;
  });
}
