import { isSecret } from '../plan/late-values.js';
import { safeName, shortDigest } from '../plan/names.js';
import { HOOK_EVENTS, type HookEvent } from '../plan/schema.js';
import { isMapping, type KubeObject } from '../protocol/objects.js';

// What the annotations of Helm and Argo CD mean. The rest of Falsework gets that as typed data, from here.

const HELM_HOOK = 'helm.sh/hook';
const ARGO_HOOK = 'argocd.argoproj.io/hook';
const SYNC_WAVE = 'argocd.argoproj.io/sync-wave';

/** A hook of Helm 2, which Argo CD takes for an ordinary object and Helm 3 leaves out. */
const ORDINARY = 'crd-install';

const HELM_EVENTS = new Map<string, HookEvent[]>([
  ...HOOK_EVENTS.filter((event) => event !== 'sync').map((event): [string, HookEvent[]] => [event, [event]]),
  ['test-success', ['test']],
  ['test-failure', []],
]);
const ARGO_EVENTS = new Map<string, HookEvent[]>([
  ['presync', ['pre-install', 'pre-upgrade']],
  ['sync', ['sync']],
  ['postsync', ['post-install', 'post-upgrade']],
  ['predelete', ['pre-delete']],
  ['postdelete', ['post-delete']],
  ['skip', []],
]);

export const HOOK_WORDS = [...HELM_EVENTS.keys(), ...ARGO_EVENTS.keys()];

/** The field managers of the tools that a release is taken over from. */
export const PREDECESSORS = [
  'kubectl',
  'kubectl-client-side-apply',
  'kubectl-create',
  'kubectl-last-applied',
  'before-first-apply',
  'helm',
];

/** What other deploy tools' annotations say of an object. */
export interface ForeignMarks {
  isKept: boolean;
  /** It is deleted only if someone confirms that. */
  needsConfirmation: boolean;
  hook?: {
    isDeletedIfFailed: boolean;
    isDeletedIfSucceeded: boolean;
    /** Helm never deletes a hook's Secret, which may hold the only key to data that stays. */
    outlivesRelease: boolean;
  };
  /** The other tool's release that it is part of, and what a user who adopts it must know. */
  owner?: { label: string; warning: string };
}

export function foreignMarksOn(object: KubeObject): ForeignMarks {
  const isDeletedIf = (outcome: string): boolean =>
    listIn(object, `${HELM_HOOK}-delete-policy`).includes(`hook-${outcome}`) ||
    listIn(object, `${ARGO_HOOK}-delete-policy`).includes(`hook${outcome}`);
  const isHelmHook = listIn(object, HELM_HOOK).some((word) => word !== ORDINARY);
  const hasSyncOption = (value: string): boolean =>
    listIn(object, 'argocd.argoproj.io/sync-options').some((each) =>
      [`prune=${value}`, `delete=${value}`].includes(each),
    );
  const marks: ForeignMarks = {
    isKept: hasKeepPolicy(object) || hasSyncOption('false'),
    needsConfirmation: hasSyncOption('confirm'),
  };
  if (isHelmHook || listIn(object, ARGO_HOOK).length > 0)
    marks.hook = {
      isDeletedIfFailed: isDeletedIf('failed'),
      isDeletedIfSucceeded: isDeletedIf('succeeded'),
      outlivesRelease: isHelmHook && isSecret(object),
    };
  const { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': namespace = object.metadata.namespace } =
    object.metadata.annotations ?? {};
  if (name)
    marks.owner = {
      label: `the Helm release ${name}`,
      warning:
        `"helm uninstall ${name}" would still delete the objects adopted from it, until you make Helm forget it; ` +
        `for a chart, --retire-helm does that after the deploy, or else run: kubectl delete secret -n ${namespace} -l owner=helm,name=${name}`,
    };
  return marks;
}

export function hasKeepPolicy(object: KubeObject): boolean {
  return listIn(object, 'helm.sh/resource-policy').includes('keep');
}

/** A chart means what it means to Helm. Manifests may have been written for Argo CD too. */
export type Dialect = 'chart' | 'manifests';

export interface HookMarks {
  /** `sync` is for Argo CD's hooks that run beside their wave. */
  events: HookEvent[];
  unknownEvents: string[];
  weight: number;
  isArgos: boolean;
}

/** Where an object has both annotations, Argo CD reads its own, and Helm its own. */
export function hookMarksOn(object: KubeObject, dialect: Dialect): HookMarks | undefined {
  const [helm, argo] = [listIn(object, HELM_HOOK), listIn(object, ARGO_HOOK)];
  // Helm would create a delete hook of Argo CD's at install, which its author cannot have meant.
  const isArgos =
    argo.length > 0 &&
    (dialect === 'manifests' || (helm.length === 0 && argo.every((word) => word.endsWith('delete'))));
  const [words, known] = isArgos ? [argo, ARGO_EVENTS] : [helm, HELM_EVENTS];
  if (words.every((word) => word === ORDINARY && dialect === 'manifests')) return undefined;
  return {
    events: words.flatMap((word) => known.get(word) ?? []),
    unknownEvents: words.filter((word) => !known.has(word)),
    weight: numberIn(object, ...(isArgos || dialect === 'manifests' ? [SYNC_WAVE] : []), `${HELM_HOOK}-weight`),
    isArgos,
  };
}

export function syncWaveOf(object: KubeObject): number {
  return numberIn(object, SYNC_WAVE);
}

/** Whether a manifest, which need not be well-formed, has a say in the order of its step. */
export function hasOrderMarks(value: unknown): value is KubeObject {
  const annotations = isMapping(value) && isMapping(value.metadata) && value.metadata.annotations;
  return isMapping(annotations) && [HELM_HOOK, ARGO_HOOK, SYNC_WAVE].some((key) => key in annotations);
}

/** A retry must find the hook that the first attempt made, so `generateName` gives way to a name that repeats. */
export function withFixedNames(values: unknown[]): unknown[] {
  const taken = new Set<unknown>();
  return values.map((value) => {
    if (!hasOrderMarks(value) || !foreignMarksOn(value).hook) return value;
    const { generateName, ...metadata } = value.metadata as KubeObject['metadata'] & { generateName?: unknown };
    let { name } = metadata;
    for (let attempt = 0; typeof generateName === 'string' && !metadata.name && (!name || taken.has(name)); attempt++)
      name = safeName(`${generateName}${shortDigest(`${generateName}${attempt}`, 5)}`);
    taken.add(name);
    return name === metadata.name ? value : { ...value, metadata: { ...metadata, name } };
  });
}

/** The items of an annotation that is a list with commas, in lower case. */
function listIn({ metadata }: KubeObject, annotation: string): string[] {
  const words = String(metadata.annotations?.[annotation] ?? '').split(',');
  return words.map((word) => word.trim().toLowerCase()).filter(Boolean);
}

/** The first of these annotations that is a whole number, or else 0. */
function numberIn(object: KubeObject, ...annotations: string[]): number {
  return Number(annotations.flatMap((each) => listIn(object, each)).find((text) => /^[-+]?\d+$/.test(text)) ?? 0);
}
