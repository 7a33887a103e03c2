import { createHmac } from 'node:crypto';
import { remembered } from '../../collections.js';
import {
  asStored,
  isSecret,
  KNOWN_AFTER_DEPLOY,
  lateValuesOf,
  withoutKeys,
  withValues,
} from '../../plan/late-values.js';
import { objectsIn } from '../../plan/phases.js';
import type { CapturedFile, LateValue, SecretRef, Step } from '../../plan/schema.js';
import { renderTemplate, TemplateError } from '../../plan/template.js';
import { isMapping, keyOf, labelOf, refOf, type KubeObject, type ObjectRef } from '../../protocol/objects.js';
import { ANNOTATIONS } from '../../release/marks.js';
import { digestOf, type ReleaseRecord, type Revision } from '../../release/record.js';
import { ActionFailure } from '../model/errors.js';
import type { PlanIndex, PlanItem } from '../model/plan-index.js';
import type { Live, Observed } from './snapshot.js';

export interface Resolved {
  object: KubeObject;
  /** False if it holds a file that has yet to be captured. */
  isKnown: boolean;
}

type Fail = (cause: string) => never;

const GENERATED_LENGTH = 32;

/** The live Secrets, the Plan's own, and the steps' captured files that the late values of these objects are made from. */
export function sourcesOfValues(
  index: PlanIndex,
  objects: KubeObject[],
): { secrets: ObjectRef[]; planned: PlanItem[]; steps: Set<string> } {
  const planned = new Set<PlanItem>();
  const [secrets, steps, owners] = [new Map<string, ObjectRef>(), new Set<string>(), new Set(objects)];
  // A Set's iterator also visits what is added on the way.
  for (const owner of owners) {
    for (const [, value] of lateValuesOf(owner)) {
      if ('generate' in value) secrets.set(keyOf(owner), refOf(owner));
      if ('captured' in value) steps.add(value.captured.step);
      for (const ref of secretRefsIn(value).map((each) => secretOf(index, each))) {
        const item = index.items.get(keyOf(ref));
        if (item) planned.add(item);
        if (item) owners.add(item.object);
        else secrets.set(keyOf(ref), ref);
      }
    }
  }
  return { secrets: [...secrets.values()], planned: [...planned], steps };
}

/** Fills in the values that a Plan cannot spell out: captured files, other Secrets' values and passwords. */
export class Values {
  private readonly resolved = new Map<KubeObject, Resolved>();

  constructor(
    private readonly index: PlanIndex,
    private readonly record: ReleaseRecord,
    private readonly observed: Pick<Observed, 'live' | 'files'>,
  ) {}

  /** Throws `ActionFailure` if a value cannot be made. */
  resolve(source: KubeObject): Resolved {
    return remembered(this.resolved, source, () => {
      const late = lateValuesOf(source);
      const leftOut = late.filter(([, value]) => this.isMissingFile(value)).map(([key]) => key);
      const values = late
        .filter(([key]) => !leftOut.includes(key))
        .map(([key, value]) => [key, this.valueOf(source, key, value, [])] as const);
      const object = withValues(
        withoutKeys(source, leftOut),
        values.map(([key, value]) => [key, value ?? KNOWN_AFTER_DEPLOY]),
      );
      return {
        object: asStored(withVersions(object, versionsOf(source))),
        isKnown: values.every(([, v]) => v !== undefined),
      };
    });
  }

  /** Only an optional file can be missing from a capture that has been made. */
  private isMissingFile(value: LateValue): boolean {
    if (!('captured' in value)) return false;
    const files = this.observed.files.get(value.captured.step);
    return files !== undefined && !Object.hasOwn(files, value.captured.path);
  }

  private valueOf(owner: KubeObject, key: string, value: LateValue, via: LateValue[]): string | undefined {
    const fail: Fail = (cause) => {
      throw new ActionFailure({ object: labelOf(owner), cause: `${key}: ${cause}` });
    };
    if (via.includes(value)) fail('refers to itself');
    const follow = (ref: SecretRef): string | undefined => this.referredTo(ref, [...via, value], fail);
    if ('secretKeyRef' in value) return follow(value);
    if ('captured' in value) return this.rendered(value, follow, fail);
    const { length = GENERATED_LENGTH, version = 1 } = value.generate;
    const [id, live] = [passwordIdOf(keyOf(owner), key, version), this.observed.live.get(keyOf(owner))];
    const known = (versionIn(live, key) === version ? valueIn(live, key) : undefined) ?? this.record.passwords?.[id];
    return known ?? derivedPassword(this.record, id).slice(0, length);
  }

  private referredTo(reference: SecretRef, via: LateValue[], fail: Fail): string | undefined {
    const [ref, { key }] = [secretOf(this.index, reference), reference.secretKeyRef];
    const planned = this.index.items.get(keyOf(ref))?.object;
    const [, late] = (planned && lateValuesOf(planned).find(([each]) => each === key)) ?? [];
    if (this.index.standIns.has(keyOf(ref))) return undefined;
    if (planned && late) return this.valueOf(planned, key, late, via);
    const secret = planned ? asStored(planned) : this.observed.live.get(keyOf(ref));
    const value = valueIn(secret, key);
    if (value?.includes(KNOWN_AFTER_DEPLOY) && this.index.unknown.has(keyOf(ref))) return undefined;
    if (!secret && this.index.plan.spec.steps.some(({ isPostponed, onDestroy }) => isPostponed && !onDestroy))
      return undefined;
    return value ?? fail(`${labelOf(ref)} ${secret ? `has no key "${key}"` : 'does not exist'}`);
  }

  private rendered(
    { captured: { step, path, settings = {}, ...rendering } }: CapturedFile,
    follow: (ref: SecretRef) => string | undefined,
    fail: Fail,
  ): string | undefined {
    const filled = Object.entries(settings).map(([name, each]) => [name, isMapping(each) ? follow(each) : each]);
    const files = this.observed.files.get(step);
    if (!files || filled.some(([, value]) => value === undefined)) return undefined;
    try {
      const settings = Object.fromEntries(filled) as Record<string, string>;
      return renderTemplate(files[path] ?? fail(`${path} was not captured`), { ...rendering, settings });
    } catch (error) {
      if (error instanceof TemplateError) fail(`${path}: ${error.message}`);
      throw error;
    }
  }
}

/** The record's passwords, with those in live Secrets that the salt would not give again, or that are being rotated away. */
export function passwordsIn(record: ReleaseRecord, index: PlanIndex, live: Live): ReleaseRecord['passwords'] {
  const passwords = { ...record.passwords };
  const planned = objectsIn(index.plan).filter(isSecret);
  const generated = [
    ...Object.entries(record.objects).flatMap(([key, { generated = [] }]) =>
      generated.map((field) => [key, field] as const),
    ),
    ...planned.flatMap((secret) => versionsOf(secret).map(([field]) => [keyOf(secret), field] as const)),
  ];
  const coming = new Set(
    planned.flatMap((secret) =>
      versionsOf(secret).map(([field, version]) => passwordIdOf(keyOf(secret), field, version)),
    ),
  );
  for (const [key, field] of generated) {
    const [id, value] = [passwordIdOf(key, field, versionIn(live.get(key), field)), valueIn(live.get(key), field)];
    if (value && coming.has(id) && derivedPassword(record, id).startsWith(value)) delete passwords[id];
    else if (value) passwords[id] = value;
  }
  return Object.keys(passwords).length > 0 ? passwords : undefined;
}

/** Whether a Secret would get a generated value back that it has been rotated away from. */
export function returnsToRetiredValue(secret: KubeObject, live: KubeObject | undefined): boolean {
  return versionsOf(secret).some(([field, version]) => version < versionIn(live, field));
}

function versionsOf(secret: KubeObject): [field: string, version: number][] {
  return lateValuesOf(secret).flatMap(([field, value]): [string, number][] =>
    'generate' in value ? [[field, value.generate.version ?? 1]] : [],
  );
}

function passwordIdOf(secret: string, key: string, version: number): string {
  return `${secret}/${key}${version > 1 ? `@${version}` : ''}`;
}

/** The version is written with the value, so that no retry can take an old value for the new one. */
function withVersions(secret: KubeObject, all: [field: string, version: number][]): KubeObject {
  const versions = all.flatMap(([field, version]) => (version > 1 ? `${field}=${version}` : []));
  if (versions.length === 0) return secret;
  const annotations = { ...secret.metadata.annotations, [ANNOTATIONS.versions]: versions.join() };
  return { ...secret, metadata: { ...secret.metadata, annotations } };
}

function versionIn(secret: KubeObject | undefined, key: string): number {
  const versions = secret?.metadata.annotations?.[ANNOTATIONS.versions]?.split(',');
  return Number(versions?.find((each) => each.startsWith(`${key}=`))?.slice(key.length + 1) ?? 1);
}

/** Made from the salt, so that every attempt makes the same one, and a Secret that was deleted comes back as it was. */
function derivedPassword({ salt }: ReleaseRecord, id: string): string {
  return createHmac('sha512', salt)
    .update(id)
    .digest('base64')
    .replace(/[^A-Za-z0-9]/g, '');
}

function secretRefsIn(value: LateValue): SecretRef[] {
  if ('secretKeyRef' in value) return [value];
  return 'captured' in value ? Object.values(value.captured.settings ?? {}).filter((each) => isMapping(each)) : [];
}

function secretOf(
  { plan }: PlanIndex,
  { secretKeyRef: { name, namespace = plan.metadata.namespace } }: SecretRef,
): ObjectRef {
  return { apiVersion: 'v1', kind: 'Secret', name, namespace };
}

function valueIn(secret: KubeObject | undefined, key: string): string | undefined {
  const value = isMapping(secret?.data) ? secret.data[key] : undefined;
  return typeof value === 'string' ? Buffer.from(value, 'base64').toString() : undefined;
}

/** What a step's files depend on: what its objects run, and which paths are read. */
export function captureDigest({ salt }: ReleaseRecord, { objects, capture }: Step): string {
  return digestOf(salt, [objects.map(({ metadata, ...content }) => [metadata.name, content]), capture]);
}

/** Files are used again while their helper is the same. Of several revisions that have them, the last one counts. */
export function capturesFor(index: PlanIndex, record: ReleaseRecord, revisions: Revision[]): Revision['captures'] {
  const candidates = revisions.flatMap(({ captures }) => Object.values(captures));
  return Object.fromEntries(
    [...index.steps.values()].flatMap((step) => {
      const digest = step.capture && !step.isPostponed && captureDigest(record, step);
      const found = digest && candidates.findLast(({ from }) => from === digest);
      return found ? [[step.name, found]] : [];
    }),
  );
}

export function capturesOf({ revisions }: ReleaseRecord, revision: number): Revision['captures'] {
  return revisions.find(({ number }) => number === revision)?.captures ?? {};
}

/** Of two attempts that capture at once, the first counts. */
export function withCapture(
  record: ReleaseRecord,
  revision: number,
  step: string,
  capture: Revision['captures'][string],
): ReleaseRecord {
  const revisions = record.revisions.map((each) =>
    each.number === revision ? { ...each, captures: { [step]: capture, ...each.captures } } : each,
  );
  return { ...record, revisions };
}
