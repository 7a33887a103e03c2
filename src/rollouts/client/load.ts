import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { mapValues, valueAt } from '../../collections.js';
import { pathFrom } from '../../input/files.js';
import { peek, Reader, type Witness } from '../../input/reader.js';
import { isEncrypted } from '../../input/sops.js';
import { withSecretsMarked } from '../../input/values.js';
import { leavesOf } from '../../plan/parameters.js';
import { locating, refusal, within, type Sourced } from '../../plan/sourced.js';
import { parseDocuments } from '../../plan/yaml/index.js';
import { decode } from '../../plan/yaml/text.js';
import { isMapping } from '../../protocol/objects.js';
import { asGiven, refuse, type Locate, type Problem } from '../../protocol/problems.js';
import { isRollout, readRollout, type Rollout } from '../schema.js';

/** A file, or a Rollout as an object or a string of YAML. */
export type RolloutSource = { files: string[] } | { apiVersion: string; kind: string } | string;

export interface LoadedRollout {
  rollout: Rollout;
  /** The path of its source, if that is not inline. */
  sourceFile?: string;
  baseDir: string;
  files?: string[];
  locate: Locate;
  warnings: Problem[];
  witness?: Witness;
}

/** Whether a path, or `-`, holds a Rollout. What is wrong with a file is left to whoever then loads it. */
export async function isRolloutFile(path: string): Promise<boolean> {
  const content = await peek(path);
  try {
    const text = decode(content ?? '');
    // Looking at the text first saves parsing every other input twice. SOPS leaves only the keys as they are.
    const mayBe =
      (text.includes('Rollout') && text.includes('falsework.dev')) || (text.includes('waves') && text.includes('sops'));
    const isOne = (value: unknown): boolean =>
      isRollout(value) || (isEncrypted(value) && ['waves', 'targets'].every((key) => valueAt(value, ['spec', key])));
    return mayBe && parseDocuments(text).some(({ value }) => isOne(value));
  } catch {
    return false;
  }
}

/** Throws `InvalidInput`. */
export async function loadRollout(
  source: RolloutSource,
  options: { name?: string; baseDir?: string },
): Promise<LoadedRollout> {
  const reader = new Reader();
  const files = typeof source === 'object' && 'files' in source ? source.files : undefined;
  const documents: Sourced[] = [];
  for (const file of files ?? [])
    documents.push(...(await (file === '-' ? reader.stdin() : reader.file(file, asGiven))));
  if (!files)
    documents.push(...(typeof source === 'string' ? await reader.parse(source) : [{ value: source, locate: asGiven }]));

  const [document, other] = documents.toSorted((a, b) => Number(isRollout(b.value)) - Number(isRollout(a.value)));
  if (!document) refuse('the input has no Rollout');
  if (other) throw refusal(other.locate, 'a Rollout is deployed alone; name what it deploys in its "source"');
  const { value, locate } = document;
  const renamed = options.name &&
    isMapping(value) && { ...value, metadata: { ...(value.metadata as object), name: options.name } };
  const rollout = withDecrypted(
    locating(locate, () => readRollout(renamed || value)),
    reader.decrypted,
  );

  const baseDir = files?.[0] ? dirname(files[0]) : (options.baseDir ?? '.');
  const { source: given } = rollout.spec;
  const sourceFile = typeof given === 'string' ? pathFrom(baseDir, given) : undefined;
  if (sourceFile && !existsSync(sourceFile))
    throw refusal(within(locate, 'spec', 'source'), `${sourceFile} does not exist`);
  return { rollout, baseDir, files, locate, sourceFile, warnings: reader.warnings };
}

/** What SOPS hid is secret in parameters and in an inline source. The names of targets and waves are in every report. */
function withDecrypted({ spec, ...rollout }: Rollout, decrypted: ReadonlySet<string>): Rollout {
  if (decrypted.size === 0) return { ...rollout, spec };
  const inResource = <Resource>(resource: Resource): Resource => {
    if (!isMapping(resource)) return resource;
    const secrets = leavesOf(resource.spec).filter((leaf) => decrypted.has(leaf));
    return secrets.length > 0
      ? { ...resource, metadata: { ...(resource.metadata as object), decrypted: secrets } }
      : resource;
  };
  const inParams = <Params>(params: Params): Params =>
    isMapping(params) ? (withSecretsMarked(params, decrypted) as Params) : params;
  const targets = spec.targets.map(({ params, options, input, ...target }) => ({
    ...target,
    params: inParams(params),
    options: options && mapValues(options, (value, name) => (name === 'params' ? inParams(value) : value)),
    input: inResource(input),
  }));
  return { ...rollout, spec: { ...spec, source: inResource(spec.source), targets } };
}
