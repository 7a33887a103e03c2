import { ProgramFailed, run } from '../programs.js';

/** The first Helm 3 whose `lookup` works in a dry run. */
const OLDEST_MINOR = 13;

const versions = new Map<string, string>();

/** The major version of Helm. One that is too old is refused. */
export async function checkHelm(program = 'helm'): Promise<number> {
  const key = `${program} ${process.env.PATH}`;
  const version = versions.get(key) ?? (await versionOf(program));
  const [major = 0, minor = 0] = (/(\d+)\.(\d+)/.exec(version) ?? []).slice(1).map(Number);
  if (major < 3 || (major === 3 && minor < OLDEST_MINOR))
    throw new ProgramFailed(
      `this needs Helm 3.${OLDEST_MINOR} or later, and ${program === 'helm' ? 'the helm on PATH' : program} is ${version}`,
    );
  versions.set(key, version);
  return major;
}

async function versionOf(program: string): Promise<string> {
  const printed = await run(program, ['version', '--short']).catch((error: unknown) =>
    // Helm 2 fails without its server, unless it is asked only about itself.
    run(program, ['version', '--short', '--client']).catch(() => Promise.reject(error as Error)),
  );
  return /v?\d+\.\d+[\w.-]*/.exec(printed.toString())?.[0] ?? 'of an unknown version';
}

/** With `=`, a value that starts with a dash stays a value. */
export function flagsOf(flags: Record<string, string | undefined>): string[] {
  return Object.entries(flags).flatMap(([name, value]) => (value ? [`--${name}=${value}`] : []));
}
