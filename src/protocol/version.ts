import { z } from 'zod';
import { canonicalJson } from './objects.js';
import { dnsLabel } from './options.js';
import { describeParams } from './text.js';

export const lineageSchema = z.strictObject({
  commit: z.string().max(64),
  committedAt: z.int(),
  ancestors: z.array(z.string().min(7).max(64)).max(1000),
  completeSince: z.int().optional(),
});

/** What is promoted from one environment to the next. It travels in a resource's `metadata`, and is recorded. */
export const versionSchema = z.strictObject({
  fleet: dnsLabel,
  environment: dnsLabel,
  /** It ends in `-dirty` if the working tree differed from it. Absent outside a repository. */
  commit: z.string().max(253).optional(),
  /** Those that commands gave, without the secret ones. */
  params: z.record(z.string(), z.unknown()),
  /** The names of the secret ones. */
  secretParams: z.array(z.string()).optional(),
  /** The digests of what the source took from outside its commit, by what that is. */
  fetched: z.record(z.string(), z.array(z.string())).optional(),
  lineage: lineageSchema.optional(),
});

export type Version = z.output<typeof versionSchema>;

/** A version as anyone may see it: its parameters are masked, and long values are cut. */
export type ShownVersion = Pick<Version, 'commit' | 'params'>;

export function isCommitted({ commit }: ShownVersion): boolean {
  return commit !== undefined && !commit.endsWith('-dirty');
}

/** The same for the same commit and parameters. */
export function versionKey({ commit, params }: ShownVersion): string {
  return canonicalJson([commit ?? '', params]);
}

/** `4f1c2ab9 tag=v2` */
export function describeVersion({ commit = '', params }: ShownVersion): string {
  return [commit.replace(/^([0-9a-f]{8})[0-9a-f]+/, '$1'), describeParams(params)].filter(Boolean).join(' ');
}
