import { asJson, groupBy, mapValues } from '../collections.js';
import { foreignMarksOn } from '../helm/annotations.js';
import { depthsOf } from '../plan/graph.js';
import { isSecret } from '../plan/late-values.js';
import { shortDigest } from '../plan/names.js';
import { withSteps } from '../plan/phases.js';
import type { HookEvent, Phase, Plan, Rendering, Step } from '../plan/schema.js';
import { fillOutputs } from '../plan/step-outputs.js';
import { isMapping, type KubeObject } from '../protocol/objects.js';
import { ANNOTATIONS } from './marks.js';
import { DEFAULT_KEEP_REVISIONS, RECORD_FORMAT, type ReleaseRecord, type Revision, type StoredPlan } from './record.js';

// The one place that knows what older versions of Falsework stored. All else reads today's format only.

type OldRecord = Omit<ReleaseRecord, 'format' | 'revisions'> & {
  format: number;
  revisions: (Revision & { hookPods?: string[] })[];
  /** Of an open Rollout. */
  pin?: { idPrefix: string; input?: string };
};

/** 0.1.0 and 0.2.0 made a chain of steps of each step with hooks, and told its links by their names. */
type Link = Step & {
  rendered?: Rendering & {
    step: string;
    links: string[];
    /** How many of its own step's objects, counted from the end, came from its templates. */
    ownObjects: number;
    source?: { files: Record<string, string>; values: Record<string, unknown>[]; isRequired?: boolean };
  };
};

const RUN_OF_ROLLOUT = /^[^.]+\.([^.]+)\.rollout\.[0-9a-f]{12}\./;
const LINK = /^(.+?)\.(gate|crds|wave\.-?\d+|(sync|test|(?:pre|post)-(?:install|upgrade|rollback|delete))\.\d+)$/;

/** Nothing for a format from the future. */
export function upgradeRecord(record: OldRecord): ReleaseRecord | undefined {
  if (record.format !== 1 && record.format !== 2)
    return record.format === RECORD_FORMAT ? (record as ReleaseRecord) : undefined;
  const { pin, ...rest } = record;
  const { revisions, outputs = {} } = record;
  const failed = revisions.slice(revisions.findLastIndex(({ outcome }) => outcome === 'succeeded') + 1);
  const pods = failed.flatMap(({ hookPods = [] }) => hookPods).map((key) => [key, { done: ['some spec'] }]);
  const ids = new Map(Object.keys(outputs).map((id) => [id, id]));
  return {
    ...rest,
    format: RECORD_FORMAT,
    revisions: revisions.map(({ hookPods, ...revision }) => {
      const [, rollout] = RUN_OF_ROLLOUT.exec(revision.run.workflowId) ?? [];
      return rollout ? { ...revision, partOf: `rollout/${rollout}` } : revision;
    }),
    ...(pin?.input && { pins: [{ idPrefix: pin.idPrefix, input: pin.input }] }),
    // Neither was recorded. These are the guesses that lose nothing.
    ...(revisions.length > DEFAULT_KEEP_REVISIONS + 1 && { keepRevisions: revisions.length }),
    objects: mapValues(record.objects, (entry) =>
      isSecret(entry) && !entry.generated ? { ...entry, mayBeMadeUp: true } : entry,
    ),
    jobs: { ...(Object.fromEntries(pods) as ReleaseRecord['jobs']), ...record.jobs },
    fixed: record.fixed.map((each) => ({ ...each, value: String(fillOutputs(each.value, ids, outputs).filled) })),
  };
}

export function upgradePlan(stored: StoredPlan): StoredPlan {
  if (stored.format === RECORD_FORMAT) return stored;
  // 0.1.0 marked no hook, and ran each as a step of its own.
  const steps = stored.plan.spec.steps.map((step) => {
    const hook = LINK.exec(step.name)?.[3] as HookEvent | undefined;
    return hook && step.run === 'always' ? { hook, ...step } : step;
  });
  return { ...stored, format: RECORD_FORMAT, plan: withSteps(stored.plan, joined(steps)) };
}

/** An input that a client of 0.2.0 has rendered. It is not validated yet. */
export function upgradeInput(resource: unknown): unknown {
  const steps = isMapping(resource) && isMapping(resource.spec) && resource.spec.steps;
  if (!Array.isArray(steps) || !steps.every(isMapping)) return resource;
  const outer = steps.map((step) => (step.plan ? { ...step, plan: upgradeInput(step.plan) } : step));
  const hasChains =
    steps.some(({ hook, rendered }) => hook ?? rendered) && steps.every(({ name }) => typeof name === 'string');
  const links = (): Link[] => outer.map((step) => ({ needs: [], objects: [], ...step }) as unknown as Link);
  return withSteps(resource as Plan, hasChains ? joined(links()) : (outer as Step[]));
}

/** Whether a rendering was made from this input. The workers of 0.2.0 left a chart's schemas out of the digest. */
export function isRenderingOf({ digest }: Rendering, files: Record<string, string>, values: unknown[]): boolean {
  const withoutSchemas = Object.entries(files).filter(([path]) => !path.endsWith('values.schema.json'));
  return [files, Object.fromEntries(withoutSchemas)].some(
    (each) => digest === shortDigest(JSON.stringify([each, values]), 32),
  );
}

function joined(steps: Link[]): Step[] {
  const stemOf = ({ name }: Link): string => LINK.exec(name)?.[1] ?? name;
  const chains = new Map(
    [...groupBy(steps, stemOf)].filter(([, links]) => links.some(({ hook, rendered }) => hook ?? rendered)),
  );
  const owners = new Map([...chains].flatMap(([owner, links]) => links.map(({ name }) => [name, owner])));
  return steps.flatMap((link) => {
    const name = owners.get(link.name) ?? link.name;
    const chain = chains.get(name);
    if (chain && chain[0] !== link) return [];
    const needs = (chain ?? [link]).flatMap((each) => each.needs).map((need) => owners.get(need) ?? need);
    return { ...(chain ? stepOf(name, chain) : link), needs: [...new Set(needs)].filter((need) => need !== name) };
  });
}

function stepOf(name: string, links: [Link, ...Link[]]): Step {
  const { namespace, forEach, readiness, timeout, grace, replace, ignore, writtenAt } = links[0];
  const shared = {
    name,
    needs: [],
    objects: [],
    namespace,
    forEach,
    readiness,
    timeout,
    grace,
    replace,
    ignore,
    writtenAt,
  };
  const main = links.find((link) => link.name === name);
  const { rendered, ...own }: Link = main ?? shared;
  const { approval, waitFor } = links.find((link) => link.name === `${name}.gate`) ?? own;
  const chart = links.find(({ rendered }) => rendered)?.rendered;
  const written = own.objects.length - (main ? (chart?.ownObjects ?? 0) : 0);

  const depths = depthsOf(links);
  const phases = links.map(({ name: link, objects, hook, run, temporary, onDestroy, waitFor }): Phase => {
    const order = depths.get(link) ?? 0;
    if (link === name) return { name: '', order, objects: objects.slice(written) };
    return { name: link.slice(name.length + 1), order, objects, hook, run, temporary, onDestroy, waitFor };
  });
  if (!main) phases.push({ name: '', order: links.length, objects: [] });
  const step: Step = { ...own, approval, waitFor, objects: own.objects.slice(0, written), phases };
  if (chart) {
    const { releaseName, namespace, digest, revision, revisionOffset, isUpgrade, output, source } = chart;
    // With forEach, the output has placeholders where today's has the items.
    step.rendering = {
      releaseName,
      namespace,
      digest,
      revision,
      revisionOffset,
      isUpgrade,
      output: forEach ? undefined : output,
    };
    step.chart = source && { name, releaseName, files: source.files, valuesOfFiles: source.values };
    step.isPostponed = source?.isRequired;
  }
  return asJson(step);
}

/**
 * 0.1.0 stored no output of a chart. This finds what it made of a document among the objects that it deployed, which
 * have a namespace and a mark added. It held only the hooks that it ran.
 */
export function asDeployedAmong(deployed: KubeObject[], object: KubeObject): KubeObject | undefined {
  const { name, namespace, annotations } = object.metadata;
  const found = deployed.find(
    ({ kind, metadata }) =>
      kind === object.kind &&
      metadata.name === name &&
      (!namespace || !metadata.namespace || metadata.namespace === namespace),
  );
  if (!found) return foreignMarksOn(object).hook && object;
  const { [ANNOTATIONS.keep]: mark, ...others } = found.metadata.annotations ?? {};
  const own = mark && !annotations?.[ANNOTATIONS.keep] ? others : found.metadata.annotations;
  const metadata = { ...object.metadata, ...found.metadata, namespace, annotations: own };
  return asJson({ ...found, metadata });
}
