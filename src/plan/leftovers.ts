import { isMapping, type KindRef } from '../protocol/objects.js';
import type { Path, Problem } from '../protocol/problems.js';
import { isSecret } from './late-values.js';

const CIPHERTEXT_START = 'ENC[AES256_GCM,data:';
const WHOLE_CIPHERTEXT = /^\s*ENC\[AES256_GCM,data:[\w+/=]*,iv:[\w+/=]+,tag:[\w+/=]+,type:\w+\]\s*$/;
const PLACEHOLDER = /\$\{(params|each)\.[\w-]{1,100}\}/;

const NEAR_MISS = /\$\{(?!params\.[\w.-]+\}) ?(?:params?|parameters?)\.([\w-]{1,100})[\w.-]{0,200} ?\}/gi;

export interface Leftovers {
  problems: Problem[];
  warnings: Problem[];
}

export function isScript(text: string): boolean {
  return text.trim().includes('\n');
}

/** An operator decrypts this kind in the cluster. */
export function isDecryptedInCluster(value: unknown): boolean {
  return isMapping(value) && value.kind === 'SopsSecret';
}

/** Text that should have been replaced on the way here: SOPS ciphertext, and placeholders that are misspelt or in base64. */
export function leftoversIn(data: unknown, at: Path, parameters: string[] = []): Leftovers {
  const found: Leftovers = { problems: [], warnings: [] };
  const path = [...at];
  const note = (list: Problem[], message: string): void => void list.push({ path: [...path], message });

  const inText = (text: string, isEncoded: boolean): void => {
    if (text.includes(CIPHERTEXT_START)) {
      if (WHOLE_CIPHERTEXT.test(text))
        note(found.problems, 'is SOPS ciphertext, which is decrypted only in a whole SOPS file that the client reads');
      else note(found.warnings, 'holds SOPS ciphertext, which is deployed as it is');
    }
    for (const [written, name = ''] of parameters.length > 0 && !isScript(text) ? text.matchAll(NEAR_MISS) : [])
      if (parameters.includes(name))
        note(found.problems, `${written} is no placeholder; did you mean \${params.${name}}?`);
    if (isEncoded && PLACEHOLDER.test(text))
      note(
        isScript(text) ? found.warnings : found.problems,
        'holds a placeholder in base64, where nothing fills it in',
      );
  };
  const visit = (value: unknown, isEncoded: boolean): void => {
    if (typeof value === 'string')
      return inText(isEncoded ? Buffer.from(value, 'base64').toString() : value, isEncoded);
    if (typeof value !== 'object' || value === null || isDecryptedInCluster(value)) return;
    const encodesData = isSecret(value as KindRef);
    for (const [key, part] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
      path.push(key);
      // Ciphertext that was put straight into `data` is not base64.
      visit(
        part,
        (isEncoded && typeof part === 'string' && !part.startsWith(CIPHERTEXT_START)) ||
          (encodesData && key === 'data'),
      );
      path.pop();
    }
  };
  visit(data, false);
  return found;
}
