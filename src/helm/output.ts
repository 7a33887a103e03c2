import { hasHookAnnotation } from '../plan/phases.js';
import type { Step } from '../plan/schema.js';
import type { KubeObject } from '../protocol/objects.js';
import type { Problem } from '../protocol/problems.js';
import { Reader } from '../input/reader.js';
import type { RenderedFile } from './template.js';
import { isObject } from './hooks.js';

/** One document that Helm rendered. It need not be a well-formed object. */
export interface Document {
  /** Helm's name for its template. */
  path: string;
  value: unknown;
}

/** What a chart's templates made. A revision stores this, so that a repeat deploys the same bytes. */
export interface Output {
  documents: Document[];
  notes: string;
}

/** In base64, so that nothing in it is taken for a placeholder. */
export function encodeOutput(output: Output): string {
  return Buffer.from(JSON.stringify(output)).toString('base64');
}

export function decodeOutput(text: string): Output {
  return JSON.parse(Buffer.from(text, 'base64').toString()) as Output;
}

export function documentsIn(
  files: RenderedFile[],
  nameOf: (path: string) => string,
  warnings: Problem[] = [],
): Document[] {
  const reader = new Reader();
  const documents = files.flatMap(({ path, content }) =>
    reader.rendered(content, nameOf(path)).map(({ value }) => ({ path, value })),
  );
  warnings.push(...reader.warnings);
  // They are compared with stored ones, which have been JSON.
  return JSON.parse(JSON.stringify(documents)) as Document[];
}

export function objectsIn(documents: { value: unknown }[]): KubeObject[] {
  return documents.flatMap(({ value }) => {
    const sourced = { value, locate: (problem: Problem) => problem };
    return isObject(sourced) ? [sourced.value] : [];
  });
}

/** The first release of Falsework stored no output. Its steps hold the objects, with a namespace and a mark added. */
export function outputAsIn(steps: Step[], { documents, notes }: Output): Output {
  const stored = steps.flatMap(({ objects }) => objects);
  const asDeployed = (document: Document): Document => {
    const [object] = objectsIn([document]);
    if (!object) return document;
    const { name, namespace, annotations } = object.metadata;
    const found = stored.find(
      ({ kind, metadata }) =>
        kind === object.kind &&
        metadata.name === name &&
        (!namespace || !metadata.namespace || metadata.namespace === namespace),
    );
    // A revision holds only the hooks that it ran.
    if (!found) return hasHookAnnotation(object) ? document : { ...document, value: null };
    const { 'falsework.dev/keep': mark, ...others } = found.metadata.annotations ?? {};
    const metadata = {
      ...found.metadata,
      namespace,
      annotations: mark && !annotations?.['falsework.dev/keep'] ? others : found.metadata.annotations,
    };
    return JSON.parse(
      JSON.stringify({ ...document, value: { ...found, metadata: { ...object.metadata, ...metadata } } }),
    ) as Document;
  };
  return { documents: documents.map(asDeployed), notes };
}
