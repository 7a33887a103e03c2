import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import { refusal, type Sourced } from '../../plan/sourced.js';
import { inScratch, ProgramFailed, run } from '../../programs.js';
import { InvalidInput, type Locate } from '../../protocol/problems.js';
import type { Parameters } from '../parameters.js';
import type { Reader } from '../reader.js';
import { kustomizationIn, Tree } from './tree.js';

export { KUSTOMIZATIONS } from './tree.js';

const PIPE = 'run kustomize yourself and pipe its output to "-"';
/** kustomize advises flags that Falsework does not have. */
const NEEDS_FLAG: [flag: string, advice: string][] = [
  ['--enable-helm', `helmCharts are not rendered; give each chart a step with "chart", or ${PIPE}`],
  ['external plugins disabled', `plugins are not run; ${PIPE}`],
];

/**
 * Renders a kustomization. If it has SOPS files, or parameters, kubectl is given a copy
 * in which these are resolved.
 */
export async function kustomize(
  reader: Reader,
  parameters: Parameters,
  folder: string,
  namedAt: Locate,
): Promise<Sourced[]> {
  const file = kustomizationIn(folder);
  if (!file) throw refusal(namedAt, `${folder} is not a folder with a kustomization.yaml`);
  const tree = new Tree(reader, parameters);
  await tree.addFolder(folder);

  const build = (root: string): Promise<Buffer> =>
    run('kubectl', ['kustomize', join(root, realpathSync(folder))]).catch((error: unknown) => {
      if (!(error instanceof ProgramFailed)) throw error;
      const advice = NEEDS_FLAG.find(([flag]) => error.message.includes(flag))?.[1];
      throw new InvalidInput([{ file, message: advice ?? parameters.mask(error.message.replaceAll(root, '')) }]);
    });
  const output = await (tree.isChanged ? inScratch('kustomize', (root) => build(tree.copyTo(root))) : build(''));
  const objects = reader.rendered(output, file).map((object) => tree.withReferences(object));
  if (objects.length === 0) throw new InvalidInput([{ file, message: 'renders no objects' }]);
  return objects;
}
