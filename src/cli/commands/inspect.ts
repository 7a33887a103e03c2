import { setTimeout as sleep } from 'node:timers/promises';
import type { Falsework } from '../../client/client.js';
import type { LogLine } from '../../inspect/logs.js';
import type { ReleaseStatus } from '../../inspect/releases.js';
import { refuse } from '../../protocol/problems.js';
import type { Progress } from '../../protocol/progress.js';
import { listSome } from '../../protocol/text.js';
import { describeVersion } from '../../protocol/version.js';
import { releaseLabel } from '../../protocol/workflows.js';
import { clientFor } from '../connect.js';
import type { Flags } from '../flags.js';
import { printList } from '../view/changes.js';
import { printDiff } from '../view/diff.js';
import {
  authorshipOf,
  historyTable,
  linkTo,
  logLine,
  outcomeOf,
  shortTime,
  withoutEmptyColumns,
} from '../view/revisions.js';
import { fitted, note, print, printJson, table } from '../view/terminal.js';

const PROGRESS_WAIT_MS = 3000;

export async function status(name: string, flags: Flags): Promise<void> {
  const client = await clientFor(flags);
  const found = await client.status({ name, namespace: flags.namespace });
  const progress = found.holder && (await progressOf(client, found));
  if (flags.output === 'json') return printJson({ ...found, progress });

  const { revision, holder, steps, kept, notRolledOut, drift = [], driftUnknown } = found;
  print(
    `${releaseLabel(found)}: revision ${revision.number} (${revision.kind}), ${outcomeOf(revision)}, ${revision.endedAt ?? revision.startedAt}`,
    'bold',
  );
  if (revision.message) print(revision.message, 'red');
  for (const line of authorshipOf(revision)) print(line);
  print(`Run: ${linkTo(holder ?? revision.run)}`);
  if (holder?.isStalled) print('No worker has worked on that run of late. It goes on when one does.', 'yellow');
  const running = progress?.steps.map(({ name, state, reason, summary }) => [name, state, reason ?? summary]);
  const standing = steps.map(({ name, ready, total, summary, unready }) => {
    const why = listSome(
      unready.map(({ object, message }) => `${object}: ${message}`),
      2,
    );
    return [name, `${ready} of ${total} ready`, why || summary];
  });
  print(['', ...table([['STEP', 'STATE', 'DETAIL'], ...(running?.length ? running : standing)])].join('\n'));
  printList('Not rolled out', notRolledOut);
  printList('Kept, though no longer in the Plan', kept);
  printList(
    'Drift since that revision',
    drift.flatMap(({ object, state, fields, managers }) => [
      `${object} was ${state}${managers.length > 0 ? `, and is also written by ${listSome(managers)}` : ''}`,
      ...fields.map((field) => `  ${field}`),
    ]),
  );
  if (driftUnknown) print(`Drift is unknown: ${driftUnknown}`, 'yellow');
}

export async function list(flags: Flags): Promise<void> {
  const releases = await (await clientFor(flags)).list(flags);
  if (flags.output === 'json') return printJson(releases);
  if (releases.length === 0)
    return note(
      flags.allNamespaces ? 'There are no releases.' : 'There are no releases in this namespace. -A looks in all.',
    );
  const rows = releases.map(({ namespace, name, revision }) => [
    namespace,
    name,
    String(revision.number),
    outcomeOf(revision),
    shortTime(revision.startedAt),
    describeVersion(revision.version ?? { commit: revision.commit, params: {} }),
  ]);
  print(
    fitted(withoutEmptyColumns([['NAMESPACE', 'NAME', 'REVISION', 'OUTCOME', 'STARTED', 'VERSION'], ...rows])).join(
      '\n',
    ),
  );
}

/** A status needs only the cluster, so Temporal's part is left out if it does not come. */
function progressOf(client: Falsework, release: ReleaseStatus): Promise<Progress | undefined> {
  const asking = client.running(release).then(([run]) => run?.progress());
  return Promise.race([asking.catch(() => undefined), sleep(PROGRESS_WAIT_MS, undefined)]);
}

export async function logs(name: string, step: string | undefined, flags: Flags): Promise<void> {
  let isSilent = true;
  const onLine = (line: LogLine): void => {
    isSilent = false;
    print(logLine(line));
  };
  await (await clientFor(flags)).logs({ name, namespace: flags.namespace }, { step, onLine });
  if (isSilent)
    note(
      step
        ? `No pod of step ${step} has a log.`
        : "None of the release's Jobs has a log. Name a step to see its other pods.",
    );
}

export async function history(name: string, flags: Flags): Promise<void> {
  const { namespace, output = 'text', diff, all } = flags;
  const client = await clientFor(flags);
  if (diff) return printDiff(await client.compare({ name, namespace }, diff), `${name}, revision ${diff.to}`, output);
  if (output !== 'text' && output !== 'json') refuse(`-o ${output} is for --diff`);
  const revisions = await client.history({ name, namespace }, { all });
  if (output === 'json') return printJson(revisions);

  print(historyTable(revisions).join('\n'));
}
