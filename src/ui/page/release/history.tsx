import type { ReactNode } from 'react';
import type { Reads, Subject } from '../../api.js';
import { ActionButton } from '../parts/actions.js';
import { Changes } from '../parts/changes.js';
import { Loaded } from '../parts/notices.js';
import { State } from '../parts/state.js';
import { Ago, Prose, TemporalLink, Version } from '../parts/text.js';
import { useParam } from '../routes.js';
import { useRead } from '../server.js';

type Revisions = Reads['history'][1];

export function History({ subject }: { subject: Subject }): ReactNode {
  return (
    <Loaded read={useRead('history', subject)}>
      {(revisions) => (
        <>
          <div className="card scrolls">
            <table className="grid flat">
              <thead>
                <tr>
                  {['Revision', 'Outcome', 'Version', 'Deployed', 'Remarks'].map((title) => (
                    <th key={title} scope="col">
                      {title}
                    </th>
                  ))}
                  <th scope="col">
                    <span className="unseen">Actions</span>
                  </th>
                </tr>
              </thead>
              <tbody>
                {revisions.toReversed().map((revision, index) => (
                  <Revision key={revision.number} subject={subject} revision={revision} isPresent={index === 0} />
                ))}
              </tbody>
            </table>
          </div>
          <Comparison subject={subject} numbers={revisions.map(({ number }) => number)} />
        </>
      )}
    </Loaded>
  );
}

function Revision({
  subject,
  revision,
  isPresent,
}: {
  subject: Subject;
  revision: Revisions[number];
  isPresent: boolean;
}): ReactNode {
  const {
    number,
    outcome,
    rollbackTo,
    restarts,
    version,
    commit,
    params,
    by,
    startedAt,
    approvals = [],
    runUrl,
  } = revision;
  const remarks = [
    rollbackTo && `Rollback to ${rollbackTo}`,
    restarts && `Restart of ${restarts.join(', ')}`,
    revision.note,
    ...approvals.map(
      ({ step, by, comment }) => `Approved ${step}${by ? ` by ${by}` : ''}${comment ? `: ${comment}` : ''}`,
    ),
    revision.skippedGates && `Gates skipped: ${revision.skippedGates}`,
    revision.brokeFreeze && `Freeze broken: ${revision.brokeFreeze}`,
    revision.message,
  ];
  return (
    <tr>
      <th scope="row">{number}</th>
      <td>
        <State state={outcome} />
      </td>
      <td>
        <Version {...(version ?? { commit, params })} />
      </td>
      <td className="who">
        <Ago time={startedAt} />
        {by && ` by ${by}`}
      </td>
      <td className="muted wraps">
        {remarks.map(
          (remark, index) =>
            remark && (
              <p key={index}>
                <Prose text={remark} />
              </p>
            ),
        )}
      </td>
      <td>
        <div className="end">
          {!isPresent && (outcome === 'succeeded' || outcome === 'undone') && (
            <ActionButton
              intent={{ kind: 'rollBack', ...subject, revision: number }}
              look="small"
              label={`Roll back to revision ${number}`}
            >
              Roll back
            </ActionButton>
          )}
          <TemporalLink url={runUrl} label="Run" />
        </div>
      </td>
    </tr>
  );
}

function Comparison({ subject, numbers }: { subject: Subject; numbers: number[] }): ReactNode {
  const [[givenFrom, setFrom], [givenTo, setTo]] = [useParam('from'), useParam('to')];
  const to = givenTo ? Number(givenTo) : (numbers.at(-1) ?? 0);
  const from = givenFrom ? Number(givenFrom) : (numbers.findLast((number) => number < to) ?? 0);
  const read = useRead('comparison', { ...subject, from, to }, { everyMs: false });
  const options = numbers.map((number) => (
    <option key={number} value={number}>
      revision {number}
    </option>
  ));
  return (
    <section className="card" aria-labelledby="comparison">
      <header>
        <h2 id="comparison">What changed</h2>
        <label>
          from{' '}
          <select value={from} onChange={({ target }) => setFrom(target.value)}>
            <option value={0}>nothing</option>
            {options}
          </select>
        </label>
        <label>
          to{' '}
          <select value={to} onChange={({ target }) => setTo(target.value)}>
            {options}
          </select>
        </label>
      </header>
      <div className="padded stack">
        <Loaded read={read}>{({ steps }) => <Changes steps={steps} />}</Loaded>
      </div>
    </section>
  );
}
