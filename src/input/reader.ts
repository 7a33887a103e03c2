import { createReadStream, readFileSync, statSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { getSystemErrorMap } from 'node:util';
import { maskOf } from '../engine/model/mask.js';
import { MAX_BYTES, MAX_OBJECTS, SizeLimit, TOO_LARGE, TOO_MANY } from '../plan/limits.js';
import { flattenLists, fromDocument, fromRendering, refusal, type Sourced } from '../plan/sourced.js';
import { decode, parseDocuments } from '../plan/yaml/index.js';
import { asGiven, InvalidInput, messageOf, unlessRefused, type Locate, type Problem } from '../protocol/problems.js';
import { decrypt, isEncrypted, revealedBy } from './sops.js';

export const STDIN = '<stdin>';

/** What {@link peek} has taken from a pipe, until a Reader asks for it. */
const readAhead = new Map<string, Uint8Array>();

/** The content of a file or of `-`, which is then still there to be read. Nothing for a folder, or a file that cannot be read. */
export async function peek(path: string): Promise<Uint8Array | undefined> {
  const stats = path === '-' ? undefined : await stat(path).catch(() => undefined);
  const read = (): Promise<Uint8Array> => new Reader().content(path, asGiven);
  if (stats?.isFile()) return read().catch(unlessRefused);
  if (path === '-' || stats?.isFIFO()) readAhead.set(path, await read());
  return readAhead.get(path);
}

/** Is told what an input is made from, and may refuse it. */
export interface Witness {
  /** Before a file is read, or all of a folder. */
  reads(path: string, namedAt: Locate): void;
  /** Before a chart's folder is packaged. */
  packages(folder: string, namedAt: Locate): Promise<void>;
  /** For what may change while the files stay the same. The digest is empty if that cannot be fetched alone. */
  fetches(what: string, digest: string | (() => Promise<string>)): Promise<void>;
}

/** Reads all of one input, so it is here that the limits on the whole are kept and the warnings are gathered. */
export class Reader {
  readonly warnings: Problem[] = [];
  /** The values that SOPS files held. */
  readonly decrypted = new Set<string>();
  readonly limit = new SizeLimit();
  private bytes = 0;
  private objects = 0;

  constructor(readonly witness?: Witness) {}

  get isPastLimits(): boolean {
    return this.bytes > MAX_BYTES || this.objects > MAX_OBJECTS || this.limit.hasTooManySteps;
  }

  /** `namedAt` is where the user named the file, which is the place to blame if it cannot be read. */
  async file(file: string, namedAt: Locate): Promise<Sourced[]> {
    return this.parse(await this.content(file, namedAt), file);
  }

  async manifests(file: string, namedAt: Locate): Promise<Sourced[]> {
    const content = await this.content(file, namedAt);
    refuseIfBlank(content, file);
    return this.objectsIn(await this.parse(content, file));
  }

  async content(file: string, namedAt: Locate): Promise<Uint8Array> {
    const ahead = readAhead.get(file);
    if (ahead) {
      readAhead.delete(file);
      this.charge(ahead.length, file);
      return ahead;
    }
    if (file === '-') return this.drain(process.stdin, STDIN);
    this.witness?.reads(file, namedAt);
    try {
      const stats = statSync(file);
      if (stats.isFile()) this.charge(stats.size, file);
      // Thousands of small files are read several times faster without the thread pool.
      return stats.isFile() ? readFileSync(file) : await this.drain(createReadStream(file), file);
    } catch (error) {
      throw unreadable(error, file, namedAt);
    }
  }

  async stdin(): Promise<Sourced[]> {
    return this.parse(await this.content('-', asGiven), STDIN);
  }

  async parse(content: string | Uint8Array, file?: string): Promise<Sourced[]> {
    const documents = parseDocuments(content, file);
    for (const { warnings } of documents) this.warnings.push(...warnings);
    if (!documents.some(({ value }) => isEncrypted(value))) return documents.map(fromDocument);

    const plain = parseDocuments(await decrypt(content, /^\s*\{/.test(decode(content)) ? 'json' : 'yaml', file), file);
    this.keepSecret(
      revealedBy(
        plain.map(({ value }) => value),
        documents.map(({ value }) => value),
      ),
    );
    // Places are those of the file that the user can open.
    return plain.map((document, index) => fromDocument({ ...(documents[index] ?? document), value: document.value }));
  }

  keepSecret(values: string[]): void {
    for (const value of values) this.decrypted.add(value);
  }

  /** For a refusal that may quote what was decrypted, as those of Helm and kustomize do. */
  mask(text: string): string {
    return maskOf([...this.decrypted])(text);
  }

  /** The objects that a program made of `file`. */
  rendered(content: Uint8Array, file: string): Sourced[] {
    this.charge(content.length, file);
    const documents = parseDocuments(content, `${file} (rendered)`);
    return this.objectsIn(documents.map(fromDocument)).map(({ value }) => fromRendering(value, file));
  }

  objectsIn(documents: Sourced[]): Sourced[] {
    const objects = flattenLists(documents);
    const firstTooMany = objects[Math.max(0, MAX_OBJECTS - this.objects)];
    this.objects += objects.length;
    if (firstTooMany) throw refusal(firstTooMany.locate, TOO_MANY);
    return objects;
  }

  /** A Plan was counted when it was read, but is not one of its own objects. */
  discount(): void {
    this.objects--;
  }

  /** A pipe has no size, and may have no end. */
  private async drain(stream: AsyncIterable<Buffer | string>, file: string): Promise<Uint8Array> {
    const chunks: Buffer[] = [];
    for await (const chunk of stream) {
      this.charge(chunk.length, file);
      chunks.push(Buffer.from(chunk));
    }
    return Buffer.concat(chunks);
  }

  charge(bytes: number, file: string): void {
    this.bytes += bytes;
    if (this.bytes > MAX_BYTES) throw new InvalidInput([{ file, message: TOO_LARGE }]);
  }
}

export function unreadable(error: unknown, path: string, namedAt: Locate): InvalidInput {
  if (error instanceof InvalidInput) return error;
  const [, cause = messageOf(error)] = getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0) ?? [];
  return refusal(namedAt, `cannot read ${path}: ${cause}`);
}

/** Most likely the program that was to write a manifest failed, and going on would prune what the file held. */
export function refuseIfBlank(content: Uint8Array, file: string): void {
  if (!/\S/.test(decode(content)))
    throw new InvalidInput([{ file, message: 'is empty; if it is meant to be, remove it or put a comment in it' }]);
}
