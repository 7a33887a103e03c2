import { decoded } from './generated-values.js';

/** Two marks for each call, which have no character in common. They are valid base64, so that they may stand in `data`. */
export const MARKINGS = [
  (call: number): string => `madeup${String(call).padStart(6, '0')}`,
  (call: number): string => `chance${999_999 - call}`,
] as const;
export const SALTED = { start: 'madeuphash', end: 'endofhash' };

const MARK = /^(madeup|chance)\d{6}$/i;
const TOKEN = /(madeuphash.*?endofhash|(?:madeup|chance)\d{6})/i;
/** The length of a key varies, so its body counts as one word, of one line. */
const PEM_BODY = /(?<=-----BEGIN [A-Z ]+-----)[^-]+(?=-----END)/;
const LINE = new RegExp(`(?<=^|\\n)(?:${PEM_BODY.source}|[^\\n])*`, 'g');
const BCRYPT = /\$2[aby]\$/;
const WORD = new RegExp(`(${PEM_BODY.source}|[A-Za-z0-9+/]+)`);
/** A chart may encode a value before it encodes it for the Secret. */
const DEPTHS = [0, 1, 2];

/** A piece of a line that is the same each time, a call's result, a salted hash of what is given, or chance otherwise. */
interface Part {
  kind: 'literal' | 'mark' | 'salted' | 'derived';
  text: string;
}

/** Stands for a line of which there is no telling what follows from the input. No real line has this form. */
const OBSCURE: Part[] = [
  { kind: 'derived', text: '' },
  { kind: 'literal', text: SALTED.end },
];

/** A line of a Secret's value that chance has a part in. */
export interface ChanceLine {
  at: number;
  /** What chance gave now, and what it must have given for the cluster's line. Without a mark, it may be a hash. */
  results: { mark?: string; made: string; kept?: string }[];
  /** The line that the cluster has in its place. */
  kept?: string;
  /** There is no telling which of the cluster's lines that is. */
  isAmbiguous: boolean;
}

/** Where chance has a part in a Secret's value, as two renderings with different marks show. Values are in base64. */
export class Pattern {
  private constructor(
    private readonly depth: number,
    private readonly lines: Part[][],
  ) {}

  static between(first: string, second: string): Pattern {
    const depth = DEPTHS.find((each) => TOKEN.test(peeled(first, each))) ?? 1;
    const [ours = [], theirs = []] = [first, second].map((value) => linesIn(peeled(value, depth)));
    // A chart may print a map's keys in any order.
    const lines = ours.map((line, at) => partsOf(line, theirs.includes(line) ? line : (theirs[at] ?? '')));
    return new Pattern(depth, lines);
  }

  /** Finds the lines of a real rendering in the value that the cluster has. */
  match(rendered: string, live?: string): ChanceLine[] {
    const [ours, theirs] = [this.linesOf(rendered), live === undefined ? [] : this.linesOf(live)];
    return this.lines.flatMap((parts, at) => {
      if (!parts.some(isChance)) return [];
      const fits = (text: string): boolean => textsOf(parts, text) !== undefined;
      const [alike, candidates] = [ours.filter(fits), theirs.filter(fits)];
      const isAmbiguous = !fits(ours[at] ?? '') || (candidates.length > 0 && candidates.length !== alike.length);
      const kept = isAmbiguous ? undefined : candidates[ours.slice(0, at).filter(fits).length];
      const [now, then] = [ours[at], kept].map((text) => (text === undefined ? undefined : textsOf(parts, text)));
      const results = parts.flatMap((part, index) => {
        const mark = part.kind === 'mark' ? part.text.toLowerCase() : undefined;
        return isChance(part) ? { mark, made: now?.[index] ?? '', kept: then?.[index] } : [];
      });
      return { at, results, kept, isAmbiguous };
    });
  }

  /** A rendered value, with those of its lines that the cluster has as they are there. */
  withKept(rendered: string, lines: ChanceLine[]): string {
    const text = this.linesOf(rendered).map((line, at) => lines.find((each) => each.at === at)?.kept ?? line);
    return wrapped(text.join('\n'), this.depth);
  }

  linesOf(value: string): string[] {
    const text = peeled(value, this.depth);
    return this.lines.length > 1 ? linesIn(text) : [text];
  }
}

/** Whether a marked text has a salted hash of what a random call gave. */
export function hashesChance(marked: string): boolean {
  return marked.split(TOKEN).some((text) => text.startsWith(SALTED.start) && /madeup\d{6}/i.test(text));
}

function linesIn(text: string): string[] {
  return text.match(LINE) ?? [];
}

function isChance({ kind }: Part): boolean {
  return kind === 'mark' || kind === 'derived';
}

function partsOf(first: string, second: string): Part[] {
  const [ours = [], theirs = []] = [first, second].map((line) =>
    line.split(TOKEN).flatMap((text, index) => (index % 2 ? text : text.split(WORD).filter(Boolean))),
  );
  if (ours.length !== theirs.length || (first !== second && BCRYPT.test(first))) return OBSCURE;
  return ours.map((text, index) => {
    if (text !== theirs[index]) return { kind: MARK.test(text) ? 'mark' : 'derived', text };
    return { kind: text.startsWith(SALTED.start) ? 'salted' : 'literal', text };
  });
}

/** What stands for each part, if the line has their form. */
function textsOf(parts: Part[], line: string): string[] | undefined {
  const texts: string[] = [];
  let from = 0;
  for (const [index, { kind, text }] of parts.entries()) {
    const to = kind === 'literal' ? from + text.length : endOfGap(line, from, parts.slice(index + 1));
    if (to <= from || to > line.length || (kind === 'literal' && !line.startsWith(text, from))) return undefined;
    texts.push(line.slice(from, to));
    from = to;
  }
  return from === line.length ? texts : undefined;
}

function endOfGap(line: string, from: number, rest: Part[]): number {
  const next = rest.findIndex(({ kind }) => kind !== 'literal');
  const literal = (next < 0 ? rest : rest.slice(0, next)).map(({ text }) => text).join('');
  return next < 0 ? line.length - literal.length : line.indexOf(literal, from + 1);
}

function peeled(value: string, depth: number): string {
  return depth === 0 ? value : peeled(decoded(value), depth - 1);
}

function wrapped(text: string, depth: number): string {
  return depth === 0 ? text : wrapped(Buffer.from(text).toString('base64'), depth - 1);
}
