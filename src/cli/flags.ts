import { InvalidArgumentError, Option, type Command } from 'commander';
import { z } from 'zod';
import { declarationsFor, dnsLabel, duration, type OptionDeclaration, type Options } from '../protocol/options.js';
import { refuse } from '../protocol/problems.js';
import { DEFAULT_TASK_QUEUE, HEALTHS, type Verb } from '../protocol/workflows.js';

/** Every flag of every command, as commander names it. Those that are options of a run are declared with these. */
export interface Flags extends Pick<
  Options,
  'timeout' | 'ifBusy' | 'dryRun' | 'keepObjects' | 'serviceAccount' | 'note' | 'skipGates'
> {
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

  detach?: boolean;
  yes?: boolean;

  exitCode?: boolean;

  retireHelm?: boolean;
  helm?: boolean | string;
  chart?: string;
  repository?: string;

  maxRequests?: number;
  logFormat?: 'text' | 'json';
  logLevel?: 'debug' | 'info' | 'warn' | 'error';
  metrics?: string;
  health?: string;
  nodes?: string[];
  imageRoot?: string;
  kinds?: string[];
  namespaces?: string[];

  interval?: string;
  retryAfter?: string;
  worker?: boolean;
  listen?: string;
  allowOrigin?: string[];
  allowUrl?: string[];
  rollback?: boolean;
  revision?: string;
  overwrite?: boolean;
  target?: string[];
  clusters?: number;

  logs?: boolean;

  comment?: string;
  out?: string;
  diff?: { from?: number; to: number };
  all?: boolean;
  notify?: string;
  fleet?: string;
  env?: string;
  unset?: string[];
  promote?: boolean;
  release?: string[];
  attention?: boolean;
  reason?: string;
  until?: string;
  contexts?: string[];
  port?: number;
  open?: boolean;
}

export function positiveInteger(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number, from 1 up.');
  return Number(text);
}

export function validated(schema: z.ZodType): (text: string) => string {
  return (text) => {
    const [issue] = schema.safeParse(text).error?.issues ?? [];
    if (issue)
      throw new InvalidArgumentError(issue.message.startsWith('must') ? `It ${issue.message}.` : `${issue.message}.`);
    return text;
  };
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

/** `--dry-run` for `dryRun`. */
export function flagOf(attribute: string): string {
  return `--${attribute.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

function repeatable(name: string, description: string): Option {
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
export const allowUrl = flag(
  '--allow-url <url>',
  "let checks, or the operator's charts, fetch what lies under this URL",
).argParser((url, earlier: string[] = []) => {
  if (!/^https?:\/\/[^*?#@]+$/.test(url) || !URL.canParse(url))
    throw new InvalidArgumentError('It must be an address, with a path if you like, such as http://prometheus:9090.');
  return [...earlier, url];
});

export const parameters = [
  repeatable('--set <name=value>', 'set a parameter'),
  repeatable('--values <file>', 'set parameters from a YAML file'),
];

export const source = [
  flag('--name <name>', "the release's name; plain manifests need one"),
  ...parameters,
  flag('--no-wait', 'for plain manifests: do not wait until they are ready'),
  flag('--grace <duration>', 'for plain manifests: how long a crash loop is tolerated').argParser(validated(duration)),
  flag('--replace', 'for plain manifests: recreate an object to change an immutable field'),
  flag('--protect', 'for plain manifests: refuse later deploys that would delete them'),
  blueprint,
  ...release,
];

/** The flags of a run's options. A list is given by repeating its flag, or with commas if it has choices. */
export function ofOptions(verb: Verb, isWanted: (declaration: OptionDeclaration) => unknown = () => true): Option[] {
  return declarationsFor(verb).flatMap(([, declaration]) => {
    const { schema, flag: usage } = declaration;
    if (!usage || !isWanted(declaration)) return [];
    if (schema instanceof z.ZodEnum) return flag(...usage).choices(schema.options as string[]);
    if (schema instanceof z.ZodArray)
      return schema.element instanceof z.ZodEnum
        ? commaList(...usage, schema.element.options as string[])
        : repeatable(...usage);
    return schema instanceof z.ZodBoolean
      ? flag(...usage)
      : flag(...usage).argParser<unknown>(schema instanceof z.ZodNumber ? positiveInteger : validated(schema));
  });
}

/** The options of a run that its flags have set. */
export function optionsIn(flags: Flags, verb: Verb): Options {
  const given = declarationsFor(verb).flatMap(([name, { flag: usage }]): [string, unknown][] =>
    usage ? [[name, Reflect.get(flags, flag(...usage).attributeName())]] : [],
  );
  return Object.fromEntries(given.filter(([, value]) => value !== undefined));
}

export const run = [
  output('text', 'json'),
  flag('--detach', 'start the run, and await neither it nor its warnings').conflicts('embedded'),
  embedded,
  taskQueue,
];

export const diffFormats = output('text', 'json', 'summary', 'markdown');

export const target = repeatable('--target <name>', 'for a Rollout, or with --env: only this target');

export const fleetFile = flag('--fleet <file>', 'the Fleet; fleet.yaml by default').env('FALSEWORK_FLEET');
export const fleet = [
  flag('--env <name>', 'an environment of the Fleet; the arguments are then its releases'),
  fleetFile,
];
export const allReleases = flag('--all', 'with --env: every release');
export const unset = repeatable('--unset <name>', 'with --env: no longer keep a parameter that was given earlier');
export const ofPromotion = flag('--promote', 'with --env: of a promotion, and not of the working tree');

export const statusFilters = [
  repeatable('--release <pattern>', 'only these releases; * stands for any text'),
  target,
  commaList('--health <states>', 'only those in these states', HEALTHS),
  flag('--attention', 'only what is broken, waiting, frozen, behind, drifted or on its way'),
];

export const importScope = [
  flag('--all', 'write a Fleet for every Helm release').conflicts(['chart', 'repository']),
  flag('--contexts <names>', 'with --all: each is promoted to from the one before; the current one by default')
    .argParser(names(String))
    .conflicts('context'),
  flag('--namespaces <names>', 'with --all: all by default')
    .argParser(names(validated(dnsLabel)))
    .conflicts('namespace'),
  flag('--name <name>', "with --all: the Fleet's name"),
];

export const approval = [
  flag('--revision <number>', 'approve this revision, or a Rollout of this digest, and no other'),
  flag('--overwrite', "for a Rollout: deploy over what others have deployed to the wave's targets"),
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
).argParser(validated(dnsLabel));

export const operator = [
  flag('--kinds <kinds>', 'to serve; by default those whose CRD came from "falsework crds"').argParser(names(String)),
  flag('--namespaces <names>', 'to serve; all by default').argParser(names(validated(dnsLabel))),
  account,
  flag('--interval <duration>', 'between repairs of drift; 10m by default').argParser(validated(duration)),
  flag('--retry-after <duration>', 'after a failure, and doubled after each; 10s by default').argParser(
    validated(duration),
  ),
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
  flag('--helm [path]', 'the program that renders charts; the helm on PATH by default'),
  flag('--no-helm', 'refuse Plans that have charts'),
  flag('--log-format <format>', 'text on a terminal, else json').choices(['text', 'json']),
  flag('--log-level <level>', 'info by default').choices(['debug', 'info', 'warn', 'error']),
  flag('--health <host:port>', 'serve /healthz and /readyz'),
  ...cluster,
];

export function revisionIn(text: string | undefined): number | undefined {
  if (text !== undefined && !/^[1-9]\d*$/.test(text)) refuse(`a revision is a number from 1 up, and "${text}" is not`);
  return text === undefined ? undefined : Number(text);
}
