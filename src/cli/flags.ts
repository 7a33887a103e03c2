import { InvalidArgumentError, Option, type Command } from 'commander';
import { DURATION_PATTERN } from '../protocol/text.js';
import { DATA_KINDS, DEFAULT_TASK_QUEUE, type DataKind, type RunOptions } from '../protocol/workflows.js';

/** Every flag of every command, as commander names it. */
export interface Flags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  allNamespaces?: boolean;
  output?: string;
  taskQueue?: string;
  embedded?: boolean;
  name?: string;
  set?: string[];
  values?: string[];
  wait?: boolean;
  grace?: string;
  replace?: boolean;
  protect?: boolean;
  blueprint?: string[];
  timeout?: string;
  ifBusy?: RunOptions['ifBusy'];
  dryRun?: boolean;
  detach?: boolean;
  yes?: boolean;
  delete?: DataKind[];
  unfix?: string[];
  skipGates?: string;
  keepRevisions?: number;
  adopt?: boolean;
  takeFrom?: string[];
  refresh?: boolean;
  rerun?: string[];
  rollbackOnFailure?: boolean;
  exitCode?: boolean;
  keepObjects?: boolean;
  skipHooks?: boolean;
  retireHelm?: boolean;
  helm?: boolean;
  chart?: string;
  repository?: string;
  deleteNamespace?: boolean;
  maxRequests?: number;
  logFormat?: 'text' | 'json';
  logLevel?: 'debug' | 'info' | 'warn' | 'error';
  metrics?: string;
  health?: string;
  nodes?: string[];
  imageRoot?: string;
  kinds?: string[];
  namespaces?: string[];
  serviceAccount?: string;
  interval?: string;
  retryAfter?: string;
  worker?: boolean;
  listen?: string;
  allowOrigin?: string[];
  allowUrl?: string[];
  rollback?: boolean;
  clusters?: number;
  note?: string;
  commit?: string;
  logs?: boolean;
  revision?: number;
  comment?: string;
  out?: string;
  diff?: { from?: number; to: number };
  all?: boolean;
  notify?: string;
}

export function positiveInteger(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number, from 1 up.');
  return Number(text);
}

export function duration(text: string): string {
  if (!DURATION_PATTERN.test(text)) throw new InvalidArgumentError('It must be a duration such as 90s, 10m or 1h30m.');
  return text;
}

export function dnsLabel(text: string): string {
  if (!/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(text))
    throw new InvalidArgumentError('It must be up to 63 lower-case letters, digits and dashes.');
  return text;
}

/** Else `--note --dry-run`, with the note forgotten, would deploy. */
export function refuseFlagsAsValues(command: Command): void {
  const names = new Set<unknown>(command.options.flatMap(({ long, short }) => [long ?? [], short ?? []].flat()));
  for (const option of command.options) {
    const taken = [command.getOptionValue(option.attributeName()) as unknown].flat().find((value) => names.has(value));
    if (taken) command.error(`error: option '${option.flags}' has no value: ${taken as string} is another option`);
  }
}

export const flag = (name: string, description: string): Option => new Option(name, description);

export function repeatable(name: string, description: string): Option {
  return flag(name, description).argParser((value, earlier: string[] = []) => [...earlier, value]);
}

export function commaList(name: string, description: string, allowed?: readonly string[]): Option {
  return flag(name, description).argParser((value, earlier: string[] = []) => {
    const items = value.split(',').filter(Boolean);
    if (allowed && items.some((item) => !allowed.includes(item)))
      throw new InvalidArgumentError(`The choices are ${allowed.join(', ')}.`);
    return [...earlier, ...items];
  });
}

export const output = (...formats: string[]): Option =>
  flag('-o, --output <format>', `${formats[0]} by default`).choices(formats);

export const cluster = [
  flag('--kubeconfig <file>', 'KUBECONFIG by default'),
  flag('--context <name>', "the kubeconfig's context"),
];
export const release = [flag('-n, --namespace <name>', "the release's namespace"), ...cluster];
export const taskQueue = flag('--task-queue <name>', `one for each cluster; "${DEFAULT_TASK_QUEUE}" by default`).env(
  'FALSEWORK_TASK_QUEUE',
);
export const embedded = flag('--embedded', 'run Temporal and a worker in this process, on a database file');
export const blueprint = repeatable('--blueprint <file>', 'a module whose default export is a blueprint of yours');
export const allowUrl = flag('--allow-url <url>', 'let checks fetch what lies under this URL').argParser(
  (url, earlier: string[] = []) => {
    if (!/^https?:\/\/[^*?#@]+$/.test(url) || !URL.canParse(url))
      throw new InvalidArgumentError('It must be an address, with a path if you like, such as http://prometheus:9090.');
    return [...earlier, url];
  },
);
export const deleteData = commaList(
  '--delete <kinds>',
  `also delete what is otherwise kept: ${DATA_KINDS.join(', ')}`,
  DATA_KINDS,
);
export const unfix = repeatable('--unfix <name>', 'allow a fixed value to change');
export const skipGates = flag('--skip-gates <reason>', 'update workloads without asking whether that is safe');
export const adoptRestored = flag('--adopt', 'go on with objects that a restore from backup has given new UIDs');
export const keepRevisions = flag('--keep-revisions <count>', '10 by default').argParser(positiveInteger);

export const source = [
  flag('--name <name>', "the release's name; plain manifests need one"),
  repeatable('--set <name=value>', 'set a parameter'),
  repeatable('--values <file>', 'set parameters from a YAML file'),
  flag('--no-wait', 'for plain manifests: do not wait until they are ready'),
  flag('--grace <duration>', 'for plain manifests: how long a crash loop is tolerated').argParser(duration),
  flag('--replace', 'for plain manifests: recreate an object to change an immutable field'),
  flag('--protect', 'for plain manifests: refuse later deploys that would delete them'),
  blueprint,
  ...release,
];

export const comparison = [
  flag('--adopt', 'take over objects that belong to no release, or were restored from a backup'),
  repeatable('--take-from <release>', "take over another release's objects"),
  flag('--refresh', 'capture files again'),
  repeatable('--rerun <step>', "run a step's completed Jobs again"),
  deleteData,
  unfix,
  skipGates,
  flag('-y, --yes', 'confirm the deletion of most of the release'),
];

export const run = [
  output('text', 'json'),
  flag('--timeout <duration>', 'for deletions, and steps that set none; 10m by default').argParser(duration),
  flag('--if-busy <action>', 'if another run holds the release').choices(['fail', 'wait', 'supersede']),
  flag('--service-account <name>', "act as this account of the release's namespace"),
  flag('--note <text>', 'why, for the history'),
  flag('--dry-run', 'list what would be done, and write nothing'),
  flag('--detach', 'start the run, and do not wait for it').conflicts('embedded'),
  embedded,
  taskQueue,
];

export const commit = flag('--commit <id>', "for the history; by default that of the files' git checkout");
export const diffFormats = output('text', 'json', 'summary', 'markdown');

export const approval = [
  flag('--revision <number>', 'approve this revision, and no other').argParser(positiveInteger),
  flag('--comment <text>', 'for the history'),
];

export const history = [
  flag('--diff <[from..]to>', 'compare two revisions, or one with the one before').argParser((text) => {
    const [, from, to] = /^(?:([1-9]\d*)\.\.)?([1-9]\d*)$/.exec(text) ?? [];
    if (!to) throw new InvalidArgumentError('It must be a revision, or two such as 2..5.');
    return { from: from ? Number(from) : undefined, to: Number(to) };
  }),
  flag('--all', 'also list the revisions from before a destroy').conflicts('diff'),
];

export const account = flag(
  '--service-account <name>',
  'the account that resources act as, in their own namespace; falsework-deployer by default',
).argParser(dnsLabel);

export const operator = [
  flag('--kinds <kinds>', 'to serve; by default those whose CRD came from "falsework crds"').argParser(names(String)),
  flag('--namespaces <names>', 'to serve; all by default').argParser(names(dnsLabel)),
  account,
  flag('--interval <duration>', 'between repairs of drift; 10m by default').argParser(duration),
  flag('--retry-after <duration>', 'after a failure, and doubled after each; 10s by default').argParser(duration),
];

/** An empty list is refused, since an unset shell variable must not come to mean "all". */
function names(parse: (text: string) => string): (value: string, earlier?: string[]) => string[] {
  return (value, earlier = []) => {
    if (value.split(',').includes('')) throw new InvalidArgumentError('It must be names, with commas between them.');
    return [...earlier, ...value.split(',').map((each) => parse(each))];
  };
}

export const codecServer = [
  flag('--listen <host:port>', '127.0.0.1:8888 by default; beyond loopback, FALSEWORK_CODEC_TOKEN must be set'),
  flag('--allow-origin <url>', "a web page that may call it, such as Temporal's UI; none by default").argParser(
    (url, earlier: string[] = []) => [...earlier, origin(url)],
  ),
];

function origin(url: string): string {
  if (!/^https?:\/\/[^*]+$/.test(url) || !URL.canParse(url))
    throw new InvalidArgumentError('It must be one address, such as http://localhost:8233.');
  return new URL(url).origin;
}

export const service = [
  taskQueue,
  blueprint,
  allowUrl,
  flag('--max-requests <count>', 'the most requests in flight to the API server; 16 by default').argParser(
    positiveInteger,
  ),
  flag('--helm', 'run the helm on PATH, to render a chart again once its needs are met'),
  flag('--log-format <format>', 'text on a terminal, else json').choices(['text', 'json']),
  flag('--log-level <level>', 'info by default').choices(['debug', 'info', 'warn', 'error']),
  flag('--health <host:port>', 'serve /healthz and /readyz'),
  ...cluster,
];
