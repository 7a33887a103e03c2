import type { ReactNode } from 'react';
import type { Diff } from '../../../inspect/diff.js';

const LINE_CLASSES: Record<string, string> = { '+': 'added', '-': 'removed', '@': 'muted' };
/** Any more are folded. */
const MOST_OPEN = 10;

export function Changes({ steps }: { steps: Diff['steps'] }): ReactNode {
  const changes = steps.flatMap(({ name, changes }) => changes.map((change) => ({ step: name, ...change })));
  const unknown = steps.filter((step) => step.unknown);
  const omitted = steps.reduce((sum, step) => sum + (step.omitted ?? 0), 0);
  if (changes.length + unknown.length === 0) return <p className="muted">No object changes.</p>;
  return (
    <div className="changes">
      {changes.map(({ step, action, object, note, diff }, index) => {
        const title = (
          <>
            <span className={`verb ${action}`}>{action}</span> {object}{' '}
            <span className="muted">{[`in ${step}`, note].filter(Boolean).join(': ')}</span>
          </>
        );
        return diff ? (
          <details key={index} open={index < MOST_OPEN}>
            <summary>{title}</summary>
            <pre tabIndex={0}>
              {diff
                .trimEnd()
                .split('\n')
                .map((line, at) => (
                  <span key={at} className={LINE_CLASSES[line.charAt(0)]}>
                    {line}
                  </span>
                ))}
            </pre>
          </details>
        ) : (
          <p key={index}>{title}</p>
        );
      })}
      {unknown.map(({ name, unknown }) => (
        <p key={name}>
          Step {name} is decided when it starts, since {unknown}.
        </p>
      ))}
      {omitted > 0 && <p>And {omitted} more.</p>}
    </div>
  );
}

export function ChangeLines({ lines }: { lines: string[] }): ReactNode {
  return lines.length === 0 ? (
    <p className="muted">No object changes.</p>
  ) : (
    <pre className="lines" tabIndex={0}>
      {lines.join('\n')}
    </pre>
  );
}
