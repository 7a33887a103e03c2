import { delimiter, dirname } from 'node:path';
import { findTool } from '../../src/sandbox/index.js';
import { folderOf } from '../pure/input/support.js';

/** Puts kubectl and helm on PATH, where Falsework looks for them, and hides the user's own settings from both. */
export async function useOwnPrograms() {
  const folders = [dirname(await findTool('kubectl')), dirname(await findTool('helm'))];
  const home = folderOf({ kubeconfig: '' });
  const settings = {
    PATH: [...folders, process.env.PATH].join(delimiter),
    KUBECONFIG: `${home}/kubeconfig`,
    HELM_CACHE_HOME: home,
    HELM_CONFIG_HOME: home,
    HELM_DATA_HOME: home,
  };
  Object.assign(process.env, settings);
  globalThis.setNativeEnv(settings);
}

/** The files of a chart named `web`, in the folder `chart`. */
export function chartOf(files) {
  const all = { 'Chart.yaml': 'apiVersion: v2\nname: web\nversion: 1.2.3', ...files };
  return Object.fromEntries(Object.entries(all).map(([path, content]) => [`chart/${path}`, content]));
}
