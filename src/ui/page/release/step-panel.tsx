import { useEffect, useRef, type ReactNode } from 'react';
import type { MemberDetails } from '../../../inspect/details.js';
import { count } from '../../../protocol/text.js';
import type { ReleaseReply, Subject } from '../../api.js';
import { Loaded, Notice } from '../parts/notices.js';
import { lookOf, State } from '../parts/state.js';
import { Prose } from '../parts/text.js';
import { useLogs, useRead } from '../server.js';
import type { ShownStep } from './graph.js';

export function StepPanel({
  subject,
  step,
  release,
}: {
  subject: Subject;
  step: ShownStep;
  release: ReleaseReply;
}): ReactNode {
  const read = useRead('release', { ...subject, step: step.name });
  const { tone, Icon } = lookOf(step.state);
  return (
    <section className="card" aria-labelledby="step">
      <header>
        <h2 id="step">
          {step.name} <State state={step.state} />
        </h2>
        <span className="muted">{step.summary}</span>
      </header>
      <div className="stack padded">
        {step.reason && (
          <Notice tone={tone} Icon={Icon}>
            <Prose text={step.reason} />
          </Notice>
        )}
        <Loaded read={read}>
          {({ step: { objects = [], pods = [], members = [] } = {} }) => (
            <div className="columns">
              <div className="stack">
                <Listing
                  title="Members"
                  rows={members.map((member) => [member.name, stateOf(member), aboutMember(member)])}
                />
                <Listing title="Objects" rows={objects.map(({ object, state, message }) => [object, state, message])} />
                <Listing
                  title="Pods"
                  rows={pods.map(({ name, state, restarts, node, message }) => [
                    name,
                    state,
                    message ?? [node, restarts > 0 && count(restarts, 'restart')].filter(Boolean).join(', '),
                  ])}
                />
              </div>
              {pods.length > 0 && <Logs subject={subject} step={step.name} revision={release.revision.number} />}
            </div>
          )}
        </Loaded>
      </div>
    </section>
  );
}

function stateOf({ isInHand, isUp, course }: MemberDetails): string {
  return isInHand ? 'in hand' : isUp ? 'ready' : course === 'joins' ? 'pending' : 'down';
}

function aboutMember({ isLeader, isOutdated, course }: MemberDetails): string {
  const fate = {
    stays: isOutdated && 'to restart',
    joins: 'to be added',
    leaves: 'to be removed',
    'has-left': 'leaving',
  }[course];
  return [isLeader && 'leader', fate].filter(Boolean).join(', ');
}

function Listing({ title, rows }: { title: string; rows: [name: string, state: string, detail: string][] }): ReactNode {
  return (
    rows.length > 0 && (
      <section aria-label={title}>
        <h3>{title}</h3>
        <ul className="listing" tabIndex={0}>
          {rows.map(([name, state, detail]) => (
            <li key={name}>
              <State state={state} />
              <span>{name}</span>
              <span className="muted">{detail}</span>
            </li>
          ))}
        </ul>
      </section>
    )
  );
}

function Logs({ subject, step, revision }: { subject: Subject; step: string; revision: number }): ReactNode {
  const { lines, trouble } = useLogs(subject, step, revision);
  const [view, isAtEnd] = [useRef<HTMLPreElement>(null), useRef(true)];
  useEffect(() => {
    if (isAtEnd.current) view.current?.scrollTo(0, view.current.scrollHeight);
  }, [lines, view, isAtEnd]);
  return (
    <section aria-label="Logs">
      <h3>Logs {trouble && <State state="stale">: {trouble}</State>}</h3>
      <pre
        ref={view}
        className="logs"
        tabIndex={0}
        onScroll={({ currentTarget: each }) =>
          (isAtEnd.current = each.scrollHeight - each.scrollTop - each.clientHeight < 20)
        }
      >
        {lines.length === 0 && <span className="muted">No lines yet.</span>}
        {lines.map(({ pod, container, text }, index) => (
          <span key={index}>
            <span className="muted" title={container}>
              {pod}
            </span>{' '}
            {text}
          </span>
        ))}
      </pre>
    </section>
  );
}
