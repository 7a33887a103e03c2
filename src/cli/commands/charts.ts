import type { Falsework } from '../../client/client.js';
import type { ReleaseName } from '../../client/cluster.js';
import { KubeconfigError } from '../../kube/errors.js';
import { messageOf } from '../../protocol/problems.js';
import { clientFor } from '../connect.js';
import type { Flags } from '../flags.js';
import { printList } from '../view/changes.js';
import { note, print, printJson, warn } from '../view/terminal.js';

export async function importRelease(name: string, flags: Flags): Promise<void> {
  const { namespace, out, chart, repository } = flags;
  const charts = await (await clientFor(flags)).charts();
  const files = await charts.import({ name, namespace }, { out, chart, repository });
  printList('Wrote', files);
  note('The values may hold passwords: look before you commit them.');
  note(`Next: falsework diff ${files[0]} --adopt, and then falsework deploy ${files[0]} --adopt`);
  note('Once you no longer need "helm rollback", deploy again with --retire-helm.');
}

export async function test(name: string, flags: Flags): Promise<void> {
  const { namespace, timeout } = flags;
  const results = await (await (await clientFor(flags)).charts()).test({ name, namespace }, { timeout });
  if (flags.output === 'json') printJson(results);
  else if (results.length === 0) print(`${name} has no tests.`);
  else
    for (const { object, outcome } of results) print(`${object}: ${outcome}`, outcome === 'passed' ? 'green' : 'red');
  if (results.some(({ outcome }) => outcome !== 'passed')) throw new Error(`A test of ${name} did not pass.`);
}

export async function notes(name: string, flags: Flags): Promise<void> {
  await printNotes(await clientFor(flags), { name, namespace: flags.namespace });
}

/** What follows a deploy that has succeeded. */
export async function afterDeploy(
  client: Falsework,
  release: ReleaseName,
  isChanged: boolean,
  flags: Flags,
): Promise<void> {
  const warnUnlessOffline = (error: unknown): void => {
    if (!(error instanceof KubeconfigError)) warn([{ message: `no notes are shown: ${messageOf(error)}` }]);
  };
  if (isChanged && flags.output !== 'json') await printNotes(client, release).catch(warnUnlessOffline);
  if (!flags.retireHelm) return;
  const retired = await (await client.charts()).retireHelm(release);
  note(
    retired.length > 0 ? `Helm has forgotten ${retired.join(', ')}.` : "Helm has no record of this release's charts.",
  );
}

async function printNotes(client: Falsework, release: ReleaseName): Promise<void> {
  for (const { step, text } of await (await client.charts()).notes(release)) print(`\nNotes of ${step}:\n${text}`);
}
