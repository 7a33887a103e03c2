import { isUtf8 } from 'node:buffer';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { isSecret } from '../../plan/late-values.js';
import { MAX_BYTES } from '../../plan/limits.js';
import { fromDocument, refusal, within, type Sourced } from '../../plan/sourced.js';
import { decode, NOT_UTF8, parseDocuments, toYaml, UNKNOWN_TAG, type Document } from '../../plan/yaml/index.js';
import { isMapping, type KubeObject } from '../../protocol/objects.js';
import { asGiven, InvalidInput, type Locate } from '../../protocol/problems.js';
import type { Parameters } from '../parameters.js';
import { refuseIfBlank, unreadable, type Reader } from '../reader.js';
import { decrypt, isEncrypted, sopsFormatOf } from '../sops.js';
import { fillEnv, fillLiteral, fillText, mapTexts, valuesOfEnv, type Use } from './fields.js';

export const KUSTOMIZATIONS = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

const LATE = /\$?\$\{(steps|each)\.[\w.^-]+\}/g;
const WORD = /fwbegin(\d+)\.x-x_fwend/g;
const REMOTE = /^(git::|\w+:\/\/|[\w.-]+@[\w.-]+:|github\.com[/:])/;
const PINNED = /[?&](ref|version)=[0-9a-f]{40}(&|$)/;
const BROKEN_WORD = /fwbegin\d|fwend/;

export function kustomizationIn(folder: string): string | undefined {
  return KUSTOMIZATIONS.map((name) => join(folder, name)).find((path) => existsSync(path));
}

/**
 * The local files that a kustomization reads. Parameters are filled in first, so that kustomize acts on their
 * values.
 * What is missing or malformed is left for kustomize to name.
 */
export class Tree {
  /** By real path, with the new content of those that change. */
  private readonly files = new Map<string, string | Uint8Array | undefined>();
  /** The references that only a deploy can fill in, which kustomize sees as words that it can take for a name or a tag. */
  private readonly references: string[] = [];
  private readonly secretTexts: string[] = [];
  /** What it takes from a URL or another repository, unless that is pinned to a commit. */
  readonly remotes = new Set<string>();
  private readonly links = new Map<string, string>();

  constructor(
    private readonly reader: Reader,
    private readonly parameters: Parameters,
  ) {}

  get isChanged(): boolean {
    return [...this.files.values()].some((content) => content !== undefined);
  }

  async addFolder(folder: string): Promise<void> {
    const file = kustomizationIn(folder);
    if (file) await this.addFile(file, (content) => this.resolveYaml(content, file, folder, true));
  }

  /** Every file keeps its whole path below `root`, so that `..` leads where it did. */
  copyTo(root: string): string {
    const place = (path: string): string => {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      return join(root, path);
    };
    for (const [path, content] of this.files) {
      if (content === undefined) copyFileSync(path, place(path));
      else writeFileSync(place(path), content);
    }
    for (const [path, target] of [...this.links].sort()) {
      if (!existsSync(join(root, path))) symlinkSync(join(root, target), place(path));
    }
    return root;
  }

  /** Puts the references back. A Secret that holds one gets it as text, since base64 would hide it. */
  withReferences({ value, locate }: Sourced): Sourced {
    const json = JSON.stringify(value).replace(WORD, (word, at: string) => this.references[Number(at)] ?? word);
    if (this.references.length > 0 && BROKEN_WORD.test(json))
      throw refusal(locate, 'the kustomization takes an output or an item apart, which is not known until the deploy');
    const object = JSON.parse(json) as KubeObject;
    if (!isMapping(object) || !isSecret(object) || !isMapping(object.data)) return { value: object, locate };
    const texts = Object.entries(object.data).map(
      ([key, data]) => [key, Buffer.from(String(data), 'base64').toString()] as const,
    );
    // So does one whose value only looks like a placeholder, which in base64 would pass for a mistake.
    const isEscaped = (text: string): boolean =>
      this.parameters.escape(text) !== text && this.secretTexts.some((each) => each.includes(text));
    const late = Object.fromEntries(
      texts
        .filter(([, text]) => text.search(LATE) >= 0 || isEscaped(text))
        .map(([key, text]) => [key, this.parameters.escape(text)]),
    );
    if (Object.keys(late).length === 0) return { value: object, locate };
    const data = Object.fromEntries(Object.entries(object.data).filter(([key]) => !(key in late)));
    return { value: { ...object, data, stringData: { ...late, ...(object.stringData as object) } }, locate };
  }

  private withValues<T>(data: T, locate: Locate): T {
    const json = JSON.stringify(this.parameters.fillKnown(data, locate));
    const wordFor = (reference: string): string => `fwbegin${this.references.push(reference) - 1}.x-x_fwend`;
    return JSON.parse(json.replace(LATE, wordFor)) as T;
  }

  /** A value is filled into the parsed YAML, so that it stays one value. */
  private inlineWithValues(text: string, file: string, locate: Locate): string {
    const documents = text.includes('${') ? parseIfValid(Buffer.from(text), file) : [];
    return documents.map(({ value }) => toYaml(this.withValues(value, locate))).join('---\n') || text;
  }

  private async add(folder: string, name: string, use: Use): Promise<void> {
    // kustomize follows links before it applies `..`.
    const real = realpathSync(folder);
    const path = isAbsolute(name) ? name : join(real === resolve(folder) ? folder : real, name);
    if (!existsSync(path) && REMOTE.test(name)) return void (PINNED.test(name) || this.remotes.add(name));
    this.reader.witness?.reads(kustomizationIn(path) ?? path, asGiven);
    if (!existsSync(path)) return;
    if (statSync(path).isDirectory()) {
      this.follow(path);
      return this.addFolder(path);
    }
    await this.addFile(path, (content) =>
      use.as === 'yaml' ? this.resolveYaml(content, path, folder, false) : this.resolveSource(content, path, use),
    );
  }

  private async addFile(
    path: string,
    change: (content: Buffer) => Promise<string | Buffer | undefined>,
  ): Promise<void> {
    const real = this.follow(path);
    if (this.files.has(real)) return;
    this.files.set(real, undefined);
    try {
      const stats = statSync(real);
      if (stats.isFile() && stats.size <= MAX_BYTES) this.files.set(real, await change(readFileSync(real)));
    } catch (error) {
      throw unreadable(error, path, asGiven);
    }
  }

  private follow(path: string): string {
    const [absolute, real] = [resolve(path), realpathSync(path)];
    const written = join(realpathSync(dirname(absolute)), relative(dirname(absolute), absolute));
    for (const link of [absolute, written]) if (link !== real) this.links.set(link, real);
    return real;
  }

  private async resolveYaml(
    content: Buffer,
    file: string,
    folder: string,
    isKustomization: boolean,
  ): Promise<string | undefined> {
    refuseIfBlank(content, file);
    // Most files are plain manifests, which need not be parsed twice.
    if (!isKustomization && !/builtin|sops|[\s[{,]!|\uFFFD|\$\{(params|steps|each)\./.test(decode(content)))
      return undefined;
    const documents = parseIfValid(content, file);

    const isSecret = documents.some(({ value }) => isEncrypted(value));

    const found: [string, Use][] = [];
    const sourced = isSecret ? await this.reader.parse(content, file) : documents.map(fromDocument);
    const resolved = sourced.map(({ value, locate }) => {
      if (!isKustomization && !(isMapping(value) && value.apiVersion === 'builtin'))
        return this.withValues(value, locate);
      return mapTexts(value, (text, field, path) => {
        const at = within(locate, ...path);
        if (field.role === 'literal')
          return fillLiteral(text, {
            parameters: this.parameters,
            secretTexts: this.secretTexts,
            locate: at,
            ...field,
          });
        if (field.role === 'typed') return this.parameters.fill(text, at);
        if (field.role === 'yaml') return this.inlineWithValues(text, file, at);
        if (field.role !== 'path') return String(this.withValues(text, at));
        const filled = String(this.parameters.fill(text, at));
        found.push([field.as === 'file' ? filled.slice(filled.indexOf('=') + 1) : filled, field]);
        return filled;
      });
    });
    for (const [name, use] of found) await this.add(folder, name, use);

    const textOf = (values: unknown[]): string => values.map((value) => toYaml(value)).join('---\n');
    const text = textOf(resolved);
    return isSecret || text !== textOf(sourced.map(({ value }) => value)) ? text : undefined;
  }

  private async resolveSource(
    given: Buffer,
    file: string,
    { as, isForSecret }: Use,
  ): Promise<string | Buffer | undefined> {
    // A whole SOPS file in a ConfigMap is meant for a program that decrypts it.
    const format = as === 'file' && !isForSecret ? undefined : sopsFormatOf(decode(given), file);
    const content = format ? await decrypt(given, format, file) : given;
    const text = content.toString();
    if (format) this.reader.keepSecret(as === 'env' ? valuesOfEnv(text) : [text]);

    const source = {
      parameters: this.parameters,
      isForSecret,
      secretTexts: this.secretTexts,
      locate: ({ message }: { message: string }) => ({ file, message }),
    };
    const filled = isUtf8(content) ? (as === 'env' ? fillEnv : fillText)(text, source) : text;
    if (filled !== text) return filled;
    return format && content;
  }
}

/** kustomize reads a little YAML that kubectl does not, and would change a value that has a tag or is not UTF-8. */
function parseIfValid(content: Buffer, file: string): Document[] {
  try {
    return parseDocuments(content, file);
  } catch (error) {
    if (error instanceof InvalidInput && ![UNKNOWN_TAG, NOT_UTF8].some((cause) => error.message.includes(cause)))
      return [];
    throw error;
  }
}
