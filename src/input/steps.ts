import { isMapping } from '../protocol/objects.js';
import { pathFrom, readPath } from './files.js';
import { kustomize } from './kustomize/index.js';
import type { Parameters } from './parameters.js';
import type { Reader } from './reader.js';
import { within, type Locator, type Sourced } from './sourced.js';
import type { ClusterAccess } from './types.js';

export type Fields = Record<string, unknown>;

export interface StepContext {
  reader: Reader;
  parameters: Parameters;
  /** What the Plan's paths are relative to. */
  baseDir: string;
  planFile?: string;
  release: { name: string; namespace: string };
  /** For steps that name none: the release's, or their module's. */
  namespace: string;
  /** The absolute path of the outermost Plan. */
  rootFile?: string;
  /** The modules that the step is in, outermost first. */
  within?: { name: string; file?: string }[];
  cluster?: ClusterAccess;
}

/** A step on its way into the Plan. Its objects are kept apart, since each has an origin of its own. */
export interface Draft {
  fields: Fields;
  objects: Sourced[];
  locate: Locator;
  /** Its objects come from manifests, which may carry the annotations of Helm or Argo CD. */
  hasManifests?: boolean;
}

const isText = (value: unknown): value is string => typeof value === 'string' && value !== '';

/** Moves a step's `objects`, `files` and `kustomize` into a draft. What is malformed stays, for validation to name. */
export async function draftOf({ value, locate }: Sourced<Fields>, context: StepContext): Promise<Draft> {
  const { reader, parameters, baseDir } = context;
  const fields = { ...value };
  if (fields.objects !== undefined && !Array.isArray(fields.objects)) return { fields, objects: [], locate };

  const inline = (fields.objects ?? []) as unknown[];
  const groups = [
    reader.objectsIn(inline.map((object, index) => ({ value: object, locate: within(locate, 'objects', index) }))),
  ];

  const files = parameters.fill(fields.files, within(locate, 'files'));
  if (Array.isArray(files) && files.every(isText)) {
    const found: Sourced[][] = [];
    for (const [index, path] of files.entries()) {
      const read = await readPath(
        reader,
        parameters,
        pathFrom(baseDir, path),
        within(locate, 'files', index),
        context.planFile,
      );
      found.push(read.flatMap(({ objects }) => objects));
    }
    groups.push(found.flat());
    delete fields.files;
  }

  const folder = parameters.fill(fields.kustomize, within(locate, 'kustomize'));
  if (isText(folder)) {
    groups.push(await kustomize(reader, parameters, pathFrom(baseDir, folder), within(locate, 'kustomize')));
    delete fields.kustomize;
  }
  const draft = { fields, objects: groups.flat(), locate, hasManifests: groups.length > 1 };
  return draft.hasManifests && draft.objects.length === 0 && fields.chart === undefined
    ? emptied(draft, reader)
    : draft;
}

/** A step whose sources came out empty counts as absent, unless it has more to do. */
export function emptied(draft: Draft, reader: Reader): Draft {
  const { chart, ...fields } = draft.fields;
  reader.warnings.push(draft.locate({ message: 'this step comes out with no objects' }));
  const hasMore = ['approval', 'waitFor', 'outputs', 'checks'].some((field) => fields[field]);
  return { ...draft, fields: hasMore ? fields : { ...fields, when: false } };
}

export function hasSources(step: unknown): boolean {
  return isMapping(step) && ['files', 'kustomize', 'chart', 'plan'].some((field) => step[field] !== undefined);
}

export function stepOf({ fields, objects }: Draft): Fields {
  const hasObjects = objects.length > 0 || Array.isArray(fields.objects);
  return hasObjects ? { ...fields, objects: objects.map(({ value }) => value) } : fields;
}

/** Locates problems in a Plan that was made of these drafts, and leaves those outside its steps to `otherwise`. */
export function locatorOf(drafts: Draft[], otherwise: Locator): Locator {
  return (problem) => {
    const [spec, steps, stepIndex, ...inStep] = problem.path ?? [];
    const draft = spec === 'spec' && steps === 'steps' ? drafts[Number(stepIndex)] : undefined;
    if (!draft) return otherwise(problem);
    const [field, objectIndex, ...inObject] = inStep;
    const object = field === 'objects' ? draft.objects[Number(objectIndex)] : undefined;
    return object ? object.locate({ ...problem, path: inObject }) : draft.locate({ ...problem, path: inStep });
  };
}
