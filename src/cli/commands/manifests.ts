import { builtInBlueprints } from '../../blueprints/index.js';
import { definitionOf } from '../../operator/definitions.js';
import { kindsNamed } from '../../operator/kinds.js';
import { accessFor, DEFAULT_ACCOUNT } from '../../operator/permissions.js';
import { toYaml } from '../../plan/yaml/index.js';
import type { KubeObject } from '../../protocol/objects.js';
import { loadBlueprints } from '../connect.js';
import type { Flags } from '../flags.js';
import { printJson, warn } from '../view/terminal.js';

export async function crds(names: string[], flags: Flags): Promise<void> {
  const kinds = kindsNamed(names, [...(await loadBlueprints(flags)), ...builtInBlueprints]);
  printManifests(kinds.map(definitionOf), flags);
}

/** As `deploy/` installs it. */
const WORKER = { namespace: 'falsework', name: 'falsework-worker' };

export async function role(names: string[], flags: Flags & { namespace: string }): Promise<void> {
  const { namespace, serviceAccount = DEFAULT_ACCOUNT } = flags;
  const kinds = kindsNamed(names, [...(await loadBlueprints(flags)), ...builtInBlueprints]);
  const undeclared = kinds.filter(({ creates }) => !creates);
  warn(undeclared.map(({ kind }) => ({ message: `the ${kind} blueprint has no "creates", so add its kinds by hand` })));
  printManifests(accessFor(kinds, { namespace, serviceAccount, others: flags.worker ? [WORKER] : [] }), flags);
}

function printManifests(items: KubeObject[], { output }: Pick<Flags, 'output'>): void {
  if (output === 'json') return printJson({ apiVersion: 'v1', kind: 'List', items });
  for (const item of items) process.stdout.write(`---\n${toYaml(item)}`);
}
