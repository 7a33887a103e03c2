import type { Falsework } from '../../client/client.js';
import type { ReleaseName } from '../../client/cluster.js';
import { KubeconfigError } from '../../kube/errors.js';
import { messageOf, refuse } from '../../protocol/problems.js';
import { count, shellWord } from '../../protocol/text.js';
import { clientFor } from '../connect.js';
import type { Flags } from '../flags.js';
import { printList } from '../view/changes.js';
import { note, print, printJson, warn } from '../view/terminal.js';

export async function importRelease(name: string | undefined, flags: Flags): Promise<void> {
  const { namespace, out, chart, repository } = flags;
  if (flags.all && name === undefined) return importAll(flags);
  if (flags.all ?? name === undefined) refuse('name one Helm release, or pass --all');
  if (flags.contexts ?? flags.namespaces ?? flags.name) refuse('--contexts, --namespaces and --name are for --all');
  const charts = await (await clientFor(flags)).charts();
  const files = await charts.import({ name: name ?? '', namespace }, { out, chart, repository });
  printList('Wrote', files);
  note('The values may hold passwords: look before you commit them.');
  note(`Next: falsework diff ${files[0]} --adopt, and then falsework deploy ${files[0]} --adopt`);
  note('Once you no longer need "helm rollback", deploy again with --retire-helm.');
}

async function importAll(flags: Flags): Promise<void> {
  const { contexts, namespace, namespaces = namespace ? [namespace] : undefined, name, out } = flags;
  const { file, environments, releases, secretFiles, warnings } = await (
    await clientFor(flags)
  ).importFleet({ contexts, namespaces, name, out });
  warn(warnings);
  print(`Wrote ${file}, with ${count(releases.length, 'release')} in ${environments.join(', ')}.`);
  printList('Secret values, which git ignores; encrypt them with SOPS to commit them', secretFiles);
  note('Look over the other values before you commit them, and give each target the task queue of its worker.');
  note(
    `Next: falsework diff --all --adopt --env ${environments[0]} --fleet ${shellWord(file)}, and then the same with deploy`,
  );
  if (warnings.length > 0) process.exitCode = 1;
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
