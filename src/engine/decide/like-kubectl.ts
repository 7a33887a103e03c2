import { isBuiltIn, isMapping, type KubeObject } from '../../protocol/objects.js';

// Server-side apply refuses some manifests that `kubectl apply` accepts. These functions close that gap.

type Fields = Record<string, unknown>;

export interface JsonPatchOperation {
  op: 'replace';
  path: string;
  value: unknown;
}

const HANDLERS = ['exec', 'httpGet', 'tcpSocket', 'grpc', 'sleep'];
/** By the name of a field or a list: whether a live value has a member that rules out the wanted one. */
const CLASHES: [RegExp, (wanted: Fields, extra: string[]) => boolean][] = [
  [
    /^(strategy|updateStrategy)$/,
    ({ type = 'RollingUpdate' }, extra) => type !== 'RollingUpdate' && extra.includes('rollingUpdate'),
  ],
  [/^(env|valueFrom|volumes)$/, (_wanted, extra) => extra.length > 0],
  [/Probe$|^(postStart|preStop)$/, (_wanted, extra) => extra.some((field) => HANDLERS.includes(field))],
];

/** A null in a custom resource counts as absent. Of two variables or ports with one key, the last counts. */
export function normalized(object: KubeObject): KubeObject {
  if (!isBuiltIn(object.apiVersion)) return withoutNulls(object) as KubeObject;
  return isMapping(object.spec) ? { ...object, spec: withoutRepeats(object.spec) } : object;
}

/**
 * Some fields rule each other out, such as `value` and `valueFrom`. An apply keeps the one that a default or another
 * manager has set, and the result is refused. This patch first makes those parts of the live object ours.
 */
export function clashesBetween(wanted: unknown, live: unknown, path = '', field = ''): JsonPatchOperation[] {
  if (Array.isArray(wanted) && Array.isArray(live)) {
    return wanted.filter(isMapping).flatMap((item) => {
      const at = live.findIndex((each) => isMapping(each) && each.name !== undefined && each.name === item.name);
      return clashesBetween(item, live[at], `${path}/${at}`, field);
    });
  }
  if (!isMapping(wanted) || !isMapping(live)) return [];
  const extra = Object.keys(live).filter((key) => (wanted[key] ?? null) === null);
  if (CLASHES.some(([name, clashes]) => name.test(field) && clashes(wanted, extra)))
    return [{ op: 'replace', path, value: withoutNulls(wanted) }];
  return Object.keys(wanted).flatMap((key) =>
    /^\w+$/.test(key) ? clashesBetween(wanted[key], live[key], `${path}/${key}`, key) : [],
  );
}

function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isMapping(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, each]) => (each === null ? [] : [[key, withoutNulls(each)]])),
  );
}

/** Finds the containers of a pod, a workload or a CronJob. */
function withoutRepeats(spec: Fields): Fields {
  const entries = Object.entries(spec).map(([key, value]): [string, unknown] => {
    if (/^(initC|c)ontainers$/.test(key) && Array.isArray(value)) return [key, value.map(containerWithoutRepeats)];
    return [key, /^(spec|template|jobTemplate)$/.test(key) && isMapping(value) ? withoutRepeats(value) : value];
  });
  return Object.fromEntries(entries);
}

function containerWithoutRepeats(container: unknown): unknown {
  if (!isMapping(container)) return container;
  const isList = (value: unknown): value is Fields[] => Array.isArray(value) && value.every(isMapping);
  const { env, ports } = container;
  const portKey = ({ containerPort, protocol = 'TCP' }: Fields): string => JSON.stringify([containerPort, protocol]);
  return {
    ...container,
    ...(isList(env) && { env: lastOfEach(withOverriddenExpanded(env), ({ name }) => name) }),
    ...(isList(ports) && { ports: lastOfEach(ports, portKey) }),
  };
}

function lastOfEach(items: Fields[], keyOf: (item: Fields) => unknown): Fields[] {
  const last = new Map(items.map((item) => [keyOf(item), item]));
  return items.filter((item) => last.get(keyOf(item)) === item);
}

/** A variable may refer to an earlier one that is about to be dropped, as `PATH=$(PATH):/opt` does. */
function withOverriddenExpanded(env: Fields[]): Fields[] {
  const lastAt = new Map(env.map(({ name }, at) => [name, at]));
  const dropped = new Map<unknown, string>();
  return env.map((variable, at) => {
    const { name, value } = variable;
    const expand = (text: string, other?: string): string => dropped.get(other) ?? text;
    const expanded = typeof value === 'string' ? value.replace(/\$\$|\$\(([^)]+)\)/g, expand) : undefined;
    if (lastAt.get(name) === at || expanded === undefined) dropped.delete(name);
    else dropped.set(name, expanded);
    return expanded === undefined ? variable : { ...variable, value: expanded };
  });
}
