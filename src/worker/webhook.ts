import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure } from '@temporalio/common';
import { runUrl } from '../client/links.js';
import type { RunRef } from '../protocol/failures.js';
import { refuse } from '../protocol/problems.js';
import type { Notification } from '../protocol/progress.js';
import { truncated } from '../protocol/text.js';

type Server = Pick<RunRef, 'temporalAddress' | 'temporalNamespace'>;

const TIMEOUT_MS = 10_000;
/** Slack takes one message a second. */
const BETWEEN_POSTS_MS = 1000;
/** A message that would wait longer than this goes back to Temporal. */
const LONGEST_QUEUE_MS = 3000;
const LONGEST_PAUSE_MS = 3_600_000;
/** Slack splits a message that is longer than 4,000 characters. */
const LONGEST_DETAILS = 3000;

/** Posts notifications to a URL. That is a credential, so no error quotes it. */
export function webhookAt(url: string, server: Server): (notification: Notification) => Promise<void> {
  const { protocol, username, password } = URL.canParse(url) ? new URL(url) : ({} as Partial<URL>);
  if ((protocol !== 'http:' && protocol !== 'https:') || username || password)
    refuse('the address to notify must be an http or https URL, with no user name');

  /** When the next message may go. */
  let freeAt = 0;
  return async (notification) => {
    const waitMs = Math.max(0, freeAt - Date.now());
    if (waitMs > LONGEST_QUEUE_MS) throw tryAgain('the webhook takes no more for now', waitMs);
    freeAt = Date.now() + waitMs + BETWEEN_POSTS_MS;
    await sleep(waitMs);
    const response = await fetch(url, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(slackMessageOf(notification, server)),
      redirect: 'manual',
      signal: AbortSignal.timeout(TIMEOUT_MS),
    }).catch(({ name, cause }: Error) => {
      const why = (cause as NodeJS.ErrnoException | undefined)?.code ?? name;
      throw ApplicationFailure.retryable(`the webhook did not answer: ${why}`, 'Transient');
    });
    await response.body?.cancel();
    if (response.ok) return;
    const pauseMs = retryAfterMsOf(response.headers.get('retry-after'));
    if (pauseMs > 0) {
      freeAt = Math.max(freeAt, Date.now() + pauseMs);
      throw tryAgain(`the webhook answered ${response.status}`, pauseMs);
    }
    const mayPass = response.status >= 500 || [408, 429].includes(response.status);
    throw ApplicationFailure.create({ message: `the webhook answered ${response.status}`, nonRetryable: !mayPass });
  };
}

function tryAgain(message: string, nextRetryDelay: number): ApplicationFailure {
  return ApplicationFailure.create({ type: 'Transient', message, nextRetryDelay });
}

/** The header gives seconds, or a date. */
function retryAfterMsOf(header: string | null): number {
  return Math.min(LONGEST_PAUSE_MS, Number(header) * 1000 || Date.parse(header ?? '') - Date.now() || 0);
}

function slackMessageOf({ headline, details, run }: Notification, server: Server): { text: string } {
  const url = runUrl({ ...server, ...run });
  const body = truncated(details.join('\n'), LONGEST_DETAILS).replaceAll('```', "'''");
  const lines = [
    escaped(headline),
    body && `\`\`\`\n${escaped(body)}\n\`\`\``,
    url ? `<${escaped(url)}|Open the run>` : escaped(`Workflow ${run.workflowId}, run ${run.runId}`),
  ];
  return { text: lines.filter(Boolean).join('\n') };
}

/** Slack reads `<!channel>` and `<url|text>` wherever they stand. */
function escaped(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}
