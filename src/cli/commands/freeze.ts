import { describeFreeze } from '../../protocol/failures.js';
import { count } from '../../protocol/text.js';
import { clientFor, fleetFor } from '../connect.js';
import type { Flags } from '../flags.js';
import { note, oneLine, print } from '../view/terminal.js';

export async function freeze(flags: Flags): Promise<void> {
  const { env, namespace, reason = '', until } = flags;
  const frozen =
    env === undefined
      ? [await (await clientFor(flags)).freeze({ namespace, reason, until })]
      : await (await fleetFor(flags)).freeze({ env, reason, until });
  const [first] = frozen;
  if (!first) return note(`${env} has no namespace to freeze.`);
  print(
    oneLine(
      `${env === undefined ? `Namespace ${first.namespace}` : `${env}, with its ${count(frozen.length, 'namespace')},`} is ${describeFreeze(first)}`,
    ),
    'yellow',
  );
  note(
    `Deploys that have begun will finish. To lift it: falsework unfreeze ${env === undefined ? `-n ${first.namespace}` : `--env ${env}`}`,
  );
}

export async function unfreeze(flags: Flags): Promise<void> {
  const { env, namespace } = flags;
  const [lifted] =
    env === undefined
      ? [await (await clientFor(flags)).unfreeze({ namespace })]
      : await (await fleetFor(flags)).unfreeze({ env });
  print(
    lifted
      ? oneLine(`Lifted. ${env ?? `Namespace ${lifted.namespace}`} was ${describeFreeze(lifted)}`)
      : 'It was not frozen.',
  );
}
