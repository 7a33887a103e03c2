import { NotFound } from '../../client/errors.js';
import type { ReleaseHealth } from '../../protocol/workflows.js';
import { rolloutLabel } from '../../rollouts/protocol.js';
import { clientFor, fleetFileOf, fleetFor } from '../connect.js';
import type { Flags } from '../flags.js';
import { statusNotes, statusTable } from '../view/fleet.js';
import { note, print, printJson, warn } from '../view/terminal.js';
import * as ofRollout from './rollout.js';

export async function status(
  name: string | undefined,
  { health, ...flags }: Omit<Flags, 'health'> & { health?: ReleaseHealth[] },
): Promise<void> {
  const { env, namespace, target: targets, attention: needsAttention } = flags;
  const releases = name === undefined ? flags.release : [name, ...(flags.release ?? [])];
  const options = { env, releases, targets, needsAttention, health };
  const isFleet = env !== undefined || (fleetFileOf(flags) !== undefined && namespace === undefined);
  const fleet = isFleet ? await fleetFor(flags) : undefined;
  const found = await (fleet?.status(options) ?? (await clientFor(flags)).overview({ ...options, namespace }));
  if (name !== undefined && found.releases.length + found.unlisted.length === 0 && !needsAttention && !health)
    throw new NotFound(`The Fleet has no release ${name}${env ? ` in ${env}` : ''}.`);
  if (found.temporalOutage) warn([{ message: `what waits is not shown: ${found.temporalOutage}` }]);
  if (flags.output === 'json') return printJson(found);

  if (found.releases.length === 0)
    note(Object.values(options).some(Boolean) ? 'No release matches.' : 'There are no releases.');
  else for (const { line, style } of statusTable(found, isFleet)) print(line, style);
  const notes = statusNotes(found);
  if (notes.length > 0) print(['', ...notes].join('\n'));
  const open = name !== undefined && env !== undefined ? found.releases[0]?.rollout : undefined;
  if (!open) return;
  print('');
  await ofRollout.status(rolloutLabel(open.name), flags);
}
