import { z } from 'zod';
import { DURATION_PATTERN } from './text.js';
import type { Verb } from './workflows.js';

// Each option of a run is declared here, once. Its type, its validation and its flag follow from that.

/** What is never deleted unless the user names it. */
export const DATA_KINDS = ['claims', 'volumes', 'namespaces', 'crds', 'pod-data', 'passwords'] as const;
export type DataKind = (typeof DATA_KINDS)[number];

export const duration = z.string('must be a duration such as 90s, 10m or 1h30m').regex(DURATION_PATTERN);

export const dnsLabel = z
  .string()
  .regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, 'must be up to 63 lower-case letters, digits and dashes');

export const fieldPath = z.array(z.union([z.string(), z.int()]));

export interface OptionDeclaration {
  verbs: readonly Verb[];
  schema: z.ZodType;
  /** The flag as commander writes it, and its help. Without one, the client sets the option, and the manual lists it if its schema is described. */
  flag?: readonly [usage: string, help: string];
  /** It bears on what a deploy would change, so `diff` takes it too. */
  isCompared?: true;
}

const ALL = ['deploy', 'rollback', 'restart', 'destroy'] as const;
const CHANGES = ['deploy', 'rollback'] as const;
const names = z.array(z.string());
const revision = z.int().min(1);
const approval = z.strictObject({
  step: z.string().max(253),
  at: z.iso.datetime(),
  by: z.string().max(253).optional(),
  comment: z.string().max(1000).optional(),
  inAdvance: z.literal(true).optional(),
});

export const OPTIONS = {
  /** `fail` by default, but `supersede` for a rollback. */
  ifBusy: {
    verbs: ALL,
    schema: z.enum(['fail', 'wait', 'supersede']),
    flag: ['--if-busy <action>', 'if another run holds the release'],
  },
  timeout: {
    verbs: ALL,
    schema: duration,
    flag: ['--timeout <duration>', 'for deletions, and steps that set none; 10m by default'],
  },
  dryRun: { verbs: ALL, schema: z.boolean(), flag: ['--dry-run', 'list what would be done, and write nothing'] },
  cluster: {
    verbs: ALL,
    schema: z.string().describe("the UID of the cluster's kube-system; a worker on another cluster refuses the run"),
  },
  serviceAccount: {
    verbs: ALL,
    schema: z.string().regex(/^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/, 'must be the name of a ServiceAccount'),
    flag: ['--service-account <name>', "act as this account of the release's namespace"],
  },
  alsoDelete: {
    verbs: ALL,
    schema: z.array(z.enum(DATA_KINDS)),
    flag: ['--delete <kinds>', `also delete what is otherwise kept: ${DATA_KINDS.join(', ')}`],
    isCompared: true,
  },
  /** Like `commit` and `note`, it is no part of a workflow's ID. */
  by: { verbs: ALL, schema: z.string().max(253).describe('who starts the run, for the history') },
  commit: {
    verbs: ALL,
    schema: z.string().max(253),
    flag: ['--commit <id>', "for the history; by default that of the files' git checkout"],
    isCompared: true,
  },
  note: { verbs: ALL, schema: z.string().max(1000), flag: ['--note <text>', 'why, for the history'] },

  breakFreeze: {
    verbs: ['deploy', 'destroy'],
    schema: z.string().trim().min(1, 'must give a reason').max(1000),
    flag: ['--break-freeze <reason>', 'go ahead in a frozen namespace; the history keeps the reason'],
    isCompared: true,
  },
  allowOlder: {
    verbs: ['deploy'],
    schema: z.boolean(),
    flag: ['--allow-older', 'with --env: deploy an ancestor of the commit that runs or is queued there'],
    isCompared: true,
  },
  allowRolledBack: {
    verbs: ['deploy'],
    schema: z.boolean(),
    flag: ['--allow-rolled-back', 'with --env: deploy a version that was rolled back there'],
    isCompared: true,
  },

  unfix: { verbs: CHANGES, schema: names, flag: ['--unfix <name>', 'allow a fixed value to change'], isCompared: true },
  /** The last good revision is kept in any case. */
  keepRevisions: { verbs: CHANGES, schema: revision, flag: ['--keep-revisions <count>', 'from now on; 10 at first'] },
  /** Asks no `beforeUpdate` step and no member, as to ship a fix to a system that is unhealthy. The history keeps this reason. */
  skipGates: {
    verbs: [...CHANGES, 'restart'],
    schema: z.string().trim().min(1, 'must give a reason').max(1000),
    flag: ['--skip-gates <reason>', 'update workloads without asking whether that is safe'],
    isCompared: true,
  },

  params: { verbs: ['deploy'], schema: z.record(z.string(), z.unknown()).describe("the parameters' values") },
  adopt: {
    verbs: ALL,
    schema: z.boolean(),
    flag: ['--adopt', 'take over objects that were restored from a backup, or in a deploy, that belong to no release'],
    isCompared: true,
  },
  /** Releases, as `name` or `namespace/name`. */
  takeFrom: {
    verbs: ['deploy'],
    schema: names,
    flag: ['--take-from <release>', "take over another release's objects"],
    isCompared: true,
  },
  refresh: { verbs: ['deploy'], schema: z.boolean(), flag: ['--refresh', 'capture files again'], isCompared: true },
  rerun: {
    verbs: ['deploy'],
    schema: names,
    flag: ['--rerun <step>', "run a step's completed Jobs again"],
    isCompared: true,
  },
  rollbackOnFailure: {
    verbs: ['deploy'],
    schema: z.boolean(),
    flag: ['--rollback-on-failure', 'return to the last good revision if a step fails'],
  },
  allowMassPrune: {
    verbs: ['deploy'],
    schema: z.boolean(),
    flag: ['-y, --yes', 'confirm the deletion of most of the release, or of objects that ask for that'],
    isCompared: true,
  },
  /** From a saved diff: the deploy is refused unless it makes just that change. */
  reviewed: {
    verbs: ['deploy'],
    schema: z.strictObject({
      /** The revision that the release had, or 0. */
      revision: z.int().min(0),
      salt: z.string().max(100),
      digest: z.string(),
      /** Those that the diff showed as not known yet. */
      unknownOutputs: names.optional(),
    }),
  },

  revision: { verbs: ['rollback'], schema: revision.describe('the one to return to; the last good one by default') },
  /** Nobody is there to agree to deleting claims, so a StatefulSet keeps its size where that would be needed. */
  automatic: { verbs: ['rollback'], schema: z.boolean() },
  steps: { verbs: ['restart'], schema: names.min(1).max(100).describe('those whose pods are to restart') },
  /** Refuses the run unless this is still the present revision. */
  from: { verbs: CHANGES, schema: revision },

  /** The run ends as superseded unless what the release holds still has this digest, which is empty if it holds nothing. */
  fromDigest: { verbs: ALL, schema: z.string().max(100) },
  /** What answers for this run, such as `rollout/shop`. That announces the outcome, and may want the revision before back. */
  partOf: { verbs: ALL, schema: z.string().max(253) },
  /** Given before the run began, for its history. They approve none of its steps. */
  approvals: { verbs: ['deploy'], schema: z.array(approval).max(100) },
  /**
   * Takes back a bad version. Its revisions are marked as undone, and what it protects is kept. A destroy also gives
   * back what was adopted, and runs no delete hook and no `onDestroy` step.
   */
  undo: { verbs: ['rollback', 'destroy'], schema: z.boolean() },
  keepObjects: {
    verbs: ['destroy'],
    schema: z.boolean(),
    flag: ['--keep-objects', 'forget the release, and delete nothing'],
  },
  skipHooks: { verbs: ['destroy'], schema: z.boolean(), flag: ['--skip-hooks', 'run no delete hooks'] },
  deleteNamespace: {
    verbs: ['destroy'],
    schema: z.boolean(),
    flag: ['--delete-namespace', "also delete the release's namespace, with all that is in it"],
  },
} as const satisfies Record<string, OptionDeclaration>;

type Declared = typeof OPTIONS;
type OptionsOf<V extends Verb> = {
  -readonly [Name in keyof Declared as [V] extends [Declared[Name]['verbs'][number]] ? Name : never]?: z.output<
    Declared[Name]['schema']
  >;
};

/* eslint-disable @typescript-eslint/no-empty-object-type -- An interface keeps its name in editors and in errors. */
export interface RunOptions extends OptionsOf<Verb> {}
export interface DeployOptions extends OptionsOf<'deploy'> {}
export interface RollbackOptions extends OptionsOf<'rollback'> {}
export interface RestartOptions extends OptionsOf<'restart'> {}
export interface DestroyOptions extends OptionsOf<'destroy'> {}
/* eslint-enable */
export type Options = DeployOptions & RollbackOptions & RestartOptions & DestroyOptions;
export type Authorship = Pick<RunOptions, 'by' | 'commit' | 'note'>;
export type Reviewed = NonNullable<DeployOptions['reviewed']>;

export function declarationsFor(verb: Verb): [name: keyof Options, declaration: OptionDeclaration][] {
  const all = Object.entries(OPTIONS) as [keyof Options, OptionDeclaration][];
  return all.filter(([, { verbs }]) => verbs.includes(verb));
}

/** Strict, because a misspelt `dryRun` that was ignored would deploy. */
export function optionsSchemaOf(verb: Verb): z.ZodType<Options> {
  return z.strictObject(
    Object.fromEntries(declarationsFor(verb).map(([name, { schema }]) => [name, schema.optional()])),
  );
}
