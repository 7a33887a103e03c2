import { groupBy } from '../collections.js';
import { isSecret } from '../plan/late-values.js';
import { labelOf, type KubeObject } from '../protocol/objects.js';
import { refuse } from '../protocol/problems.js';
import { dataOf, decoded, placeOf, withData, type FindSecret } from './generated-values.js';
import { objectsAmong, type ChartOutput } from './output.js';
import { chanceDigestsIn, hashesChance, Pattern, type ChanceLine } from './pattern.js';
import { marked, pinned } from './random-calls.js';
import type { Templates } from './templates.js';

// Under Helm, a password that a chart makes up without `lookup` changes with each upgrade, and its data no longer opens.
// Here it stays, or else the deploy is refused. A rendering with marks shows which values are such.

/** A value of a Secret that chance has a part in. */
interface MadeUp {
  secret: KubeObject;
  key: string;
  place: string;
  /** Both in base64. */
  rendered: string;
  live?: string;
  /** Without one, no mark shows in it, as in a private key or a password that is cut short. */
  pattern?: Pattern;
  lines: ChanceLine[];
}

const WORD = /^[\w+/=.-]+$/;
const TIME = /^[\dTZ.+-]+$/;
/** As text, or in base64. */
const [PEM, CERTIFICATE] = [/^(-----BEGIN |LS0tLS1CRUdJTi)/, /-----BEGIN CERTIFICATE|LS0tLS1CRUdJTiBDRVJUSUZJQ0FU/];

/** What an output of a chart has made up, beside the values that `find` gives for that. */
export class Passwords {
  private constructor(
    readonly templates: Templates,
    readonly output: ChartOutput,
    private readonly find: FindSecret,
    private readonly values: MadeUp[],
    /** A chart may refuse the marks. */
    private readonly withMarks?: ChartOutput,
  ) {}

  static async in(templates: Templates, output: ChartOutput, find: FindSecret): Promise<Passwords> {
    const withMarks = await marked(templates).renderUnlessRefused();
    const markedAt = new Map(valuesIn(withMarks).map(({ place, rendered }) => [place, rendered]));
    const makesCertificate = CERTIFICATE.test(JSON.stringify(output.documents));
    const values = valuesIn(output).map(async (value): Promise<MadeUp[]> => {
      const [asMarked = '', text] = [markedAt.get(value.place), decoded(value.rendered)];
      const pattern = Pattern.in(asMarked, value.rendered);
      // A certificate names hosts, and any key may be its own or its CA's.
      const isCredential = PEM.test(text) ? !makesCertificate : WORD.test(text) && !TIME.test(text);
      if (asMarked === value.rendered || !(pattern ?? isCredential)) return [];
      const live = dataOf(await find(value.secret))[value.key];
      const lines = pattern?.match(value.rendered, live) ?? [];
      return pattern && lines.length === 0 ? [] : [{ ...value, live, pattern, lines }];
    });
    return new Passwords(templates, output, find, (await Promise.all(values)).flat(), withMarks);
  }

  has(place: string): boolean {
    return this.values.some((each) => each.place === place);
  }

  /**
   * Renders the chart again, with each random call giving what it gave before, so that all that follows from it is right.
   * That cannot be done for a call that runs several times, as in a loop. Such passwords are what the result still has.
   */
  async pinned(edits: string[]): Promise<Passwords> {
    const sightings = this.values
      .toSorted((a, b) => Number(edits.includes(b.place)) - Number(edits.includes(a.place)))
      .flatMap((value) => value.lines.flatMap(({ results }) => results.map((result) => ({ ...result, value }))));
    const pins = [...groupBy(sightings, ({ mark }) => mark).values()].flatMap((alike) => {
      const source = alike.find(({ kept }) => kept !== undefined && !kept.includes('\n'));
      return source?.made && alike.every(({ made }) => made === source.made) ? [source] : [];
    });
    if (pins.length === 0) return this;

    const templates = pinned(this.templates, new Map(pins.map(({ mark, kept = '' }) => [mark, kept])));
    const output = await templates.renderUnlessRefused();
    // Someone may have chosen a password that the template changes, or does not quote.
    const now = new Map(valuesIn(output).map(({ place, rendered }) => [place, rendered]));
    const isExact = pins.every(({ mark, kept, value: { pattern, place, rendered } }) =>
      pattern
        ?.match(rendered, now.get(place))
        .some(({ results }) => results.some((each) => each.mark === mark && each.kept === kept)),
    );
    return output && isExact ? Passwords.in(templates, output, this.find) : this;
  }

  /** Gives a Secret as it should be after new input: as rendered, but with its passwords as they were. */
  keptThrough(edits: string[]): FindSecret {
    for (const value of this.values) {
      if (edits.includes(value.place) && !this.canTakeEdit(value))
        refuse(
          `${nameOf(value)} was edited, and the chart cannot take that value as it is; give it in the chart's values, or delete the Secret to get the earlier one back`,
        );
      if (isOutOfLine(value)) refuse(`${nameOf(value)} would lose what the chart generated for it; ${WAY_ON}`);
    }
    return (secret) => {
      const own = this.values.filter(({ key, place }) => place === placeOf(secret, key));
      const kept = own.map(({ key, rendered, live = rendered, pattern, lines }): [string, string] => [
        key,
        pattern?.withKept(rendered, lines) ?? live,
      ]);
      return Promise.resolve(withData(secret, Object.fromEntries(kept)));
    };
  }

  /** A password that was put into the output, and not pinned, is not the one that the chart has hashed. */
  requireNoHashOutsideSecrets(spared: ChartOutput): void {
    const kept = this.values.find(({ lines }) => lines.some((line) => line.kept !== undefined));
    if (!kept || !this.withMarks) return;
    const [asMarked = '', rendered = '', final = ''] = [this.withMarks, this.output, spared].map(outsideSecrets);
    if (hashesChance(asMarked) || chanceDigestsIn(rendered, asMarked).some((digest) => final.includes(digest)))
      refuse(`${nameOf(kept)} cannot be kept, since the chart hashes a new one outside its Secrets; ${WAY_ON}`);
  }

  /** Nothing that follows from a password follows an edit of it, unless it is pinned. */
  private canTakeEdit(edited: MadeUp): boolean {
    const made = edited.lines.flatMap(({ results }) => results.map((each) => each.made));
    const mayFollow = ({ pattern, lines }: MadeUp): boolean =>
      !pattern || lines.some((line) => line.hashesChance || line.results.some((each) => made.includes(each.made)));
    return (
      edited.lines.every(({ kept }) => kept !== undefined) &&
      !(made.length > 0 && this.values.some((other) => other !== edited && mayFollow(other)))
    );
  }
}

const WAY_ON = "give the passwords in the chart's values, or have the chart look them up";

/** A line that the cluster does not have is new, unless it is the hash of a password that stays. */
function isOutOfLine({ live, pattern, lines }: MadeUp): boolean {
  const isChanged = (line: ChanceLine): boolean =>
    line.hashesChance && line.kept === undefined && live !== undefined && Boolean(pattern?.hasAsManyLinesAs(live));
  return lines.some((line) => line.isAmbiguous || isChanged(line));
}

function valuesIn(output?: ChartOutput): Pick<MadeUp, 'secret' | 'key' | 'place' | 'rendered'>[] {
  return objectsAmong(output?.documents ?? [])
    .filter(isSecret)
    .flatMap((secret) =>
      Object.entries(dataOf(secret)).map(([key, rendered]) => ({ secret, key, place: placeOf(secret, key), rendered })),
    );
}

/** The checksums in annotations only restart pods. */
function outsideSecrets({ documents }: ChartOutput): string {
  const others = objectsAmong(documents).filter((each) => !isSecret(each));
  return JSON.stringify(others, (key, value: unknown) => (key === 'metadata' ? undefined : value));
}

function nameOf({ secret, key }: MadeUp): string {
  return `${key} of ${labelOf(secret)}`;
}
