import { ClusterAccess } from '../../client/cluster.js';
import { diagnose } from '../../client/doctor.js';
import { clientOptionsOf } from '../connect.js';
import type { Flags } from '../flags.js';
import { print, printJson } from '../view/terminal.js';

export async function doctor(flags: Flags): Promise<void> {
  const { kubeconfig, context, namespace, output } = flags;
  const cluster = new ClusterAccess({ kubeconfig, context });
  const checks = await diagnose(
    cluster,
    await clientOptionsOf(flags),
    cluster.refer({ name: '', namespace }).namespace,
  );
  if (checks.some(({ ok }) => !ok)) process.exitCode = 1;
  if (output === 'json') return printJson(checks);
  for (const { ok, subject, message } of checks) {
    print(
      `${ok ? '✓' : '✗'} ${subject.padEnd(11)}  ${message.replaceAll('\n', `\n${' '.repeat(15)}`)}`,
      ok ? undefined : 'red',
    );
  }
}
