import { decoded } from './generated-values.js';

/** It is valid base64, since a chart may put a call's result straight into `data`. */
export const markOf = (call: number): string => `madeup${String(call).padStart(6, '0')}`;
export const SALTED = { start: 'madeuphash', end: 'endofhash' };

const MARK = /madeup\d{6}/i;
const TOKEN = /(madeuphash.*?endofhash|madeup\d{6})/i;
const DIGEST = /[0-9a-f]{40,}/g;
/** A chart may encode a value before it encodes it for the Secret. */
const DEPTHS = [0, 1, 2];

/** A line of a Secret's value that a random call has a part in. */
export interface ChanceLine {
  at: number;
  /** What each call gave now, and what it must have given for the line that the cluster has. */
  results: { mark: string; made: string; kept?: string }[];
  /** The line that the cluster has in its place. */
  kept?: string;
  /** It hashes what a call gave. */
  hashesChance: boolean;
  /** The cluster has lines like it, but not as many, so there is no telling which is which. */
  isAmbiguous: boolean;
}

/** A Secret's value as a chart renders it when its random calls give marks. All values are in base64. */
export class Pattern {
  private constructor(
    private readonly depth: number,
    private readonly lines: string[],
  ) {}

  static in(marked: string, rendered: string): Pattern | undefined {
    const texts = DEPTHS.map((depth) => withDigestsMarked(peeled(marked, depth), peeled(rendered, depth)));
    const depth = texts.findIndex((text) => TOKEN.test(text));
    return depth < 0 ? undefined : new Pattern(depth, texts[depth]?.split('\n') ?? []);
  }

  /** Finds the lines of a real rendering in the value that the cluster has. */
  match(rendered: string, live?: string): ChanceLine[] {
    const [ours, theirs] = [this.linesOf(rendered), live === undefined ? [] : this.linesOf(live)];
    return this.lines.flatMap((line, at) => {
      if (!MARK.test(line)) return [];
      const parts = line.split(TOKEN);
      const [literals, tokens] = [parts.filter((_, index) => index % 2 === 0), parts.filter((_, index) => index % 2)];
      const fits = (text: string): boolean => gapsIn(text, literals) !== undefined;
      const [alike, candidates] = [ours.filter(fits), theirs.filter(fits)];
      const isAmbiguous = candidates.length > 0 && (candidates.length !== alike.length || !fits(ours[at] ?? ''));
      const kept = isAmbiguous ? undefined : candidates[ours.slice(0, at).filter(fits).length];
      const [now, then] = [ours[at], kept].map((text) => gapsIn(text ?? '', literals));
      const results = tokens.flatMap((token, index) =>
        isSalted(token) ? [] : { mark: token.toLowerCase(), made: now?.[index] ?? '', kept: then?.[index] },
      );
      return { at, results, kept, isAmbiguous, hashesChance: tokens.some(hashesChance) };
    });
  }

  hasAsManyLinesAs(value: string): boolean {
    return this.linesOf(value).length === this.lines.length;
  }

  /** A rendered value, with those of its lines that the cluster has as they are there. */
  withKept(rendered: string, lines: ChanceLine[]): string {
    const text = this.linesOf(rendered).map((line, at) => lines.find((each) => each.at === at)?.kept ?? line);
    return wrapped(text.join('\n'), this.depth);
  }

  private linesOf(value: string): string[] {
    const text = peeled(value, this.depth);
    return this.lines.length > 1 ? text.split('\n') : [text];
  }
}

/** Whether a marked text has a salted hash of what a random call gave. */
export function hashesChance(marked: string): boolean {
  return marked.split(TOKEN).some((part) => isSalted(part) && MARK.test(part));
}

/** The digests in a text that another rendering of it does not have. */
export function chanceDigestsIn(text: string, other: string): string[] {
  return (text.match(DIGEST) ?? []).filter((digest) => !other.includes(digest));
}

function withDigestsMarked(marked: string, rendered: string): string {
  const token = SALTED.start + markOf(0) + SALTED.end;
  return chanceDigestsIn(marked, rendered).reduce((text, digest) => text.replace(digest, token), marked);
}

function isSalted(token: string): boolean {
  return token.toLowerCase().startsWith(SALTED.start);
}

/** What stands between the literals, if the text has that form. */
function gapsIn(text: string, [head = '', ...rest]: string[]): string[] | undefined {
  if (!text.startsWith(head)) return undefined;
  const gaps: string[] = [];
  let from = head.length;
  for (const [index, literal] of rest.entries()) {
    const to = index === rest.length - 1 ? text.length - literal.length : text.indexOf(literal, from + 1);
    if (to <= from || !text.startsWith(literal, to)) return undefined;
    gaps.push(text.slice(from, to));
    from = to + literal.length;
  }
  return gaps;
}

function peeled(value: string, depth: number): string {
  return depth === 0 ? value : peeled(decoded(value), depth - 1);
}

function wrapped(text: string, depth: number): string {
  return depth === 0 ? text : wrapped(Buffer.from(text).toString('base64'), depth - 1);
}
