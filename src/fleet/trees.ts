import { existsSync, readdirSync, statSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { remembered } from '../collections.js';
import { fetchMissingDependencies } from '../helm/archive.js';
import type { Witness } from '../input/reader.js';
import { refusal } from '../plan/sourced.js';
import { messageOf, type Locate, type Problem } from '../protocol/problems.js';
import { shortCommit } from '../protocol/text.js';
import { followed, isInside } from './git.js';

/** The files that a release's source is read from. It notes what the source takes from outside them. */
export abstract class SourceTree implements Witness {
  readonly fetched = new Map<string, Set<string>>();
  private readonly digests = new Map<string, Promise<string>>();

  /** `baseDir` is the folder of the Fleet file in this tree. */
  constructor(readonly baseDir: string) {}

  abstract reads(path: string, namedAt: Locate): void;
  abstract packages(folder: string, namedAt: Locate): Promise<void>;

  async fetches(what: string, digest: string | (() => Promise<string>)): Promise<void> {
    const found = typeof digest === 'string' ? digest : await remembered(this.digests, what, digest);
    remembered(this.fetched, what, () => new Set()).add(found);
  }

  /** Names a file as the user would look it up. */
  locate = (problem: Problem): Problem => problem;
}

export class WorkingTree extends SourceTree {
  readonly files = new Set<string>();

  reads(path: string): void {
    if (statSync(path, { throwIfNoEntry: false })?.isFile()) this.files.add(path);
  }

  packages(): Promise<void> {
    return Promise.resolve();
  }
}

export interface Export {
  commit: string;
  root: string;
  /** The submodules that are not in it, by their folder, and how to get each. */
  missing: Map<string, string>;
  /** The charts whose dependencies have been fetched into it. */
  built: Map<string, Promise<unknown>>;
}

/** A commit's files. What lies outside them was never tested with that commit, so it is refused. */
export class CommitTree extends SourceTree {
  private readonly seen = new Set<string>();

  constructor(
    private readonly exported: Export,
    fleetFolder: string,
  ) {
    super(join(exported.root, fleetFolder));
  }

  reads(path: string, namedAt: Locate): void {
    const { root, missing } = this.exported;
    if (!isInside(root, path))
      throw refusal(
        namedAt,
        `${path.startsWith(dirname(root)) ? relative(root, path) : path} leaves the repository, so it is no part of the commit`,
      );
    const real = followed(path);
    if (this.seen.has(real)) return;
    for (const [folder, advice] of missing) if (isInside(folder, real)) throw refusal(namedAt, advice);
    this.seen.add(real);
    if (!statSync(real, { throwIfNoEntry: false })?.isDirectory()) return;
    try {
      for (const entry of readdirSync(real, { withFileTypes: true }))
        if (!entry.isFile()) this.reads(join(real, entry.name), namedAt);
    } catch (error) {
      this.seen.delete(real);
      throw error;
    }
  }

  /** A chart's dependencies are seldom committed. Their digests are checked like any other. */
  async packages(folder: string, namedAt: Locate): Promise<void> {
    this.reads(folder, namedAt);
    if (!existsSync(join(folder, 'Chart.yaml'))) return;
    await remembered(this.exported.built, folder, () => fetchMissingDependencies(folder)).catch((error: unknown) => {
      throw refusal(namedAt, messageOf(error));
    });
  }

  override locate = ({ file, message, ...problem }: Problem): Problem => {
    const { root, commit } = this.exported;
    const named = (text: string): string => text.replaceAll(root + sep, `${shortCommit(commit)}:`);
    return { ...problem, ...(file && { file: named(file) }), message: named(message) };
  };
}
