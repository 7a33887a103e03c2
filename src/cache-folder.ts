import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

/** Where the sandbox's programs and the CLI's bytecode are kept. It can be deleted at any time. */
export function cacheFolder(env: NodeJS.ProcessEnv): string {
  return resolve(env.FALSEWORK_CACHE || join(env.XDG_CACHE_HOME || join(env.HOME || homedir(), '.cache'), 'falsework'));
}
