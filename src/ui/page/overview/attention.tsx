import { CircleCheck } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { Link } from 'wouter';
import { groupBy } from '../../../collections.js';
import { count } from '../../../protocol/text.js';
import type { Intent, OverviewReply } from '../../api.js';
import { ActionButton } from '../parts/actions.js';
import { State } from '../parts/state.js';
import { Ago, Prose } from '../parts/text.js';
import { releasePath, rolloutPath } from '../routes.js';

interface Need {
  key: string;
  state: string;
  title: string;
  href?: string;
  detail?: string;
  since?: string;
  action?: { intent: Intent; label: string };
}

const MOST_SHOWN = 6;
const WAITS: Record<string, string> = {
  approval: 'waits for approval',
  held: 'is held, since someone has deployed there',
  paused: 'is paused',
};

/** What will not mend or go on by itself. A cause that many share is listed once. */
export function needsOf({ fleet, releases, rollouts, unlisted }: OverviewReply): Need[] {
  const pathOf = ({ name, target, namespace }: (typeof releases)[number]): string =>
    releasePath({ name, scope: fleet ? target : namespace });
  const titleOf = ({ name, environment }: (typeof releases)[number]): string => `${name} in ${environment}`;
  const having = (...healths: string[]): typeof releases => releases.filter(({ health }) => healths.includes(health));

  const broken = [...groupBy(having('failed', 'degraded'), titleOf)].map(([title, [first, ...others]]): Need => ({
    key: title,
    state: first.health,
    title,
    href: pathOf(first),
    detail: [first.reason, others.length > 0 && `And in ${count(others.length, 'other target')}.`]
      .filter(Boolean)
      .join(' '),
  }));
  const lost = [...groupBy(having('unreachable'), ({ target }) => target)].map(([target, [first]]): Need => ({
    key: `lost ${target}`,
    state: 'unreachable',
    title: `Target ${target} of ${first.environment}`,
    detail: first.reason,
  }));
  const waiting = rollouts
    .filter(({ state }) => Object.hasOwn(WAITS, state))
    .map(({ name, runId, state, wave, by, startedAt }): Need => {
      const own = fleet ? releases.find(({ rollout }) => rollout?.name === name) : undefined;
      const kind = state === 'approval' ? 'approveWave' : state === 'paused' && 'resume';
      return {
        key: runId,
        state,
        title: own ? titleOf(own) : `Rollout ${name}`,
        href: rolloutPath(name),
        detail: `Wave ${wave} ${WAITS[state]}.${by ? ` Started by ${by}.` : ''}`,
        since: startedAt,
        action: kind ? { intent: { kind, rollout: name }, label: kind === 'resume' ? 'Resume' : 'Review' } : undefined,
      };
    });
  const asking = releases
    .filter(({ waiting, rollout }) => waiting === 'approval' && rollout?.state !== 'approval')
    .map((row): Need => ({
      key: pathOf(row),
      state: 'approval',
      title: titleOf(row),
      href: pathOf(row),
      detail: 'A step waits for approval.',
      since: row.deployedAt,
    }));
  const left = unlisted.map(({ name, environment, namespace, toRemove }): Need => ({
    key: `left ${environment} ${namespace} ${name}`,
    state: 'unlisted',
    title: `${name} in ${environment}`,
    detail: `The Fleet no longer lists it in namespace ${namespace}. To remove it: ${toRemove}`,
  }));
  return [...lost, ...broken, ...waiting, ...asking, ...left];
}

export function Attention({ needs, isComplete }: { needs: Need[]; isComplete: boolean }): ReactNode {
  const [isExpanded, setExpanded] = useState(false);
  if (needs.length === 0)
    return (
      <p className="calm">
        <CircleCheck aria-hidden />
        {isComplete ? 'Nothing is broken, and nothing waits for you.' : 'Nothing is broken.'}
      </p>
    );
  return (
    <section className="card" aria-labelledby="needs">
      <header>
        <h2 id="needs">
          Needs a person <span className="muted">{needs.length}</span>
        </h2>
        {needs.length > MOST_SHOWN && (
          <button type="button" className="small" aria-expanded={isExpanded} onClick={() => setExpanded(!isExpanded)}>
            {isExpanded ? 'Show fewer' : `Show all ${needs.length}`}
          </button>
        )}
      </header>
      <ul className="needs">
        {needs
          .slice(0, isExpanded ? undefined : MOST_SHOWN)
          .map(({ key, state, title, href, detail = '', since, action }) => (
            <li key={key}>
              <State state={state} />
              <strong>{href ? <Link href={href}>{title}</Link> : title}</strong>
              <span className="muted detail">
                <Prose text={detail} />
              </span>
              <span className="end muted">
                {since && <Ago time={since} />}
                {action && (
                  <ActionButton intent={action.intent} look="small" label={`${action.label} ${title}`}>
                    {action.label}
                  </ActionButton>
                )}
              </span>
            </li>
          ))}
      </ul>
    </section>
  );
}
