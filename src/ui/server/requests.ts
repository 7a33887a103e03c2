import { z } from 'zod';
import { dnsLabel } from '../../protocol/options.js';
import { rolloutName } from '../../rollouts/schema.js';

const text = z.string().max(300);
const subject = z.object({ scope: text, name: dnsLabel });
const rollout = z.object({ rollout: rolloutName });
const scope = z.object({ scope: text });
const revision = z.int().min(0);

const intentSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.enum(['promote', 'rollBackEnvironment']), name: dnsLabel, env: text }),
  /** Its scope is an environment, or without a Fleet, a namespace. */
  scope.extend({ kind: z.enum(['freeze', 'unfreeze']) }),
  subject.extend({ kind: z.literal('approveStep'), step: text }),
  subject.extend({ kind: z.literal('cancel') }),
  subject.extend({ kind: z.literal('rollBack'), revision: revision.optional() }),
  rollout.extend({ kind: z.enum(['approveWave', 'pause', 'resume', 'cancelRollout', 'undo']) }),
  rollout.extend({ kind: z.enum(['skip', 'overwrite']), target: text }),
]);

const answersSchema = z.object({ note: z.string().max(1000), until: text }).partial();

export type Intent = z.output<typeof intentSchema>;
export type Answers = z.output<typeof answersSchema>;

export const READ_SCHEMAS = {
  session: z.object({}),
  overview: z.object({}),
  release: subject.extend({ step: text.optional() }),
  run: subject.extend({ workflowId: z.string().max(1000), runId: text }),
  history: subject,
  comparison: subject.extend({ from: revision, to: revision }),
  drift: subject,
  rollout: z.object({ name: rolloutName }),
  proposal: intentSchema,
};

export const logsSchema = subject.extend({ step: text });
export const actSchema = z.object({ intent: intentSchema, answers: answersSchema, pin: text.optional() });
