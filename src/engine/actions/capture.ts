import { isUtf8 } from 'node:buffer';
import { mapConcurrently } from '../../collections.js';
import { ApiError, hasCode } from '../../kube/errors.js';
import type { Step } from '../../plan/schema.js';
import { labelOf, refOf, type KubeObject } from '../../protocol/objects.js';
import { count } from '../../protocol/text.js';
import { currentPodsOf, hasPods, readinessOf } from '../../readiness/index.js';
import { captureDigest, capturesOf, withCapture } from '../decide/values.js';
import { ActionFailure } from '../model/errors.js';
import { applyStep } from './apply.js';
import type { Action, Attempt } from './attempt.js';
import { surroundingsOf } from './pod-monitor.js';

type Pod = KubeObject<{ containers: { name: string }[] }, { phase?: string }>;
type Capture = NonNullable<Step['capture']>;

interface WantedFile {
  /** The paths to try, in order. The file is stored under the first. */
  places: [string, ...string[]];
  isOptional: boolean;
}

const RETRY_MS = 200;
const IS_MISSING = /No such file or directory|Not a directory/;

/** Reads a step's files from its pod into the store. A pod that goes meanwhile is waited for, and read anew. */
export const capture: Action = {
  activity: 'captureFiles',
  neededBy: ({ step, mustCapture }) =>
    mustCapture
      ? { summary: `Capture ${count(step.capture?.paths.length ?? 0, 'file')} from ${step.name}` }
      : undefined,
  run: captureFiles,
};

async function captureFiles(attempt: Attempt): Promise<void> {
  const { step, context } = attempt;
  const source = step.objects.find((object) => hasPods(object) && object.metadata.name === step.capture?.from);
  if (!step.capture || !source)
    throw new ActionFailure({ cause: `there is no workload "${step.capture?.from}" to capture files from` });
  const record = await attempt.readRecord();
  if (capturesOf(record, context.revision)[step.name]) return;

  let files = await readFiles(attempt, source, step.capture);
  while (!files) {
    await attempt.stillWaiting({ object: labelOf(source), cause: 'it has no running pod to read files from' });
    await attempt.access.sleep(RETRY_MS);
    await applyStep(attempt, step);
    files = await readFiles(attempt, source, step.capture);
  }
  const captured = {
    from: captureDigest(record, step),
    files: await attempt.access.store.put(record.salt, files),
  };
  await attempt.updateRecord((current) => withCapture(current, context.revision, step.name, captured));
}

async function readFiles(
  attempt: Attempt,
  source: KubeObject,
  { container, paths, optional = [] }: Capture,
): Promise<Record<string, string> | undefined> {
  const { kube } = attempt.access;
  const around = surroundingsOf(source);
  const [live, pods, replicaSets] = await Promise.all([
    kube.get(refOf(source)),
    kube.list(around.pods),
    source.kind === 'Deployment' ? kube.list(around.replicaSets) : [],
  ]);
  const pod = live && (currentPodsOf(live, { pods, replicaSets }) as Pod[]).find(isRunning);
  if (!pod) return undefined;
  const name = container ?? pod.spec?.containers[0]?.name ?? '';

  const read = async ({ places, isOptional }: WantedFile): Promise<[string, string][]> => {
    for (const path of places) {
      const { stdout, failure } = await kube.exec(refOf(pod), name, ['cat', '--', path]);
      if (!failure && isUtf8(stdout)) return [[places[0], stdout.toString()]];
      if (isOptional && IS_MISSING.test(failure ?? '')) continue;
      const cause = `cannot capture ${path}: ${failure ?? 'it is not UTF-8 text'}`;
      throw new ActionFailure({ object: labelOf(source), pod: pod.metadata.name, container: name, cause });
    }
    return [];
  };
  const wanted = [
    ...paths.map((path): WantedFile => ({ places: [path], isOptional: false })),
    ...optional.map((file): WantedFile => ({ places: typeof file === 'string' ? [file] : file, isOptional: true })),
  ];
  try {
    const files = Object.fromEntries((await mapConcurrently(wanted, read)).flat());
    const missing = wanted.map(({ places }) => places[0]).filter((path) => !Object.hasOwn(files, path));
    if (missing.length > 0) {
      attempt.warn(`${labelOf(source)} lacks optional files, which are left out: ${missing.join(', ')}`);
    }
    return files;
  } catch (error) {
    if (!(error instanceof ActionFailure || error instanceof ApiError) || hasCode(error, 403)) throw error;
    const now = await kube.get<Pod>(refOf(pod));
    if (now?.metadata.uid === pod.metadata.uid && now && isRunning(now)) throw error;
    return undefined;
  }
}

function isRunning(pod: Pod): boolean {
  return pod.status?.phase === 'Running' && readinessOf(pod).state !== 'failed' && !pod.metadata.deletionTimestamp;
}
