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

/** esbuild plugins that keep out of the CLI what it would load on every start and never use. */
export const slimming = [withoutGeneratedClient, withoutTranslations];
