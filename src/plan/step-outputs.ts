import { isMapping } from '../protocol/objects.js';
import type { Path, Problem } from '../protocol/problems.js';
import { KNOWN_AFTER_DEPLOY } from './late-values.js';
import { isScript } from './leftovers.js';
import { bytesOf, SizeLimit } from './limits.js';
import type { Step } from './schema.js';
import { suggestion } from './suggest.js';
import { stepPath } from './validate.js';

/** The values of outputs, by `STEP.NAME`. */
export type OutputValues = Record<string, unknown>;

/** `${steps.STEP.NAME}`. While modules are read, carets say how many Plans further out the step is. */
export const REFERENCE = /(\$?)\$\{steps\.(\^*[\w.-]+)\.([\w-]+)\}/g;
/** Stands in a user's own text while a Plan is composed, so that the text is not taken for a reference. */
const INERT = '${\u{F0000}steps.';
/** Kubernetes allows only text in these. */
const TEXT_FIELDS = ['data', 'stringData', 'labels', 'annotations', 'args', 'command'];

export function hasReference(text: unknown): boolean {
  return typeof text === 'string' && text.search(REFERENCE) >= 0;
}

/** Every string of some data, changed. Parts that do not change keep their identity. */
function mapText<T>(data: T, change: (text: string, path: Path) => unknown, path: Path = []): T {
  if (typeof data === 'string') return (data.includes('steps.') ? change(data, path) : data) as T;
  if (!isMapping(data) && !Array.isArray(data)) return data;
  const entries: [string | number, unknown][] = Array.isArray(data) ? [...data.entries()] : Object.entries(data);
  const changed = entries.map(([key, value]) => [key, mapText(value, change, [...path, key])] as const);
  if (changed.every(([, value], at) => value === entries[at]?.[1])) return data;
  return (Array.isArray(data) ? changed.map(([, value]) => value) : Object.fromEntries(changed)) as T;
}

/** For what a user sets from outside a Plan, which is text and never a reference. */
export function asPlainText<T>(data: T): T {
  return mapText(data, (text) => text.replaceAll('${steps.', INERT));
}

/** For the parameters that a Plan gives its module. */
export function seenFromModule<T>(data: T): T {
  return mapText(data, (text) => text.replace(REFERENCE, '$1$${steps.^$2.$3}'));
}

/** For a module's steps, which become `prefix.*`. Other steps than `declaring` have no outputs, so that is text. */
export function seenFromParent<T>(data: T, prefix: string, declaring: ReadonlySet<string>): T {
  const rename = (match: string, escape: string, step: string, name: string): string => {
    if (step.startsWith('^')) return `${escape}\${steps.${step.slice(1)}.${name}}`;
    return declaring.has(step) ? `${escape}\${steps.${prefix}.${step}.${name}}` : match;
  };
  return mapText(data, (text) => text.replace(REFERENCE, rename));
}

/** The step that declares each output, by `STEP.NAME`. */
export function outputIdsOf(steps: Step[]): Map<string, string> {
  return new Map(
    steps.flatMap(({ name, outputs = {} }) => Object.keys(outputs).map((output) => [`${name}.${output}`, name])),
  );
}

/** Makes each step need those whose outputs it uses, and checks that those exist. */
export function linkOutputs(
  steps: Step[],
  skipped: ReadonlySet<string>,
): { steps: Step[]; problems: Problem[]; warnings: Problem[] } {
  const [problems, warnings]: [Problem[], Problem[]] = [[], []];
  const byName = new Map(steps.map((step) => [step.name, step]));
  const ids = outputIdsOf(steps);
  const linked = steps.map((step, index) => {
    const needs = new Set(step.needs);
    const check = (text: string, path: Path): string => {
      const at = { path: [...stepPath(step, index), ...path] };
      for (const [, escape, from = '', name = ''] of text.matchAll(REFERENCE)) {
        const declared = Object.keys(byName.get(from)?.outputs ?? {});
        if (escape) continue;
        if (skipped.has(from))
          problems.push({ ...at, message: `uses an output of step "${from}", whose "when" is false` });
        else if (declared.length === 0) {
          const hint = suggestion(`${from}.${name}`, ids.keys());
          const isMeant = hint || byName.has(from) || (ids.size > 0 && !isScript(text));
          const message = `no step "${from}" declares outputs, so nothing fills in \${steps.${from}.${name}}${hint}`;
          (isMeant ? problems : warnings).push({ ...at, message });
        } else if (!declared.includes(name))
          problems.push({ ...at, message: `step "${from}" has no output "${name}"${suggestion(name, declared)}` });
        else if (isIdentity(path))
          problems.push({ ...at, message: 'must be known before the deploy, so it cannot use an output' });
        // A destroy runs none of the other steps. It uses the values that the last deploy recorded.
        else if (!step.onDestroy) needs.add(from);
      }
      // What was the user's own text is now escaped, where it would otherwise be filled in.
      return text.replaceAll(
        new RegExp(`\\$\\{\u{F0000}steps\\.([\\w.-]*)(\\}?)`, 'gu'),
        (_, id: string, end: string) => `${end && ids.has(id) ? '$' : ''}\${steps.${id}${end}`,
      );
    };
    const checked = mapText(step, check);
    return needs.size > step.needs.length ? { ...checked, needs: [...needs] } : checked;
  });
  return { steps: linked, problems, warnings };
}

/** Fills in the outputs that are known. Alone a reference keeps its type, except where Kubernetes allows only text. */
export function fillOutputs<T>(
  data: T,
  ids: ReadonlyMap<string, string>,
  values: OutputValues,
  limit?: SizeLimit,
): { filled: T; used: string[]; isKnown: boolean } {
  const used = new Set<string>();
  const valueOf = (id: string): unknown => {
    used.add(id);
    limit?.add(bytesOf(values[id]), ['spec', 'steps']);
    return Object.hasOwn(values, id) ? values[id] : KNOWN_AFTER_DEPLOY;
  };
  const asText = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));
  const fill = (text: string, path: Path): unknown => {
    const whole = text.slice('${steps.'.length, -1);
    const mustBeText = TEXT_FIELDS.includes(String(path.at(-2))) || path.at(-3) === 'env';
    if (text === `\${steps.${whole}}` && ids.has(whole) && !mustBeText) return valueOf(whole);
    return text.replace(REFERENCE, (match, escape: string, step: string, name: string) => {
      if (!ids.has(`${step}.${name}`)) return match;
      return escape ? match.slice(1) : asText(valueOf(`${step}.${name}`));
    });
  };
  const filled = ids.size > 0 ? mapText(data, fill) : data;
  return { filled, used: [...used], isKnown: [...used].every((id) => Object.hasOwn(values, id)) };
}

/** The fields of a step that say which objects and steps it has to do with. */
function isIdentity(path: Path): boolean {
  const inObject = path[0] === 'objects' && /^(apiVersion|kind|metadata\.name(space)?)$/.test(path.slice(2).join('.'));
  return inObject || path.join('.') === 'chart.releaseName' || path[0] === 'outputs' || path.includes('secretKeyRef');
}
