import * as z from 'zod';
import { dnsLabel } from '../protocol/options.js';
import type { Path, Problem } from '../protocol/problems.js';
import { suggestion } from './suggest.js';

const text = z.string().min(1);

const gateSchema = z.strictObject({
  exec: z.array(z.string()).min(1).max(100).optional().describe('A command and its arguments; passes on exit status 0'),
  container: text.optional().describe("For exec; the pod's first by default"),
  http: z
    .strictObject({
      port: z.union([z.int().min(1).max(65_535), dnsLabel]),
      path: z.string().regex(/^\//, 'must start with a slash').optional(),
      scheme: z.enum(['http', 'https']).optional(),
      method: z.enum(['GET', 'POST', 'PUT', 'DELETE']).optional(),
    })
    .optional()
    .describe('A request to the pod, through the API server: `port`, `path`, `scheme` and `method`'),
  pass: text.optional().describe('For http: CEL over status, headers, body and json; any 2xx by default'),
  in: z.literal('peer').optional().describe('Runs in another ready member, and fails if there is none'),
});

const gates = {
  isLeader: gateSchema.optional().describe('A member for which it passes goes last'),
  mayStop: gateSchema.optional().describe('Asked before a restart, until it passes'),
  beforeStop: gateSchema.optional().describe('Run before a restart'),
  recovered: gateSchema.optional().describe('Asked of a new pod once it is ready, until it passes'),
  beforeAdd: gateSchema.optional().describe('Run in a peer before a member is added'),
  beforeRemove: gateSchema.optional().describe('Run before a member is removed'),
  mayRemove: gateSchema.optional().describe('Asked after beforeRemove, until it passes'),
  cancelRemove: gateSchema.optional().describe('Run if the run ends before that member is gone'),
  afterAll: gateSchema.optional().describe('Run in one member, once the last has recovered, as to spread the leaders'),
};

export const membersSchema = z.strictObject({
  groupBy: text
    .optional()
    .describe('A label of the workload or pod, else of its node; members that share it restart together'),
  ...gates,
});

export type Members = z.output<typeof membersSchema>;
export type Gate = z.output<typeof gateSchema>;
export type GateName = keyof typeof gates;

const PLACEHOLDER = /\$\{member\.([^}]{0,100})\}/g;
const FIELDS = ['name', 'ordinal'];

export function gatesOf(members: Members = {}): [GateName, Gate][] {
  return (Object.keys(gates) as GateName[]).flatMap((name): [GateName, Gate][] =>
    members[name] ? [[name, members[name]]] : [],
  );
}

export function forMember(template: string, { name, ordinal }: { name: string; ordinal: number }): string {
  return template.replace(PLACEHOLDER, (_, field) => (field === 'name' ? name : String(ordinal)));
}

/** What the schema cannot see. Paths start at the step. */
export function* memberProblems(step: {
  members?: Members;
  wait?: boolean;
  temporary?: boolean;
  onDestroy?: boolean;
}): Generator<Problem> {
  if (!step.members) return;
  const at = (message: string, ...path: Path): Problem => ({ path: ['members', ...path], message });
  if (step.temporary || step.onDestroy)
    yield at('a temporary or onDestroy step is never updated, so it has no members');
  if (step.wait === false) yield at('each member is waited for, so the step cannot have "wait: false"');
  if (step.members.cancelRemove && !step.members.beforeRemove)
    yield at('undoes beforeRemove, which is not given', 'cancelRemove');

  for (const [name, { exec, container, http, pass }] of gatesOf(step.members)) {
    if (!exec === !http) yield at('give it either exec or http', name);
    else if (exec && pass) yield at('goes with http; a command passes on exit status 0', name, 'pass');
    else if (http && container) yield at('goes with exec', name, 'container');
    if (exec?.[0] === '') yield at('must name a program', name, 'exec', 0);

    const templates = exec?.map((argument, index): [string, Path] => [argument, ['exec', index]]) ?? [
      [http?.path ?? '', ['http', 'path']],
    ];
    for (const [template, path] of templates)
      for (const [written, field = ''] of template.matchAll(PLACEHOLDER))
        if (!FIELDS.includes(field))
          yield at(
            `${written} is unknown${suggestion(field, FIELDS) || '; a member has a name and an ordinal'}`,
            name,
            ...path,
          );
    if (pass?.includes('${member.')) yield at('only an argument or a path can name the member', name, 'pass');
  }
}
