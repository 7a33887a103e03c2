import type { Chart } from '../plan/schema.js';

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
