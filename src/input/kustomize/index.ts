import { realpathSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { shortDigest } from '../../plan/names.js';
import { refusal, type Sourced } from '../../plan/sourced.js';
import { inScratch, ProgramFailed, run } from '../../programs.js';
import { InvalidInput, type Locate } from '../../protocol/problems.js';
import type { Parameters } from '../parameters.js';
import type { Reader } from '../reader.js';
import { kustomizationIn, Tree } from './tree.js';

export { kustomizationIn, KUSTOMIZATIONS } from './tree.js';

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
  reader.witness?.reads(file ?? folder, namedAt);
  if (!file) throw refusal(namedAt, `${folder} is not a folder with a kustomization.yaml`);
  const tree = new Tree(reader, parameters);
  await tree.addFolder(folder);

  for (const remote of tree.remotes)
    await reader.witness?.fetches(`the remote base ${remote.replace(/\/\/[^/@]*@/, '//')}`, () =>
      digestOfRemote(remote),
    );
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

/** A component or a patch renders nothing by itself, but one that is a file can be read as data. */
function digestOfRemote(remote: string): Promise<string> {
  return inScratch('kustomize', async (folder) => {
    for (const alone of [
      { resources: [remote] },
      { configMapGenerator: [{ name: 'remote', files: [`content=${remote}`] }] },
    ]) {
      await writeFile(join(folder, 'kustomization.yaml'), JSON.stringify(alone));
      const output = await run('kubectl', ['kustomize', folder]).catch(() => undefined);
      if (output) return shortDigest(output.toString(), 16);
    }
    return '';
  });
}
