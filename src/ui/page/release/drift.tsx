import { TriangleAlert } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Subject } from '../../api.js';
import { ChangeLines } from '../parts/changes.js';
import { Empty, Loaded, Notice } from '../parts/notices.js';
import { State } from '../parts/state.js';
import { useRead } from '../server.js';

/** Finding the fields takes dry runs. So that is done when `version` says that something has changed, and else seldom. */
const EVERY_MS = 10_000;

export function Drift({
  subject,
  isRunning,
  version,
}: {
  subject: Subject;
  isRunning: boolean;
  version: unknown;
}): ReactNode {
  return (
    <Loaded read={useRead('drift', subject, { everyMs: EVERY_MS, version })}>
      {({ drift = [], driftUnknown, notRolledOut, kept }) => (
        <>
          {[
            ...(driftUnknown ? [`Drift is unknown: ${driftUnknown}`] : []),
            ...notRolledOut.map((each) => `Not rolled out: ${each}`),
            ...kept.map((each) => `Kept, though no longer in the Plan: ${each}`),
          ].map((text) => (
            <Notice key={text} tone="warn" Icon={TriangleAlert}>
              {text}
            </Notice>
          ))}
          {drift.map(({ object, state, fields, managers }) => (
            <section key={object} className="card">
              <header>
                <h2>
                  {object} <State state={state} />
                </h2>
                {managers.length > 0 && <span className="muted">Also written by {managers.join(', ')}</span>}
              </header>
              {fields.length > 0 && (
                <div className="padded">
                  <ChangeLines lines={fields} />
                </div>
              )}
            </section>
          ))}
          {drift.length === 0 && !driftUnknown && (
            <Empty>
              {isRunning ? 'Drift is not known while a run is under way.' : 'Every object is as its revision wrote it.'}
            </Empty>
          )}
        </>
      )}
    </Loaded>
  );
}
