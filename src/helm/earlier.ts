import { asStored, isSecret } from '../plan/late-values.js';
import type { Lookup, Step } from '../plan/schema.js';
import { inNamespace, keyOf, type KubeObject } from '../protocol/objects.js';
import { foreignMarksOn } from './annotations.js';
import type { ClusterView } from './cluster-view.js';
import { overwritesAmong, placeOf, type FindSecret } from './generated-values.js';
import { decodeOutput, objectsAmong, type ChartOutput } from './output.js';

/** What a chart made and saw in the last revision that had it, and what has become of that. */
export class EarlierRendering {
  readonly output?: ChartOutput;
  private readonly objects: KubeObject[];
  private edited?: Promise<string[]>;

  constructor(
    readonly step: Step,
    private readonly namespace: string,
  ) {
    const { output } = step.rendering ?? {};
    this.output = output ? decodeOutput(output) : undefined;
    this.objects = objectsAmong(this.output?.documents ?? []).map((each) => inNamespace(each, namespace));
  }

  /** Charts look up their own Secrets to keep their passwords. */
  ownSecret(lookup: Lookup): KubeObject | undefined {
    return this.objects.find((each) => isSecret(each) && isAskedFor(lookup, each));
  }

  /** A deletion is drift, and must not cost the password of the data that stays. A hook may be gone by design. */
  restored(secret: KubeObject | undefined): KubeObject | undefined {
    const own = secret && this.objects.find((each) => keyOf(each) === keyOf(inNamespace(secret, this.namespace)));
    return own && !foreignMarksOn(own).hook ? asStored(own) : undefined;
  }

  restoredIn(view: ClusterView): ClusterView {
    return view.disguised((lookup, found) => found ?? this.restored(this.ownSecret(lookup)));
  }

  /** The cluster as it was before its Secrets were made. */
  hiddenIn(view: ClusterView): ClusterView {
    return view.disguised((lookup, found) => (this.ownSecret(lookup) ? undefined : found));
  }

  /** The places in its Secrets that someone has given another value. `output` stands in for one that was not stored. */
  edits(live: FindSecret, output = this.output): Promise<string[]> {
    return (this.edited ??= overwritesAmong(objectsAmong(output?.documents ?? []), live).then((all) =>
      all.flatMap(({ secret, keys }) => keys.map((key) => placeOf(secret, key))),
    ));
  }

  /** Whether it was told otherwise of anything but its own Secrets. */
  hadOtherAnswers(lookups: Lookup[]): boolean {
    return lookups.some((now) => now.answer !== this.asked(now)?.answer && !this.ownSecret(now));
  }

  /** Whether it read other data from another's Secret or ConfigMap. A salted value does not show that it follows from such. */
  hadOtherData(lookups: Lookup[]): boolean {
    return lookups.some((now) => {
      const { data = now.data } = this.asked(now) ?? {};
      return data !== now.data && !this.objects.some((own) => isAskedFor(now, own));
    });
  }

  private asked({ path }: Lookup): Lookup | undefined {
    return this.step.rendering?.lookups?.find((each) => each.path === path);
  }
}

/** The object names its namespace. */
export function isAskedFor({ apiVersion, kind, namespace, name }: Lookup, object: KubeObject): boolean {
  const { metadata } = object;
  return (
    object.apiVersion === apiVersion &&
    object.kind === kind &&
    metadata.name === name &&
    metadata.namespace === namespace
  );
}
