import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';

/** The Kubernetes library's kubeconfig reader imports its whole generated client, which we never call. */
const withoutGeneratedClient = {
  name: 'without-generated-client',
  setup({ onResolve }) {
    onResolve({ filter: /^\.\.?\// }, ({ path, resolveDir }) => {
      const file = resolve(resolveDir, path);
      return /client-node.dist.gen\b/.test(file) ? { path: file, sideEffects: false } : undefined;
    });
  },
};

/** Half of zod is translations of its messages. */
const withoutTranslations = {
  name: 'without-translations',
  setup({ onLoad }) {
    onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({ contents: "export { default as en } from './en.js';" }));
  },
};

/** V8 reads Temporal's message types faster as JSON than as code, and a third of them manage Cloud accounts. */
const messageTypesAsJson = {
  name: 'message-types-as-json',
  setup({ onLoad }) {
    onLoad({ filter: /@temporalio.proto.protos.json-module\.js$/ }, async ({ path }) => {
      const [, before, json, after] = /^(.*\.addJSON\()(\{.*\})(\);.*)$/s.exec(await readFile(path, 'utf8'));
      const types = JSON.parse(json);
      delete types.temporal.nested.api.nested.cloud;
      return { contents: `${before}JSON.parse(${JSON.stringify(JSON.stringify(types))})${after}` };
    });
  },
};

/** esbuild plugins that keep out of the CLI what it would load on every start and never use. */
export const slimming = [withoutGeneratedClient, withoutTranslations, messageTypesAsJson];
