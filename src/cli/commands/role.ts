import { builtInBlueprints } from '../../blueprints/index.js';
import { kindsNamed } from '../../operator/kinds.js';
import { accessFor, DEFAULT_ACCOUNT } from '../../operator/permissions.js';
import { loadBlueprints } from '../connect.js';
import type { Flags } from '../flags.js';
import { printManifests } from '../view/manifests.js';
import { warn } from '../view/terminal.js';

/** As `deploy/` installs it. */
const WORKER = { namespace: 'falsework', name: 'falsework-worker' };

export async function role(names: string[], flags: Flags & { namespace: string }): Promise<void> {
  const { namespace, serviceAccount = DEFAULT_ACCOUNT } = flags;
  const kinds = kindsNamed(names, [...(await loadBlueprints(flags)), ...builtInBlueprints]);
  const undeclared = kinds.filter(({ creates }) => !creates);
  warn(undeclared.map(({ kind }) => ({ message: `the ${kind} blueprint has no "creates", so add its kinds by hand` })));
  printManifests(accessFor(kinds, { namespace, serviceAccount, others: flags.worker ? [WORKER] : [] }), flags);
}
