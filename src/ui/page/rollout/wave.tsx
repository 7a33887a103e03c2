import { useState, type ReactNode } from 'react';
import { Link } from 'wouter';
import { formatDuration, listSome } from '../../../protocol/text.js';
import type { RolloutProgress, TargetProgress, WaveProgress } from '../../../rollouts/protocol.js';
import { describeTarget, isOpen } from '../../../rollouts/text.js';
import type { RolloutReply } from '../../api.js';
import { ActionButton } from '../parts/actions.js';
import { ChangeLines } from '../parts/changes.js';
import { State } from '../parts/state.js';
import { Prose } from '../parts/text.js';
import { releasePath } from '../routes.js';
import { Plot } from './plot.js';

const MOST_SHOWN = { targets: 20, plots: 12 };

interface Props {
  progress: RolloutProgress;
  scopes: RolloutReply['scopes'];
}

export function Wave({ wave, progress, scopes }: Props & { wave: WaveProgress }): ReactNode {
  const [isExpanded, setExpanded] = useState(false);
  const { name, state, bakeMs, bakedMs, approval, reviews = [] } = wave;
  const isQuiet = ({ state, reason, undo }: TargetProgress): number =>
    Number((state === 'ready' || state === 'pending') && !reason && undo?.state !== 'failed');
  const own = progress.targets.filter((target) => target.wave === name);
  const targets = own.length > MOST_SHOWN.targets ? own.toSorted((a, b) => isQuiet(a) - isQuiet(b)) : own;
  const checks = targets.flatMap(({ name: target, checks = [] }) => checks.map((check) => ({ target, check })));
  return (
    <section className="card" aria-label={`Wave ${name}`}>
      <header>
        <h2>
          {name} <State state={state} />
        </h2>
        {approval && <span className="muted">Approved{approval.by && ` by ${approval.by}`}</span>}
        {state === 'baking' ? (
          <label className="bake">
            <progress value={bakedMs} max={bakeMs} />
            {formatDuration(bakeMs - bakedMs)} left of {formatDuration(bakeMs)}
          </label>
        ) : (
          bakeMs > 0 && <span className="muted">Bake of {formatDuration(bakeMs)}</span>
        )}
        {state === 'approval' && (
          <ActionButton
            intent={{ kind: 'approveWave', rollout: progress.name }}
            look="primary"
            label={`Review wave ${name}`}
          >
            Review
          </ActionButton>
        )}
      </header>
      <ul className="needs">
        {targets.slice(0, isExpanded ? undefined : MOST_SHOWN.targets).map((target) => (
          <Target key={target.name} target={target} progress={progress} scopes={scopes} />
        ))}
      </ul>
      {targets.length > MOST_SHOWN.targets && (
        <div className="padded">
          <button type="button" className="small" aria-expanded={isExpanded} onClick={() => setExpanded(!isExpanded)}>
            {isExpanded ? 'Show fewer' : `Show all ${targets.length} targets`}
          </button>
        </div>
      )}
      {state === 'approval' &&
        reviews.map(({ targets, changes }) => (
          <section key={targets[0]} className="padded">
            <h3>What it would change in {listSome(targets, 10)}</h3>
            <ChangeLines lines={changes} />
          </section>
        ))}
      {checks.length > 0 && (
        <div className="plots padded">
          {checks.slice(0, isExpanded ? undefined : MOST_SHOWN.plots).map(({ target, check }) => (
            <Plot key={`${target} ${check.name}`} target={target} check={check} />
          ))}
        </div>
      )}
    </section>
  );
}

function Target({ target, progress, scopes }: Props & { target: TargetProgress }): ReactNode {
  const { name, reason, undo, revision, before } = target;
  const { state, detail } = describeTarget(target, progress);
  const rollout = progress.name;
  const href = releasePath({ scope: scopes[name] ?? '', name: progress.release ?? rollout });
  const hasRelease =
    Object.hasOwn(scopes, name) &&
    (revision ?? before ?? target.workflowId) !== undefined &&
    undo?.state !== 'first-install';
  const maySkip =
    isOpen(progress) && (undo ? undo.state === 'running' : ['pending', 'held', 'deploying', 'ready'].includes(state));
  return (
    <li>
      <State state={state} />
      <strong>{hasRelease ? <Link href={href}>{name}</Link> : name}</strong>
      <span className="muted detail">
        <Prose text={state === 'held' ? (reason ?? '') : detail} />
      </span>
      <span className="end">
        {state === 'held' && (
          <ActionButton intent={{ kind: 'overwrite', rollout, target: name }} look="small" label={`Overwrite ${name}`}>
            Overwrite
          </ActionButton>
        )}
        {maySkip && (
          <ActionButton intent={{ kind: 'skip', rollout, target: name }} look="small" label={`Skip ${name}`}>
            Skip
          </ActionButton>
        )}
      </span>
    </li>
  );
}
