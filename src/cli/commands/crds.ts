import { builtInBlueprints } from '../../blueprints/index.js';
import { definitionOf } from '../../operator/definitions.js';
import { kindsNamed } from '../../operator/kinds.js';
import { loadBlueprints } from '../connect.js';
import type { Flags } from '../flags.js';
import { printManifests } from '../view/manifests.js';

export async function crds(names: string[], flags: Flags): Promise<void> {
  const kinds = kindsNamed(names, [...(await loadBlueprints(flags)), ...builtInBlueprints]);
  printManifests(kinds.map(definitionOf), flags);
}
