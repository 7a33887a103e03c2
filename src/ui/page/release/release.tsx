import { CircleX, EyeOff, Hand, Snowflake } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link, useLocation } from 'wouter';
import type { Standing } from '../../../fleet/standing.js';
import { describeFreeze } from '../../../protocol/failures.js';
import type { Progress } from '../../../protocol/progress.js';
import type { ReleaseReply, Subject } from '../../api.js';
import { ActionButton } from '../parts/actions.js';
import { Loaded, Notice, Trouble } from '../parts/notices.js';
import { State } from '../parts/state.js';
import { Ago, Facts, firstLetterUp, Prose, TemporalLink, Version } from '../parts/text.js';
import { releasePath, rolloutPath, useParam, useTitle } from '../routes.js';
import { useRead } from '../server.js';
import { Drift } from './drift.js';
import { History } from './history.js';
import { Steps } from './steps.js';

const TABS = ['steps', 'history', 'drift'];

export function Release(subject: Subject): ReactNode {
  const { scope, name } = subject;
  const read = useRead('release', subject);
  const status = useRead('overview', {}).data;
  const standing = status?.releases.find(
    (row) => row.name === name && (status.fleet ? row.target : row.namespace) === scope,
  );
  const { run: ref, outcome } = read.data?.revision ?? {};
  const isRunning = outcome === 'running';
  // A run that has ended is asked once, for how long its steps took.
  const run = useRead('run', ref && { ...subject, workflowId: ref.workflowId, runId: ref.runId }, {
    everyMs: isRunning ? undefined : false,
    version: outcome,
  });
  useTitle(`${name} in ${scope}`);
  return (
    <>
      <header className="heading">
        <div>
          <nav aria-label="Breadcrumb" className="muted">
            <Link href="/">Overview</Link> / {read.data?.environment?.name ?? scope}
          </nav>
          <h1>
            {name} {standing && <State state={standing.health} />}
          </h1>
        </div>
        {read.data && standing?.health !== 'absent' && <Toolbar subject={subject} release={read.data} />}
      </header>
      <Loaded read={read}>
        {(release) => (
          <>
            <About release={release} standing={standing} />
            {isRunning && <Trouble read={run} />}
            <Notices
              subject={subject}
              release={release}
              standing={standing}
              progress={isRunning ? run.data?.progress : undefined}
            />
            <Tabs subject={subject} release={release} standing={standing} progress={run.data?.progress} />
          </>
        )}
      </Loaded>
    </>
  );
}

interface Props {
  subject: Subject;
  release: ReleaseReply;
  standing?: Standing;
  progress?: Progress;
}

function Toolbar({ subject, release: { revision, environment } }: Props): ReactNode {
  const [, navigate] = useLocation();
  const { name, scope } = subject;
  const hasOthers = environment !== undefined && environment.targets.length > 1;
  return (
    <div className="toolbar">
      {hasOthers && (
        <select
          aria-label="Target"
          value={scope}
          onChange={({ target }) => navigate(releasePath({ name, scope: target.value }))}
        >
          {environment.targets.map((target) => (
            <option key={target}>{target}</option>
          ))}
        </select>
      )}
      {revision.outcome === 'running' && (
        <ActionButton intent={{ kind: 'cancel', ...subject }}>Cancel run</ActionButton>
      )}
      {revision.number > 1 && (
        <ActionButton intent={{ kind: 'rollBack', ...subject }}>Roll back{hasOthers && ` in ${scope}`}</ActionButton>
      )}
      {revision.number > 1 && hasOthers && (
        <ActionButton intent={{ kind: 'rollBackEnvironment', name, env: environment.name }}>
          Roll back all of {environment.name}
        </ActionButton>
      )}
    </div>
  );
}

function About({ release: { revision, release, runUrl }, standing }: Omit<Props, 'subject'>): ReactNode {
  const { number, outcome, version, commit, params, by, startedAt, partOf } = revision;
  const rollout = standing?.rollout?.name ?? partOf?.replace('rollout/', '');
  const facts = {
    Revision: `${number}, ${outcome}`,
    Version: (version ?? commit ?? Object.keys(params ?? {})[0]) && <Version {...(version ?? { commit, params })} />,
    Deployed: (
      <>
        <Ago time={startedAt} />
        {by && ` by ${by}`}
      </>
    ),
    Namespace: release.namespace,
    Rollout: rollout && <Link href={rolloutPath(rollout)}>{rollout}</Link>,
    Run: runUrl && <TemporalLink url={runUrl} />,
  };
  return <Facts facts={facts} />;
}

function Notices({ subject, release: { revision, refusal }, standing, progress }: Props): ReactNode {
  return (
    <>
      {progress?.steps
        .filter(({ state }) => state === 'approval')
        .map(({ name, reason }) => (
          <Notice
            key={name}
            tone="warn"
            Icon={Hand}
            action={
              <ActionButton
                intent={{ kind: 'approveStep', ...subject, step: name }}
                look="primary"
                label={`Review step ${name}`}
              >
                Review
              </ActionButton>
            }
          >
            <strong>Step {name} waits for approval. </strong>
            <Prose text={reason ?? ''} />
          </Notice>
        ))}
      {revision.message && (
        <Notice tone="bad" Icon={CircleX}>
          <Prose text={revision.message} />
        </Notice>
      )}
      {standing?.frozen && (
        <Notice tone="busy" Icon={Snowflake}>
          <Prose text={firstLetterUp(describeFreeze(standing.frozen))} />
        </Notice>
      )}
      {refusal && (
        <Notice tone="quiet" Icon={EyeOff}>
          <strong>Pods, logs and history need the release's record, which is a Secret that you may not read. </strong>
          {refusal}
        </Notice>
      )}
    </>
  );
}

function Tabs({ subject, release, standing, progress }: Props): ReactNode {
  const [chosen, setTab] = useParam('tab');
  const tab = TABS.includes(chosen) ? chosen : 'steps';
  const { number, outcome } = release.revision;
  return (
    <>
      <nav className="tabs" aria-label="Sections">
        {TABS.map((name) => (
          <button
            key={name}
            type="button"
            aria-current={name === tab ? 'page' : undefined}
            onClick={() => setTab(name)}
          >
            {firstLetterUp(name)}
            {name === 'drift' && standing?.drift && <span className="badge">{standing.drifted?.length}</span>}
          </button>
        ))}
      </nav>
      {tab === 'steps' && <Steps subject={subject} release={release} progress={progress} />}
      {tab === 'history' && <History subject={subject} />}
      {tab === 'drift' && (
        <Drift subject={subject} isRunning={outcome === 'running'} version={[number, outcome, standing?.drifted]} />
      )}
    </>
  );
}
