import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { pathFrom } from '../../input/files.js';
import { unreadable } from '../../input/reader.js';
import { fromDocument, locating, refusal, within, type Sourced } from '../../plan/sourced.js';
import { decode, parseDocuments } from '../../plan/yaml/index.js';
import { isMapping } from '../../protocol/objects.js';
import { asGiven, refuse, type Locate } from '../../protocol/problems.js';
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
}

const LARGEST_FILE = 16 * 2 ** 20;

/** Whether a path names a file with a Rollout. It reads no pipe, and leaves errors to whoever then loads the file. */
export function isRolloutFile(path: string): boolean {
  try {
    const stats = statSync(path);
    if (!stats.isFile() || stats.size > LARGEST_FILE) return false;
    const text = decode(readFileSync(path));
    // Looking at the text first saves parsing every other input twice.
    const mayBe = text.includes('Rollout') && text.includes('falsework.dev');
    return mayBe && parseDocuments(text).some(({ value }) => isRollout(value));
  } catch {
    return false;
  }
}

/** Throws `InvalidInput`. */
export function loadRollout(source: RolloutSource, options: { name?: string; baseDir?: string }): LoadedRollout {
  const files = typeof source === 'object' && 'files' in source ? source.files : undefined;
  const documents = files?.flatMap(readFile) ?? readValue(source);
  const [document, other] = documents.toSorted((a, b) => Number(isRollout(b.value)) - Number(isRollout(a.value)));
  if (!document) refuse('the input has no Rollout');
  if (other) throw refusal(other.locate, 'a Rollout is deployed alone; name what it deploys in its "source"');

  const { value, locate } = document;
  const renamed = options.name &&
    isMapping(value) && { ...value, metadata: { ...(value.metadata as object), name: options.name } };
  const rollout = locating(locate, () => readRollout(renamed || value));
  const baseDir = files?.[0] ? dirname(files[0]) : (options.baseDir ?? '.');
  const { source: given } = rollout.spec;
  const sourceFile = typeof given === 'string' ? pathFrom(baseDir, given) : undefined;
  if (sourceFile && !existsSync(sourceFile))
    throw refusal(within(locate, 'spec', 'source'), `${sourceFile} does not exist`);
  return { rollout, baseDir, files, locate, sourceFile };
}

function readFile(file: string): Sourced[] {
  try {
    return parseDocuments(readFileSync(file), file).map(fromDocument);
  } catch (error) {
    throw unreadable(error, file, asGiven);
  }
}

function readValue(value: unknown): Sourced[] {
  return typeof value === 'string' ? parseDocuments(value).map(fromDocument) : [{ value, locate: asGiven }];
}
