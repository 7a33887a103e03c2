import { apiPath } from '../../kube/discovery.js';
import { ApiError } from '../../kube/errors.js';
import type { Kube } from '../../kube/kube.js';
import { suggestion } from '../../plan/suggest.js';
import { isMapping, type KubeObject } from '../../protocol/objects.js';
import type { Path, Problem } from '../../protocol/problems.js';

/** Each kind of object has its own way to say it. */
const IMMUTABLE =
  /immutable|may not (be )?changed?|may not be updated|cannot (be )?(change|update|modif)|updates to statefulset spec|updates to \S+ are forbidden|pod updates may not|only dynamically provisioned pvc/i;

/** Whether the server refused a change that would be fine in a new object. */
export function isImmutable(error: unknown): error is ApiError {
  if (!(error instanceof ApiError) || error.code !== 422) return false;
  return error.causes.some(({ field, message = '' }) => field !== 'metadata.uid' && IMMUTABLE.test(message));
}

/** The fields that cannot change, without the copy of their whole value that the server adds. */
export function immutableCause({ causes }: ApiError): string {
  const brief = (message: string): string =>
    (message.split('\n')[0] ?? '').replace(/^(Invalid value: .*: |Forbidden: )/, '');
  const refused = causes.filter(({ message = '' }) => IMMUTABLE.test(message));
  return refused.map(({ field, message = '' }) => `${field}: ${brief(message)}`).join('; ');
}

/** Whether a fenced write missed its object. */
export function isConflict(error: unknown): boolean {
  if (!(error instanceof ApiError)) return false;
  return error.code === 409 || (error.code === 422 && error.causes.some(({ field }) => field === 'metadata.uid'));
}

export const LACKS_PERMISSION = /cannot \w+ resource/;
/** These depend on what else is in the cluster, which the deploy's earlier writes may change. */
const CIRCUMSTANTIAL = /admission webhook|already allocated/;

/** What a dry run's refusal says is wrong with the object itself, field by field. */
export async function faultsIn(
  kube: Kube,
  manifest: KubeObject,
  error: ApiError,
  isElsewhere: boolean,
): Promise<Problem[]> {
  const { code, message, causes } = error;
  if (code === 403) return !isElsewhere && LACKS_PERMISSION.test(message) ? [{ message }] : [];
  if (CIRCUMSTANTIAL.test(message) || (isElsewhere && message.includes('ValidatingAdmissionPolicy'))) return [];
  if (code === 422 && causes.length > 0) {
    return causes.map((cause) => ({ path: pathOf(cause.field ?? '', manifest), message: cause.message ?? message }));
  }
  if (!error.isMalformed && ![400, 413, 422].includes(code)) return [];

  const undeclared = [...message.matchAll(/(?:^|\s)(\.\S+): field not declared in schema|unknown field "([^"]+)"/g)];
  const mistyped = [...message.matchAll(/(?:^|\s)(\.\S+): (expected [^,]+|duplicate entries for key \S+)/g)];
  const unknown = async ([, applied, created]: RegExpExecArray): Promise<Problem> => {
    const path = pathOf(applied ?? created ?? '', manifest);
    return {
      path,
      message: `unknown field${suggestion(String(path.at(-1)), await fieldsAt(kube, manifest, path.slice(0, -1)))}`,
    };
  };
  // The server's own message goes on to print the value, which may be a secret.
  const faults = [
    ...(await Promise.all(undeclared.map(unknown))),
    ...mistyped.map(([, field = '', fault = '']) => ({ path: pathOf(field, manifest), message: fault })),
  ];
  return faults.length > 0 ? faults : [{ message: message.replace(/: \{.*\}: /s, ': ') }];
}

/** Reads `.spec.containers[name="web"].ports[0]`. A key may hold dots, so the object says where it ends. */
function pathOf(field: string, object: unknown): Path {
  const path: Path = [];
  let [rest, value] = [field.replace(/^\./, ''), object];
  while (rest) {
    const inBrackets = /^\[([^\]]*)\]/.exec(rest);
    const keys = Object.keys(isMapping(value) ? value : {}).filter(
      (key) => rest.startsWith(key) && /^($|[.[])/.test(rest.slice(key.length)),
    );
    const text = inBrackets?.[0] ?? keys.sort((a, b) => b.length - a.length)[0] ?? /^.[^.[]*/s.exec(rest)?.[0] ?? rest;
    const key = inBrackets ? indexIn(value, inBrackets[1] ?? '') : text;
    path.push(key);
    value = (value as Record<string | number, unknown> | undefined)?.[key];
    rest = rest.slice(text.length).replace(/^\./, '');
  }
  return path;
}

function indexIn(list: unknown, selector: string): string | number {
  if (!Array.isArray(list)) return selector;
  if (/^\d+$/.test(selector)) return Number(selector);
  const keys = [...selector.matchAll(/(\w+)="?([^",]*)/g)];
  const matches = (item: unknown): boolean =>
    isMapping(item) && keys.every(([, key = '', value]) => !(key in item) || String(item[key]) === value);
  return Math.max(0, list.findIndex(matches));
}

interface Schema {
  $ref?: string;
  allOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  'x-kubernetes-group-version-kind'?: { kind: string }[];
}

/** The fields that the server's OpenAPI schema allows at a path. Only a hint depends on it, so it never fails. */
async function fieldsAt(kube: Kube, { apiVersion, kind }: KubeObject, path: Path): Promise<string[]> {
  type Document = { components?: { schemas?: Record<string, Schema> } };
  const document = await kube.getPath<Document>(`/openapi/v3${apiPath(apiVersion)}`).catch(() => undefined);
  const schemas = document?.components?.schemas ?? {};
  const followed = (schema?: Schema): Schema | undefined => {
    const target = (schema?.allOf?.[0] ?? schema)?.$ref?.split('/').at(-1);
    return target ? schemas[target] : schema;
  };
  const root = Object.values(schemas).find((each) =>
    each['x-kubernetes-group-version-kind']?.some((gvk) => gvk.kind === kind),
  );
  const schema = path.reduce(
    (parent, key) => followed(typeof key === 'number' ? parent?.items : parent?.properties?.[key]),
    root,
  );
  return Object.keys(schema?.properties ?? {});
}
