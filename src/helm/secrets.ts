import { isSecret, valuesOfSecret } from '../plan/late-values.js';
import type { Chart } from '../plan/schema.js';
import { parseDocuments } from '../plan/yaml/index.js';
import { isMapping, type KubeObject } from '../protocol/objects.js';
import { separate } from './numbers.js';

const CREDENTIAL = /^(?!existing).*(password|passwd|passphrase|secret|token|(api|access|secret|private)[-_]?key)$/i;

/** The values of a chart that are credentials by their names, wherever its templates put them. */
export function credentialsOf({ values, valuesOfFiles }: Chart): string[] {
  const within = (value: unknown, key = ''): string[] => {
    if (typeof value === 'string') return value !== '' && CREDENTIAL.test(key) ? [value] : [];
    return Object.entries(value ?? {}).flatMap(([name, each]) => within(each, name));
  };
  return within([values, valuesOfFiles]);
}

/** Whether any of a chart's templates mentions a Secret's kind. */
export function mayMakeSecrets({ files = {} }: Chart): boolean {
  return Object.values(files).some((content) =>
    /kind["']?: *["']?Secret\b/.test(Buffer.from(content, 'base64').toString()),
  );
}

/** Parts an installed release's values into those that are credentials or end up in its Secrets, and the rest. */
export function separateSecretValues(values: Record<string, unknown>, manifests: string): ReturnType<typeof separate> {
  const objects = manifests.split(/^---.*$/m).flatMap((text) => {
    try {
      return parseDocuments(text).map(({ value }) => value as KubeObject);
    } catch {
      return [];
    }
  });
  const inSecrets = objects.filter(isSecret).flatMap(valuesOfSecret);
  const elsewhere = JSON.stringify(objects.filter((each) => !isSecret(each)));
  // As in `env: [{name: DB_PASSWORD, value: …}]`.
  const named = (value: unknown): unknown[] => {
    if (isMapping(value) && typeof value.name === 'string' && CREDENTIAL.test(value.name)) return [value.value];
    return typeof value === 'object' ? Object.values(value ?? {}).flatMap(named) : [];
  };
  const variables = named(values);
  return separate(values, (value, key) => {
    const text = typeof value === 'string' || typeof value === 'number' ? String(value) : '';
    if (text === '') return false;
    const isOnlyInSecrets =
      inSecrets.some(
        (secret) =>
          secret === text ||
          (text.length >= 4 && (secret.includes(text) || secret === Buffer.from(text, 'base64').toString())),
      ) &&
      (text.length < 4 || !elsewhere.includes(text));
    return (
      isOnlyInSecrets ||
      variables.includes(value) ||
      CREDENTIAL.test(key) ||
      /:\/\/[^/\s]+:[^/\s]+@|PRIVATE KEY-----/.test(text)
    );
  });
}
