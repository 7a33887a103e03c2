import { isMapping, type KindRef, type KubeObject } from '../protocol/objects.js';
import { objectsIn, objectsOf } from './phases.js';
import type { CapturedFile, LateValue, Plan, Step } from './schema.js';

/** What `render` and `diff` show for a value that needs the cluster or a helper. */
export const KNOWN_AFTER_DEPLOY = '(known after deploy)';

export function isSecret({ apiVersion, kind }: KindRef): boolean {
  return apiVersion === 'v1' && kind === 'Secret';
}

/** The field of an object that may hold late values, if its kind has one. */
export function lateFieldOf(object: KubeObject): 'data' | 'stringData' | undefined {
  if (isSecret(object)) return 'stringData';
  return object.apiVersion === 'v1' && object.kind === 'ConfigMap' ? 'data' : undefined;
}

/** Kubernetes allows only strings there, so a mapping can only be one of ours. */
export function lateValuesOf(object: KubeObject): [key: string, value: LateValue][] {
  const field = lateFieldOf(object);
  const data = field && object[field];
  return isMapping(data) ? (Object.entries(data).filter(([, value]) => isMapping(value)) as [string, LateValue][]) : [];
}

export function withValues(object: KubeObject, values: [key: string, value: unknown][]): KubeObject {
  const field = lateFieldOf(object);
  if (!field || values.length === 0) return object;
  return { ...object, [field]: { ...(object[field] as object), ...Object.fromEntries(values) } };
}

export function withoutKeys(object: KubeObject, keys: string[]): KubeObject {
  const field = lateFieldOf(object);
  if (!field || keys.length === 0) return object;
  const kept = Object.entries(object[field] as object).filter(([key]) => !keys.includes(key));
  return { ...object, [field]: Object.fromEntries(kept) };
}

/** A password within a URL, a connection string or a line of configuration. */
const INNER_PASSWORD =
  /:\/\/[^\s/:@]*:([^\s/]+)@|(?:password|passwd|pwd|token|secret)["']? *[=:] *["']?([^\s"';&,]{6,})/gi;

/** The decoded values that a Secret spells out, and the passwords within those. */
export function valuesOfSecret({ data, stringData }: KubeObject): string[] {
  const texts = (field: unknown): string[] =>
    Object.values(isMapping(field) ? field : {})
      .filter((value) => value !== null && typeof value !== 'object')
      .map(String);
  const values = [...texts(data).map((value) => Buffer.from(value, 'base64').toString()), ...texts(stringData)];
  return values.flatMap((value) => [value, ...[...value.matchAll(INNER_PASSWORD)].map(([, a, b]) => a ?? b ?? '')]);
}

export function secretValuesOf(plan: Plan): string[] {
  const settingsOf = (value: LateValue): string[] =>
    Object.values((value as Partial<CapturedFile>).captured?.settings ?? {}).filter((each) => typeof each === 'string');
  const spelt = objectsIn(plan)
    .filter(isSecret)
    .flatMap((secret) => [
      ...valuesOfSecret(secret),
      ...lateValuesOf(secret).flatMap(([, value]) => settingsOf(value)),
    ]);
  return [...spelt, ...plan.spec.steps.flatMap(secretValuesOfChart)].filter(Boolean);
}

/** A Secret with its texts in `data`, as the server stores it. What is no text stays in `stringData`. */
export function asStored(secret: KubeObject): KubeObject {
  const { stringData, ...rest } = secret;
  if (!isSecret(secret) || !isMapping(stringData)) return secret;
  const data = { ...(secret.data as object) } as Record<string, unknown>;
  const others: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(stringData)) {
    if (typeof value === 'string' || value === null) data[key] = Buffer.from(value ?? '').toString('base64');
    else others[key] = value;
  }
  return { ...rest, data, ...(Object.keys(others).length > 0 && { stringData: others }) };
}

/** A shorter value could be in a Secret by coincidence. */
const SHORTEST_TRACED = 8;

/** The values of a chart that it puts into its Secrets, and into no other object. */
function secretValuesOfChart(step: Step): string[] {
  const textsIn = (value: unknown): string[] =>
    typeof value === 'string' ? [value] : Object.values(value ?? {}).flatMap(textsIn);
  const given = textsIn([step.chart?.values, step.chart?.valuesOfFiles]).filter(
    ({ length }) => length >= SHORTEST_TRACED,
  );
  const objects = given.length > 0 ? objectsOf(step) : [];
  const hidden = objects.filter(isSecret).flatMap(valuesOfSecret).join('\n');
  const shown = textsIn(objects.map((each) => (isSecret(each) ? each.metadata : each))).join('\n');
  return given.filter((value) => hidden.includes(value) && !shown.includes(value));
}
