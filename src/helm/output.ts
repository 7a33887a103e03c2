import { asJson, groupBy } from '../collections.js';
import { parse } from '../plan/issues.js';
import { manifestSchema } from '../plan/schema.js';
import { flattenLists, fromDocument } from '../plan/sourced.js';
import { parseDocuments } from '../plan/yaml/index.js';
import { keyOf, type KubeObject } from '../protocol/objects.js';
import { withFixedNames } from './annotations.js';
import type { RenderedFile } from './template.js';

/** One document that Helm rendered. */
export interface ChartDocument {
  /** Helm's name for its template. */
  path: string;
  value: KubeObject;
}

/** What a chart's templates made. A revision stores this, so that a repeat deploys the same bytes. */
export interface ChartOutput {
  documents: ChartDocument[];
  notes: string;
}

/** In base64, so that nothing in it is taken for a placeholder. */
export function encodeOutput(output: ChartOutput): string {
  return Buffer.from(JSON.stringify(output)).toString('base64');
}

export function decodeOutput(text: string): ChartOutput {
  return JSON.parse(Buffer.from(text, 'base64').toString()) as ChartOutput;
}

/** Where a template is within its chart. Helm puts the chart's name before that. */
export function fileOf({ path }: Pick<ChartDocument, 'path'>): string {
  return path.slice(path.indexOf('/') + 1);
}

/** Throws `InvalidInput`, with paths that start at the chart. */
export function documentsIn(files: RenderedFile[]): ChartDocument[] {
  return files.flatMap(({ path, content }) => {
    const documents = parseDocuments(content, `${path} (rendered)`);

    // They are compared with stored ones, which have been JSON.
    const values = flattenLists(documents.map(fromDocument)).map(({ value }): unknown => asJson(value));
    for (const value of withFixedNames(values)) parse(manifestSchema, value, ['files', fileOf({ path })]);
    return values.map((value) => ({ path, value: value as KubeObject }));
  });
}

export function objectsAmong(documents: ChartDocument[]): KubeObject[] {
  return documents.map(({ value }) => value);
}

/** Subcharts often ship one CRD each. As under Helm, the copy nearest to the parent chart counts. */
export function withoutCopies(definitions: ChartDocument[], templates: ChartDocument[]): ChartDocument[] {
  const depthOf = ({ path }: ChartDocument): number => path.split('/charts/').length;
  const all = [...templates, ...definitions.toSorted((a, b) => depthOf(a) - depthOf(b))];
  const firstCopies = new Set([...groupBy(all, ({ value }) => keyOf(value)).values()].map(([first]) => first));
  return definitions.filter((document) => firstCopies.has(document));
}
