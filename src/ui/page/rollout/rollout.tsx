import { CircleX, TriangleAlert, Undo2 } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { formatProblem } from '../../../protocol/problems.js';
import type { RolloutProgress } from '../../../rollouts/protocol.js';
import { describeEnd, describeSteering, isOpen } from '../../../rollouts/text.js';
import type { RolloutReply } from '../../api.js';
import { ActionButton } from '../parts/actions.js';
import { Loaded, Notice } from '../parts/notices.js';
import { State } from '../parts/state.js';
import { Ago, Facts, firstLetterUp, Prose, TemporalLink, Version } from '../parts/text.js';
import { useTitle } from '../routes.js';
import { useRead } from '../server.js';
import { Wave } from './wave.js';

export function Rollout({ name }: { name: string }): ReactNode {
  const read = useRead('rollout', { name });
  const progress = read.data?.progress;
  useTitle(`Rollout ${name}`);
  return (
    <>
      <header className="heading">
        <div>
          <nav aria-label="Breadcrumb" className="muted">
            <Link href="/">Overview</Link> / Rollout
          </nav>
          <h1>
            {name} {progress && <State state={progress.phase} />}
          </h1>
        </div>
        {progress && <Toolbar progress={progress} />}
      </header>
      <Loaded read={read}>{(reply) => <Course {...reply} />}</Loaded>
    </>
  );
}

function Toolbar({ progress: { name: rollout, phase, targets } }: { progress: RolloutProgress }): ReactNode {
  const hasLeftChanges = targets.some(({ state, undo }) =>
    undo ? undo.state === 'failed' : state !== 'pending' && state !== 'held',
  );
  const mayUndo = phase === 'running' || phase === 'paused' || (phase !== 'rolling-back' && hasLeftChanges);
  return (
    <div className="toolbar">
      {phase === 'running' && <ActionButton intent={{ kind: 'pause', rollout }}>Pause</ActionButton>}
      {phase === 'paused' && (
        <ActionButton intent={{ kind: 'resume', rollout }} look="primary">
          Resume
        </ActionButton>
      )}
      {(phase === 'running' || phase === 'paused') && (
        <ActionButton intent={{ kind: 'cancelRollout', rollout }}>Cancel</ActionButton>
      )}
      {mayUndo && <ActionButton intent={{ kind: 'undo', rollout }}>Undo</ActionButton>}
    </div>
  );
}

function Course({ progress, url, scopes }: RolloutReply): ReactNode {
  const { commit, params, by, note, startedAt, cause, warnings, waves, targets, steering = [] } = progress;
  const facts = {
    Version: (commit ?? Object.keys(params ?? {})[0]) && <Version commit={commit} params={params} />,
    Started: (
      <>
        <Ago time={startedAt} />
        {by && ` by ${by}`}
      </>
    ),
    Targets: `${targets.filter(({ state, undo }) => state === 'ready' && !undo).length} of ${targets.length} ready`,
    Note: note && <Prose text={note} />,
    Run: url && <TemporalLink url={url} />,
  };
  const [, ...standings] = !isOpen(progress) && progress.phase !== 'succeeded' ? describeEnd(progress) : [];
  return (
    <>
      <Facts facts={facts} />
      {cause && (
        <Notice tone="bad" Icon={CircleX}>
          <Prose text={firstLetterUp(cause)} />
        </Notice>
      )}
      {standings.length > 0 && (
        <Notice tone="quiet" Icon={Undo2}>
          {standings.map((line) => (
            <p key={line}>{firstLetterUp(line)}</p>
          ))}
        </Notice>
      )}
      {warnings.map(formatProblem).map((warning) => (
        <Notice key={warning} tone="warn" Icon={TriangleAlert}>
          {warning}
        </Notice>
      ))}
      {waves.map((wave) => (
        <Wave key={wave.name} wave={wave} progress={progress} scopes={scopes} />
      ))}
      {steering.length > 0 && (
        <section>
          <h2>What people did</h2>
          {steering.map((each, index) => (
            <p key={index} className="muted">
              <Prose text={describeSteering({ ...each, at: new Date(each.at).toLocaleTimeString() })} />
            </p>
          ))}
        </section>
      )}
    </>
  );
}
