import { commitOf } from '../../client/authorship.js';
import { readSavedDiff, saveDiff, secretParamsOf, type SavedDiff } from '../../client/saved-diff.js';
import { remembered } from '../../collections.js';
import { pathIn } from '../../plan/merging.js';
import { pathsSetBy } from '../../plan/overrides.js';
import { refuse } from '../../protocol/problems.js';
import { targetOptionsOf } from '../request.js';
import type { Rollout, Target } from '../schema.js';
import { groupDiffs, type RolloutDiff } from './diff.js';
import { loadRollout, type LoadedRollout } from './load.js';
import { forEachTarget } from './prepare.js';
import { placeOf, type LoadedTarget } from './targets.js';

/** A Rollout in which each target has its saved diff. */
export async function saveDiffs(
  { rollout, files, warnings }: LoadedRollout,
  targets: LoadedTarget[],
  givenCommit?: string,
): Promise<{ saved: Rollout; diff: RolloutDiff }> {
  const commit = givenCommit ?? (files && (await commitOf(files)));
  const file = files?.find((each) => each !== '-');
  const saves = await forEachTarget(targets, async (each) => {
    const { context, loaded, request } = each;
    if (context.outage) refuse(`a diff cannot be saved without every cluster: ${context.outage}`);
    const input = await saveDiff(context, loaded, request, commit);
    return { ...placeOf(each), diff: input.diff, input, params: loaded.params, target: savedAs(each, input, file) };
  });

  const given = new Map<string, string>();
  for (const { input, params } of saves.filter(({ target }) => !target.paramsFile))
    for (const name of secretParamsOf(input).keys()) {
      const value = JSON.stringify(params?.[name]);
      if (remembered(given, name, () => value) !== value)
        refuse(
          `the secret "${name}" differs between targets, and a deploy can be given only one; refer to a Secret for it`,
        );
    }
  const spec = { ...rollout.spec, source: undefined, targets: saves.map(({ target }) => target) };
  return { saved: { ...rollout, spec }, diff: groupDiffs(saves, warnings) };
}

/** Gives the targets of a saved diff their own secret parameters again. */
export async function withOwnSecrets({ rollout, ...given }: LoadedRollout): Promise<LoadedRollout> {
  const originals = new Map<string, Promise<LoadedRollout>>();
  const restored = async ({ paramsFile, ...target }: Target): Promise<Target> => {
    if (!paramsFile) return target;
    const original = await remembered(originals, paramsFile, () => loadRollout({ files: [paramsFile] }, {}));
    const { targets } = original.rollout.spec;
    const index = targets.findIndex(({ name }) => name === target.name);
    const own =
      targets[index] ?? refuse(`${paramsFile} no longer has the target ${target.name}, whose secrets it held`);
    const secrets = secretNamesOf(readSavedDiff(target.input));
    const params = Object.fromEntries(
      Object.entries(targetOptionsOf(own, index).params ?? {}).filter(([key]) => secrets.includes(pathIn(key)[0])),
    );
    return { ...target, params, ownParams: [...(target.ownParams ?? []), ...pathsSetBy(params)] };
  };
  const targets = await Promise.all(rollout.spec.targets.map(restored));
  return { ...given, rollout: { ...rollout, spec: { ...rollout.spec, targets } } };
}

function savedAs(each: LoadedTarget, input: SavedDiff, file: string | undefined): Target {
  const { params, ...options } = each.target.options ?? {};
  const secrets = secretNamesOf(input);
  const { ownParams: all = [] } = each;
  const ownParams = all.filter(([name]) => !secrets.includes(name));
  const paramsFile = ownParams.length < all.length ? file : undefined;
  return { ...each.target, ...placeOf(each), params: undefined, options, input, ownParams, paramsFile };
}

function secretNamesOf(saved: SavedDiff): unknown[] {
  return [...secretParamsOf(saved).keys()].map((key) => pathIn(key)[0]);
}
