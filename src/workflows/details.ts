import { setCurrentDetails } from '@temporalio/workflow';
import { approveCommand, type Approval } from '../protocol/approvals.js';
import { stillWaiting } from '../protocol/commands.js';
import type { Authorship } from '../protocol/options.js';
import { changeLines, isStage, STAGES, type Progress, type StepProgress } from '../protocol/progress.js';
import { code, codeBlock, listSome, truncated } from '../protocol/text.js';
import { releaseLabel, type Verb } from '../protocol/workflows.js';

/** What a run's page says, beyond its progress. */
export interface RunStory extends Authorship {
  verb: Verb;
  isDryRun?: boolean;
  keepsObjects?: boolean;
  /** The last reason that the workflow was told, by step. Later ones travel in heartbeats. */
  waits: Map<string, string>;
  approvals: Map<string, Approval>;
  ignoredSignal?: string;
  janitor?: { workflowId: string; namespace: string };
  outcome?: string;
  notFound?: string;
  error?: string;
}

const MOST_STEPS = 60;
const MOST_PROMPTS = 10;
const LONGEST_LINE = 300;
const DELETING: string[] = [STAGES.helpers, STAGES.prune, STAGES.delete, STAGES.namespace];
const NOUNS = { deploy: 'Deploy', rollback: 'Rollback', restart: 'Restart', destroy: 'Destroy' };

/** `Rollback of shop/web to revision 2, as revision 5` */
export function titleOf({ release, revision, rollbackTo }: Progress, { verb, isDryRun }: RunStory): string {
  const what = `${isDryRun ? `Dry run of a ${verb}` : NOUNS[verb]}${release ? ` of ${releaseLabel(release)}` : ''}`;
  if (!revision || verb === 'destroy') return what;
  return rollbackTo ? `${what} to revision ${rollbackTo}, as revision ${revision}` : `${what}, revision ${revision}`;
}

/** The Markdown that Temporal's UI shows as a run's current details. */
export function detailsOf(progress: Progress, story: RunStory): string {
  const { error, ignoredSignal, outcome } = story;
  const prompts = progress.steps.filter(({ state }) => state === 'approval').slice(0, MOST_PROMPTS);

  const state = story.notFound
    ? 'not found'
    : story.isDryRun && outcome === 'succeeded'
      ? 'nothing was written'
      : (outcome ?? (prompts.length > 0 ? 'waiting for approval' : progress.phase));
  const changes = changeLines(progress);
  return [
    `**${titleOf(progress, story)}: ${state}**`,
    originOf(story),
    story.notFound && quoted(story.notFound),
    error && codeBlock(truncated(error, 4000)),
    progress.reason && `It waits: ${quoted(progress.reason)}`,
    ...prompts.map((step) => promptOf(step, progress)),
    !outcome && advanceOf(progress.steps, story),
    ignoredSignal && `**A signal was ignored:** ${quoted(ignoredSignal)}`,
    changes.length > 0 && `#### ${story.isDryRun ? 'Would change' : 'Changes'}\n\n${codeBlock(changes.join('\n'))}`,
    !story.isDryRun && stepsOf(progress.steps, story),
    !outcome && cleanupOf(story),
  ]
    .filter(Boolean)
    .join('\n\n');
}

export function originOf({ by, commit, note }: Authorship): string {
  const facts = [
    by && `Started by ${quoted(by)} (as reported).`,
    commit && `Commit ${quoted(commit)}.`,
    note && `Note: ${quoted(note)}`,
  ];
  return facts.filter(Boolean).join(' ');
}

/** A workflow's page in Temporal's UI, as a link from another page of it. */
export function pageOf({ namespace, workflowId }: { namespace: string; workflowId: string }): string {
  return `/namespaces/${encodeURIComponent(namespace)}/workflows/${encodeURIComponent(workflowId)}`;
}

function promptOf({ name, reason }: StepProgress, { release, revision }: Progress): string {
  const answer = JSON.stringify({ step: name, revision: revision || undefined, by: 'your name' });
  return [
    `#### Step ${code(name)} waits for approval`,
    reason && quoted(reason),
    `To approve it, send the update \`approve\` with ${code(answer)}, or run ${code(release ? approveCommand(release, name, revision) : '')}. To refuse, request cancellation.`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** Temporal's UI closes its dialog on an update that succeeds, and so hides the reply. */
function advanceOf(steps: StepProgress[], { approvals }: RunStory): string | undefined {
  const names = (wanted: (step: StepProgress) => unknown): string[] => steps.filter(wanted).map(({ name }) => name);
  const early = names(({ name, state }) => state === 'pending' && approvals.get(name)?.inAdvance);
  if (early.length === 0) return undefined;
  return `**Approved in advance:** ${listSome(early.map(code))}.${stillWaiting(names(({ state }) => state === 'approval').map(code))}`;
}

function stepsOf(steps: StepProgress[], story: RunStory): string {
  if (steps.length === 0) return '';
  const rank = ({ name, state }: StepProgress): number =>
    ['approval', 'failed'].includes(state) ? 0 : isStage(name) ? 1 : state === 'running' ? 2 : 3;
  const shown = new Set(steps.toSorted((a, b) => rank(a) - rank(b)).slice(0, MOST_STEPS));
  const rows = steps.filter((step) => shown.has(step)).map((step) => rowOf(step, story));
  const isWaiting = steps.some(({ state }) => state === 'running');
  return [
    '#### Steps\n',
    ...rows,
    ...(steps.length > shown.size ? [`- and ${steps.length - shown.size} more`] : []),
    ...(isWaiting ? ['\nThe latest reason for each wait is under Pending Activities.'] : []),
  ].join('\n');
}

function rowOf({ name, state, summary, reason }: StepProgress, { waits, approvals, keepsObjects }: RunStory): string {
  const isDeletion = DELETING.includes(name) && !(keepsObjects && name === STAGES.delete);
  const words: Partial<Record<StepProgress['state'], string>> = {
    approval: 'waiting for approval',
    ...(isStage(name) && { ready: isDeletion ? 'deleted' : 'done' }),
  };
  const why = state === 'running' ? waits.get(name) : state === 'failed' ? reason : undefined;
  const approval = approvals.get(name);
  const approved =
    approval && `approved${approval.inAdvance ? ' in advance' : ''}${approval.by ? ` by ${quoted(approval.by)}` : ''}`;
  const parts = [
    summary && quoted(summary),
    approved,
    why && `${state === 'running' ? 'waits for' : 'because'} ${quoted(why)}`,
  ];
  return `- ${code(name)} **${words[state] ?? state}** ${parts.filter(Boolean).join('; ')}`;
}

function cleanupOf({ janitor }: RunStory): string | undefined {
  if (!janitor) return undefined;

  return `If this run is terminated, these details stay as they are. [Its janitor](${pageOf(janitor)}) then deletes its helpers, frees the release, and lists what it did.`;
}

export function quoted(text: string): string {
  return code(truncated(text, LONGEST_LINE));
}

/** Returns a function that updates the run's details in Temporal's UI. When hundreds of steps call it at once, it renders once. */
export function detailsUpdater(render: () => string): () => void {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    void Promise.resolve().then(() => {
      isDue = false;
      setCurrentDetails(render());
    });
  };
}
