import { execFile } from 'node:child_process';
import { statSync } from 'node:fs';
import { userInfo } from 'node:os';
import { dirname, resolve } from 'node:path';
import { promisify } from 'node:util';
import type { Kube } from '../kube/kube.js';
import type { KubeObject } from '../protocol/objects.js';

type Review = KubeObject<unknown, { userInfo?: { username?: string } }>;

/** Neither answer is worth holding up a deploy for. */
const PATIENCE_MS = 5000;

/** The user as the cluster knows them, or else as this machine does. */
export async function whoAmI(kube: Kube | undefined): Promise<string | undefined> {
  const review = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview', metadata: {} } as Review;
  const asking = kube?.with({ signal: AbortSignal.timeout(PATIENCE_MS) }).create(review);
  return (await asking?.catch(() => undefined))?.status?.userInfo?.username ?? localUser();
}

function localUser(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    // A container may run as an ID that has no name.
    return process.env.USER;
  }
}

/** The commit that these files are from, if they are in git. `-dirty` says that the checkout differs from it. */
export async function commitOf(files: string[]): Promise<string | undefined> {
  const paths = files.filter((file) => file !== '-').map((file) => resolve(file));
  const [first = process.cwd()] = paths;
  const cwd = statSync(first, { throwIfNoEntry: false })?.isDirectory() ? first : dirname(first);
  const git = async (...args: string[]): Promise<string> => {
    const options = { cwd, timeout: PATIENCE_MS };
    return (await promisify(execFile)('git', ['--no-optional-locks', '--literal-pathspecs', ...args], options)).stdout;
  };
  const commit = await git('rev-parse', '--verify', 'HEAD').catch(() => undefined);
  if (!commit) return undefined;
  const changes = await Promise.all([
    git('status', '--porcelain', '--untracked-files=no'),
    paths.length > 0 ? git('ls-files', '--others', '--exclude-standard', '--', ...paths) : '',
  ]).catch(() => ['unknown']);
  return `${commit.trim()}${changes.some(Boolean) ? '-dirty' : ''}`;
}
