import { groupBy } from '../collections.js';
import { isSecret } from '../plan/late-values.js';
import { labelOf, type KubeObject } from '../protocol/objects.js';
import { Certificates } from './certificates.js';
import { dataOf, decoded, placeOf, SHORTEST_TRACED, withData, type FindSecret } from './generated-values.js';
import { objectsAmong, type ChartOutput } from './output.js';
import { hashesChance, Pattern, type ChanceLine } from './pattern.js';
import { marked, pinned } from './random-calls.js';
import type { Templates } from './templates.js';

// Under Helm, a password that a chart makes up without `lookup` changes with each upgrade, and its data no longer opens.
// Here it stays, or else the deploy is refused.

/** A value of a Secret that chance has a part in. */
interface MadeUp {
  secret: KubeObject;
  key: string;
  place: string;
  /** Both in base64. */
  rendered: string;
  live?: string;
  /** A private key has none, and is kept whole. */
  pattern?: Pattern;
  lines: ChanceLine[];
}

const DIGEST = /[0-9a-f]{40,}/g;

/** What an output of a chart has made up, beside the values that `find` gives for that. */
export class Passwords {
  private constructor(
    readonly templates: Templates,
    readonly output: ChartOutput,
    private readonly find: FindSecret,
    private readonly values: MadeUp[],
    private readonly withMarks: ChartOutput,
  ) {}

  static async in(templates: Templates, output: ChartOutput, find: FindSecret): Promise<Passwords> {
    // If a chart refuses the marks, two plain renderings still show what differs by chance.
    const [first = output, second = output] = await Promise.all(
      marked(templates).map(async (each) => (await each.renderUnlessRefused()) ?? templates.render()),
    );
    const [inFirst, inSecond] = [byPlace(first), byPlace(second)];
    const certificates = new Certificates(output, first);
    const values = valuesIn(output).map(async (value): Promise<MadeUp[]> => {
      const [one = '', other = ''] = [inFirst.get(value.place), inSecond.get(value.place)];
      if (one === other) return [];
      const [live, text] = [dataOf(await find(value.secret))[value.key], decoded(value.rendered)];
      const isCertified = certificates.concern(text);
      if (text.startsWith('-----BEGIN ') && !isCertified) return [{ ...value, live, lines: [] }];
      const pattern = Pattern.between(one, other);
      // Beside a certificate or its key, only marks tell a password.
      const lines = pattern
        .match(value.rendered, live)
        .filter(({ results }) => !isCertified || results.some(({ mark }) => mark));
      return lines.length > 0 ? [{ ...value, live, pattern, lines }] : [];
    });
    return new Passwords(templates, output, find, (await Promise.all(values)).flat(), first);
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
      .flatMap((value) => resultsOf(value).flatMap(({ mark, ...result }) => (mark ? { ...result, mark, value } : [])));
    const pins = [...groupBy(sightings, ({ mark }) => mark).values()].flatMap((alike) => {
      const source = alike.find(({ kept }) => kept !== undefined && !kept.includes('\n'));
      return source?.made && alike.every(({ made }) => made === source.made) ? [source] : [];
    });
    if (pins.length === 0) return this;

    const templates = pinned(this.templates, new Map(pins.map(({ mark, kept = '' }) => [mark, kept])));
    const output = await templates.renderUnlessRefused();
    if (!output) return this;
    // Someone may have chosen a password that the template changes, or does not quote.
    const now = byPlace(output);
    const isExact = pins.every(({ mark, kept, value: { pattern, place, rendered } }) =>
      pattern
        ?.match(rendered, now.get(place))
        .some(({ results }) => results.some((each) => each.mark === mark && each.kept === kept)),
    );
    return isExact ? Passwords.in(templates, output, this.find) : this;
  }

  /** Gives a Secret as it should be after new input: as rendered, but with its passwords as they were. */
  readonly kept: FindSecret = (secret) => {
    const own = this.values.filter(({ key, place }) => place === placeOf(secret, key));
    const kept = own.map(({ key, rendered, live = rendered, pattern, lines }): [string, string] => [
      key,
      pattern?.withKept(rendered, lines) ?? live,
    ]);
    return Promise.resolve(withData(secret, Object.fromEntries(kept)));
  };

  /** Why `kept` would lose a password, or part it from what follows from it. */
  losses(edits: string[]): string[] {
    return this.values.flatMap((value) => {
      if (edits.includes(value.place) && !this.canTakeEdit(value))
        return `${nameOf(value)} was edited, and the chart cannot be made to go by that value; delete the Secret to get the earlier one back`;
      return this.isLost(value)
        ? `${nameOf(value)} has changed around what the chart generated, which would be lost`
        : [];
    });
  }

  /** A password that was put into the output, and not pinned, is not the one that the chart has hashed. */
  mismatchesIn(spared: ChartOutput): string[] {
    const kept = this.values.find(({ lines }) => lines.some((line) => line.kept !== undefined));
    const [asMarked = '', rendered = '', final = ''] = [this.withMarks, this.output, spared].map(outsideSecrets);
    const isNew = (digest: string): boolean => !asMarked.includes(digest) && final.includes(digest);
    const isHashed = hashesChance(asMarked) || rendered.match(DIGEST)?.some(isNew);
    return kept && isHashed
      ? [`${nameOf(kept)} cannot be kept, since the chart hashes a new one outside its Secrets`]
      : [];
  }

  /** Nothing that follows from a password follows an edit of it, unless it is pinned. */
  private canTakeEdit(edited: MadeUp): boolean {
    const made = resultsOf(edited).map((each) => each.made);
    const others = this.values.filter((other) => other !== edited).flatMap(resultsOf);
    const mayFollow = made.length > 0 && others.some((each) => !each.mark || made.includes(each.made));
    return !mayFollow && edited.lines.every(({ kept }) => kept !== undefined);
  }

  /** A line that the cluster lacks loses nothing if it is only added, or repeats values that are kept whole. */
  private isLost({ live, rendered, pattern, lines }: MadeUp): boolean {
    if (live === undefined || !pattern) return false;
    const after = pattern.linesOf(pattern.withKept(rendered, lines));
    const isAddition = pattern.linesOf(live).every((line) => after.includes(line));
    const whole = this.values
      .filter((each) => each.live !== undefined && each.lines.length === 1 && each.lines[0]?.kept !== undefined)
      .map((each) => decoded(each.rendered));
    const isRepeated = ({ results }: ChanceLine): boolean =>
      results.every(({ made }) => made.length >= SHORTEST_TRACED && whole.includes(made));
    return lines.some((line) => line.isAmbiguous || (line.kept === undefined && !isAddition && !isRepeated(line)));
  }
}

function resultsOf({ lines }: MadeUp): ChanceLine['results'] {
  return lines.flatMap(({ results }) => results);
}

function valuesIn({ documents }: ChartOutput): Pick<MadeUp, 'secret' | 'key' | 'place' | 'rendered'>[] {
  return objectsAmong(documents)
    .filter(isSecret)
    .flatMap((secret) =>
      Object.entries(dataOf(secret)).map(([key, rendered]) => ({ secret, key, place: placeOf(secret, key), rendered })),
    );
}

function byPlace(output: ChartOutput): Map<string, string> {
  return new Map(valuesIn(output).map(({ place, rendered }) => [place, rendered]));
}

/** The checksums in annotations only restart pods. */
function outsideSecrets({ documents }: ChartOutput): string {
  const others = objectsAmong(documents).filter((each) => !isSecret(each));
  return JSON.stringify(others, (key, value: unknown) => (key === 'metadata' ? undefined : value));
}

function nameOf({ secret, key }: MadeUp): string {
  return `${key} of ${labelOf(secret)}`;
}
