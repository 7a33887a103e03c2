// It brings a thousand modules with it, which jest would evaluate anew for each test file.
export const { KubeConfig } = await globalThis.importNatively('@kubernetes/client-node/dist/config.js');
