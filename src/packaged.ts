import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

/** The path of a file that ships in our package. Found by the package's name, since the CLI is bundled elsewhere. */
export function packaged(path: string): string {
  return join(dirname(createRequire(import.meta.url).resolve('falsework/package.json')), path);
}
