import { fileURLToPath } from 'node:url';

/** The path of a file that ships in our package. */
export function packaged(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}
