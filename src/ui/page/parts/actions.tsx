import { useMutation, useQueryClient } from '@tanstack/react-query';
import { CircleCheck, CircleX, TriangleAlert } from 'lucide-react';
import { createContext, use, useEffect, useId, useRef, useState, type ReactNode } from 'react';
import { useLocation } from 'wouter';
import { shellWord } from '../../../protocol/text.js';
import type { Answers, Intent, Outcome, Proposal } from '../../api.js';
import { rolloutPath } from '../routes.js';
import { act, useRead } from '../server.js';
import { ChangeLines, Changes } from './changes.js';
import { Loaded, Notice } from './notices.js';
import { Command } from './text.js';

const TOAST_MS = 8000;
const Propose = createContext<(intent: Intent) => void>(() => undefined);

interface ButtonProps {
  intent: Intent;
  /** For those who do not see what it stands beside. */
  label?: string;
  look?: 'primary' | 'small';
  children: ReactNode;
}

/** It only opens the dialog that says what would be done. */
export function ActionButton({ intent, label, look, children }: ButtonProps): ReactNode {
  const propose = use(Propose);
  return (
    <button type="button" className={look} aria-label={label} aria-haspopup="dialog" onClick={() => propose(intent)}>
      {children}
    </button>
  );
}

/** Holds the one dialog, which so outlasts the button that opened it. */
export function Actions({ viewer, children }: { viewer?: string; children: ReactNode }): ReactNode {
  const [intent, setIntent] = useState<Intent>();
  const [outcome, setOutcome] = useState<Outcome>();
  const [[, navigate], queries] = [useLocation(), useQueryClient()];
  useEffect(() => {
    const timer = setTimeout(setOutcome, TOAST_MS, undefined);
    return () => clearTimeout(timer);
  }, [outcome]);

  const onDone = (done: Outcome): void => {
    setOutcome(done);
    if (done.rollout) navigate(rolloutPath(done.rollout));
    void queries.invalidateQueries({ predicate: ({ queryKey }) => queryKey[0] !== 'proposal' });
  };
  return (
    <Propose value={setIntent}>
      {children}
      {intent && <Dialog intent={intent} viewer={viewer} onDone={onDone} onClose={() => setIntent(undefined)} />}
      <aside className="toast" aria-label="Outcome" aria-live="polite">
        {outcome && (
          <Notice tone="good" Icon={CircleCheck}>
            {outcome.message}
          </Notice>
        )}
      </aside>
    </Propose>
  );
}

interface DialogProps {
  intent: Intent;
  viewer?: string;
  onDone: (outcome: Outcome) => void;
  onClose: () => void;
}

function Dialog({ intent, viewer, onDone, onClose }: DialogProps): ReactNode {
  const [dialog, titleId] = [useRef<HTMLDialogElement>(null), useId()];
  const read = useRead('proposal', intent, { everyMs: false });
  const [answers, setAnswers] = useState<Answers>({});
  const given = Object.fromEntries(Object.entries(answers).filter(([, answer]) => answer.trim() !== ''));
  const { mutate, isPending, error } = useMutation({
    mutationFn: () => act(intent, given, read.data?.pin),
    onSuccess(outcome) {
      dialog.current?.close();
      onDone(outcome);
    },
  });
  useEffect(() => dialog.current?.showModal(), [dialog]);

  const proposal = read.data;
  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          mutate();
        }}
      >
        <h2 id={titleId}>{proposal?.title ?? (read.trouble ? 'This cannot be done' : 'Finding what this would do')}</h2>
        <div className="stack body" tabIndex={0} role="group" aria-label="What it does">
          <Loaded read={read}>{(data) => <Proposed proposal={data} answers={answers} onAnswer={setAnswers} />}</Loaded>
        </div>
        {error && (
          <Notice tone="bad" Icon={CircleX}>
            {error.message}
          </Notice>
        )}
        <footer>
          <span className="muted">{proposal && `Recorded as ${viewer ?? 'you'}`}</span>
          <button type="button" onClick={() => dialog.current?.close()}>
            Close
          </button>
          {proposal && (
            <button
              className={proposal.isDestructive ? 'danger' : 'primary'}
              disabled={isPending || Boolean(proposal.refusals?.length)}
            >
              {isPending ? 'Working…' : proposal.verb}
            </button>
          )}
        </footer>
      </form>
    </dialog>
  );
}

function Proposed({
  proposal,
  answers,
  onAnswer,
}: {
  proposal: Proposal;
  answers: Answers;
  onAnswer: (answers: Answers) => void;
}): ReactNode {
  const { effect, where, changes = [], warnings = [], refusals = [], command, fields = [] } = proposal;
  const flags = fields.flatMap(({ name, flag }) => (answers[name]?.trim() ? [flag, answers[name]] : []));
  return (
    <>
      {refusals.map((refusal) => (
        <Notice key={refusal} tone="bad" Icon={CircleX}>
          {refusal}
        </Notice>
      ))}
      {refusals.length === 0 && <p>{effect}</p>}
      {warnings.map((warning) => (
        <Notice key={warning} tone="warn" Icon={TriangleAlert}>
          {warning}
        </Notice>
      ))}
      <section>
        <h3>Where</h3>
        {where.map((place) => (
          <p key={place}>{place}</p>
        ))}
        {where.length === 0 && <p className="muted">It has changed no target.</p>}
      </section>
      {changes.map(({ heading = 'Changes', steps, lines = [] }, index) => (
        <section key={index}>
          <h3>{heading}</h3>
          {steps ? <Changes steps={steps} /> : <ChangeLines lines={lines} />}
        </section>
      ))}
      {fields.map(({ name, label, hint, isRequired }) => (
        <label key={name} className="field">
          <span>
            {label} <span className="muted">{hint}</span>
          </span>
          <input
            required={isRequired}
            maxLength={name === 'note' ? 1000 : 100}
            value={answers[name] ?? ''}
            onChange={({ target }) => onAnswer({ ...answers, [name]: target.value })}
          />
        </label>
      ))}
      <section>
        <h3>The same from a terminal</h3>
        <Command line={['falsework', ...command, ...flags].map(shellWord).join(' ')} />
      </section>
    </>
  );
}
