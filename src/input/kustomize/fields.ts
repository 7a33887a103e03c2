import { mapValues } from '../../collections.js';
import { refusal } from '../../plan/sourced.js';
import { isMapping } from '../../protocol/objects.js';
import type { Locate, Path } from '../../protocol/problems.js';
import type { Parameters } from '../parameters.js';

/** What kustomize makes of a file that it is pointed at. */
export interface Use {
  as: 'yaml' | 'env' | 'file';
  /** Whether a generator puts it into a Secret, where base64 hides placeholders from the worker. */
  isForSecret: boolean;
}

/** The fields that name files, in a kustomization or in the configuration of a built-in plugin. */
const FILE_FIELDS = new Map<unknown, Use['as']>([
  ...['resources', 'bases', 'components', 'crds', 'configurations', 'generators', 'transformers', 'validators']
    .concat('patches', 'patchesStrategicMerge', 'path', 'paths', 'targetFilePath')
    .map((field) => [field, 'yaml'] as const),
  ['envs', 'env'],
  ['env', 'env'],
  ['files', 'file'],
]);

/** A placeholder is text, so kustomize refuses one here. */
const TYPED_FIELDS = new Set<unknown>([
  'count',
  'disableNameSuffixHash',
  'immutable',
  'includeSelectors',
  'includeTemplates',
]);

export type Field =
  { role: 'typed' | 'yaml' | 'other' } | { role: 'literal'; isForSecret: boolean } | ({ role: 'path' } & Use);

/** Copies a configuration, with each text in it replaced by what `visit` makes of it. */
export function mapTexts(config: unknown, visit: (text: string, field: Field, path: Path) => unknown): unknown {
  const isSecretPlugin = isMapping(config) && config.kind === 'SecretGenerator';
  const copy = (value: unknown, path: Path): unknown => {
    if (typeof value === 'string') return visit(value, fieldAt(path, value, isSecretPlugin), path);
    if (Array.isArray(value)) return value.map((item, index) => copy(item, [...path, index]));
    if (!isMapping(value)) return value;
    return mapValues(value, (part, key) => copy(part, [...path, key]));
  };
  return copy(config, []);
}

function fieldAt(path: Path, text: string, isSecretPlugin: boolean): Field {
  const [name, parent] = path.filter((key) => typeof key === 'string').reverse();
  const isForSecret = isSecretPlugin || path[0] === 'secretGenerator';
  // The keys of labels and annotations are the user's own.
  if (/(labels|annotations|pairs)$/i.test(parent ?? '') && !name?.startsWith('include')) return { role: 'other' };
  if (name === 'literals') return { role: 'literal', isForSecret };
  if (TYPED_FIELDS.has(name)) return { role: 'typed' };
  const as = FILE_FIELDS.get(name);
  // Several of these fields also take YAML in place of a path.
  if (as && !/\n|: /.test(text)) return { role: 'path', as, isForSecret };
  return { role: as === 'yaml' || name === 'patch' ? 'yaml' : 'other' };
}

/** Something that a configMapGenerator or a secretGenerator reads. */
export interface Source {
  parameters: Parameters;
  isForSecret: boolean;
  /** Collects the texts that go into Secrets, with their parameters filled in. */
  secretTexts: string[];
  locate: Locate;
}

/** A ConfigMap's text reaches the worker as text, where it must not be filled in a second time. */
export function fillText(text: string, { parameters, isForSecret, secretTexts, locate }: Source): string {
  const filled = String(parameters.fill(text, locate));
  if (isForSecret) secretTexts.push(filled);
  return isForSecret ? filled : parameters.escape(filled);
}

/** kustomize drops one pair of quotes around a literal's value, which must not be the parameter's own. */
export function fillLiteral(literal: string, source: Source): string {
  if (fillText(literal, source) === literal) return literal;
  const [, key, value] = /^([^=]+)=(.*)$/s.exec(literal) ?? [];
  if (key === undefined || value === undefined) return fillText(literal, source);
  return `${fillText(key, source)}="${fillText(value.replace(/^(["'])(.*)\1$/s, '$2'), source)}"`;
}

export function fillEnv(text: string, source: Source): string {
  return text.replace(/^[^#\r\n][^\r\n]*/gm, (line) => {
    const filled = fillText(line, source);
    if (!/[\r\n]/.test(filled)) return filled;
    throw refusal(source.locate, 'an env file cannot hold a parameter with a line break; use "literals" or "files"');
  });
}

export function valuesOfEnv(text: string): string[] {
  return [...text.matchAll(/^[^#=\n]+=(.+)$/gm)].map(([, value = '']) => value);
}
