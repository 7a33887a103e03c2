import { Daemon } from '../../dist/sandbox/daemon.js';

/** One sandbox with one worker serves every test file. Tests keep apart by namespace. */
export default async function start() {
  const { KUBECONFIG, TEMPORAL_ADDRESS, ...env } = process.env;
  const sandbox = new Daemon(process.execPath, ['dist/cli/main.js', 'sandbox'], { env });
  globalThis.sandbox = sandbox;
  await sandbox.until(() => sandbox.output.includes('export TEMPORAL_UI_URL'));
  // Tests choose their own PATH.
  const settings = [...sandbox.output.matchAll(/^export (?!PATH)(\w+)='?([^'\n]*)/gm)].map(([, name, value]) => [
    name,
    value,
  ]);
  for (const name of Object.keys(process.env)) if (/^(TEMPORAL|FALSEWORK_TASK)_/.test(name)) delete process.env[name];
  Object.assign(process.env, Object.fromEntries(settings));
  process.env.TEST_SANDBOX = JSON.stringify(Object.fromEntries(settings));
}
