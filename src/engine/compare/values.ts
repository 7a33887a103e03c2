import { createHmac } from 'node:crypto';
import { isSecret, KNOWN_AFTER_DEPLOY, lateValuesOf, withoutKeys, withValues } from '../../plan/late-values.js';
import type { CapturedFile, LateValue, SecretRef } from '../../plan/schema.js';
import { renderTemplate, TemplateError } from '../../plan/template.js';
import { isMapping, keyOf, labelOf, refOf, type KubeObject, type ObjectRef } from '../../protocol/objects.js';
import { remembered } from '../batches.js';
import { Failure } from '../errors.js';
import type { Scene } from './scene.js';

export interface Resolved {
  object: KubeObject;
  /** False if it holds a file that has yet to be captured. */
  isKnown: boolean;
}

const GENERATED_LENGTH = 32;

/** Fills in the values that a Plan cannot spell out: captured files, other Secrets' values and passwords. */
export class Values {
  private readonly resolved = new Map<KubeObject, Promise<Resolved>>();
  private readonly secrets = new Map<string, Promise<KubeObject | undefined>>();
  private readonly files = new Map<string, Promise<Record<string, string>>>();

  constructor(private readonly scene: Scene) {}

  resolve(source: KubeObject): Promise<Resolved> {
    return remembered(this.resolved, source, async () => {
      const values: [string, string | undefined][] = [];
      const leftOut: string[] = [];
      for (const [key, value] of lateValuesOf(source)) {
        if (await this.isMissingFile(value)) leftOut.push(key);
        else values.push([key, await this.valueOf(source, key, value, [])]);
      }
      const object = withValues(
        withoutKeys(source, leftOut),
        values.map(([key, value]) => [key, value ?? KNOWN_AFTER_DEPLOY]),
      );
      return { object: isSecret(object) ? encoded(object) : object, isKnown: values.every(([, v]) => v !== undefined) };
    });
  }

  /** Only an optional file can be missing from a capture that has been made. */
  private async isMissingFile(value: LateValue): Promise<boolean> {
    if (!('captured' in value)) return false;
    const files = await this.filesOf(value.captured.step);
    return files !== undefined && !Object.hasOwn(files, value.captured.path);
  }

  private async filesOf(step: string): Promise<Record<string, string> | undefined> {
    const digest = this.scene.captures[step]?.files;
    return digest ? remembered(this.files, digest, () => this.scene.session.store.get(digest)) : undefined;
  }

  private async valueOf(
    owner: KubeObject,
    key: string,
    value: LateValue,
    via: LateValue[],
  ): Promise<string | undefined> {
    const fail = (cause: string): never => {
      throw new Failure({ object: labelOf(owner), cause: `${key}: ${cause}` });
    };
    if (via.includes(value)) fail('refers to itself');
    const follow = (ref: SecretRef): Promise<string | undefined> => this.referredTo(ref, [...via, value], fail);
    if ('secretKeyRef' in value) return follow(value);
    if ('captured' in value) return this.rendered(value, follow, fail);
    // Derived, so that every attempt makes the same one, and a Secret that was deleted comes back as it was.
    const derived = createHmac('sha512', this.scene.record.salt)
      .update(`${keyOf(owner)}/${key}`)
      .digest('base64');
    const password = derived.replace(/[^A-Za-z0-9]/g, '').slice(0, value.generate.length ?? GENERATED_LENGTH);
    return valueIn(await this.liveSecret(refOf(owner)), key) ?? password;
  }

  private async referredTo(
    { secretKeyRef: { name, key } }: SecretRef,
    via: LateValue[],
    fail: (cause: string) => never,
  ): Promise<string | undefined> {
    const ref = { apiVersion: 'v1', kind: 'Secret', name, namespace: this.scene.session.release.namespace };
    const planned = this.scene.index.items.get(keyOf(ref))?.object;
    const [, late] = (planned && lateValuesOf(planned).find(([each]) => each === key)) ?? [];
    if (planned && late) return this.valueOf(planned, key, late, via);
    const secret = planned ? encoded(planned) : await this.liveSecret(ref);
    return valueIn(secret, key) ?? fail(`${labelOf(ref)} ${secret ? `has no key "${key}"` : 'does not exist'}`);
  }

  private async rendered(
    { captured: { step, path, settings = {}, ...rendering } }: CapturedFile,
    follow: (ref: SecretRef) => Promise<string | undefined>,
    fail: (cause: string) => never,
  ): Promise<string | undefined> {
    const filled: Record<string, string> = {};
    let isKnown = true;
    for (const [name, setting] of Object.entries(settings)) {
      const value = typeof setting === 'string' ? setting : await follow(setting);
      if (value === undefined) isKnown = false;
      else filled[name] = value;
    }
    const files = await this.filesOf(step);
    if (!files || !isKnown) return undefined;
    try {
      return renderTemplate(files[path] ?? fail(`${path} was not captured`), { ...rendering, settings: filled });
    } catch (error) {
      if (error instanceof TemplateError) fail(`${path}: ${error.message}`);
      throw error;
    }
  }

  private liveSecret(ref: ObjectRef): Promise<KubeObject | undefined> {
    return remembered(this.secrets, keyOf(ref), () => this.scene.session.kube.get(ref));
  }
}

function valueIn(secret: KubeObject | undefined, key: string): string | undefined {
  const value = isMapping(secret?.data) ? secret.data[key] : undefined;
  return typeof value === 'string' ? Buffer.from(value, 'base64').toString() : undefined;
}

/** The server does not track who wrote `stringData`, so a key dropped from it would never go. */
function encoded(secret: KubeObject): KubeObject {
  const { stringData, ...rest } = secret;
  if (!isMapping(stringData)) return secret;
  const data = { ...(secret.data as object) } as Record<string, unknown>;
  const malformed: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(stringData)) {
    if (typeof value === 'string' || value === null) data[key] = Buffer.from(value ?? '').toString('base64');
    else malformed[key] = value;
  }
  return { ...rest, data, ...(Object.keys(malformed).length > 0 && { stringData: malformed }) };
}
