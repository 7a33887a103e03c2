import { z } from 'zod';
import type { KubeObject } from '../../protocol/objects.js';
import { formatPath, messageOf, type Path } from '../../protocol/problems.js';
import { DURATION_PATTERN, toMilliseconds } from '../../protocol/text.js';
import { containersOf, type Pod } from './pod.js';

/** `pods` goes on a Namespace, and the others on a pod. */
export const ANNOTATIONS = {
  readyAfter: 'sandbox.falsework.dev/ready-after',
  fail: 'sandbox.falsework.dev/fail',
  exitCode: 'sandbox.falsework.dev/exit-code',
  logs: 'sandbox.falsework.dev/logs',
  terminationMessage: 'sandbox.falsework.dev/termination-message',
  hold: 'sandbox.falsework.dev/hold',
  stopAfter: 'sandbox.falsework.dev/stop-after',
  files: 'sandbox.falsework.dev/files',
  commands: 'sandbox.falsework.dev/commands',
  pods: 'sandbox.falsework.dev/pods',
} as const;

const duration = z.string().regex(DURATION_PATTERN, 'expected a duration such as 2s').transform(toMilliseconds);
const pattern = z.string().transform((source, context) => {
  try {
    return new RegExp(source);
  } catch (error) {
    context.addIssue(messageOf(error));
    return z.NEVER;
  }
});

const Settings = z
  .strictObject({
    readyAfter: duration,
    fail: z.enum(['crash', 'exit', 'pull', 'never-ready']),
    exitCode: z.int().min(0).max(255),
    logs: z.string(),
    terminationMessage: z.string(),
    hold: z.boolean(),
    stopAfter: duration,
    files: z.record(z.string(), z.string().nullable()),
    commands: z.array(
      z.strictObject({ match: pattern, exitCode: z.int().min(0).max(255).default(1), output: z.string().optional() }),
    ),
  })
  .partial();
const Rule = Settings.extend({ match: pattern, image: pattern.optional() });

/** An entry of a Namespace's `sandbox.falsework.dev/pods`. */
export type PodRule = z.input<typeof Rule>;

/** How a pod was told to behave. Durations are in milliseconds. */
export type Behaviour = z.output<typeof Settings> & {
  /** The container that is slow or fails. */
  container: string;
  /** Why the annotations could not be read. */
  problem?: string;
};

const WRITTEN_AS_JSON = ['exitCode', 'hold', 'files', 'commands', 'pods'];

/** The first rule of the namespace that matches applies, and the pod's own annotations override it. */
export function behaviourOf(pod: Pod, namespace: KubeObject | undefined): Behaviour {
  const first = pod.spec.containers[0]?.name ?? '';
  try {
    const own: Record<string, unknown> = {};
    for (const key of Settings.keyof().options) {
      const value = read<unknown>(pod, key, Settings.shape[key]);
      if (value !== undefined) own[key] = value;
    }
    for (const { match, image, ...settings } of read(namespace, 'pods', z.array(Rule)) ?? []) {
      const candidates = [...pod.spec.containers, ...containersOf(pod)];
      const container = candidates.find((each) => image?.test(each.image ?? '') ?? true)?.name;
      if (container && match.test(pod.metadata.name)) return { ...settings, ...own, container };
    }
    return { ...own, container: first };
  } catch (error) {
    return { container: first, problem: messageOf(error) };
  }
}

function read<T>(object: KubeObject | undefined, key: keyof typeof ANNOTATIONS, schema: z.ZodType<T>): T | undefined {
  const text = object?.metadata.annotations?.[ANNOTATIONS[key]];
  if (text === undefined) return undefined;
  try {
    return schema.parse(WRITTEN_AS_JSON.includes(key) ? JSON.parse(text) : text);
  } catch (error) {
    const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
    const place = `annotation ${ANNOTATIONS[key]}${formatPath((issue?.path ?? []) as Path)}`;
    throw new Error(`${place}: ${messageOf(issue ?? error)}`, { cause: error });
  }
}
