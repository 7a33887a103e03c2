import { groupBy, mapConcurrently, mapValues } from '../collections.js';
import { isSecret } from '../plan/late-values.js';
import type { KubeObject } from '../protocol/objects.js';
import { dataOf, decoded, placeOf, type FindSecret } from './generated-values.js';
import { objectsAmong, type ChartOutput } from './output.js';
import { IN_TEMPLATES_FOLDER, type ChartInput } from './template.js';
import type { Templates } from './templates.js';

// Under Helm, a password that a chart makes up without `lookup` changes with each upgrade, and its data no longer opens.
// Putting the old one into the output would leave its hashes wrong. So the call that made it is made to give it again.

const RANDOM_FUNCTION = /(?<![\w.$])(rand(AlphaNum|Alpha|Numeric|Ascii|Bytes)|uuidv4)\b/g;
/** It is valid base64, since a chart may put a result straight into `data`. */
const MARK = /^madeup\d{6}$/;

/** A value of a Secret that is the result of one call, and nothing else. */
interface Password {
  mark: string;
  place: string;
  /** What the call has to give for the Secret to stay as it is. */
  result?: string;
  /** In base64. */
  kept?: string;
}

export interface Pinned {
  templates: Templates;
  output: ChartOutput;
  /** The places of its passwords, also of those that could not be pinned. They follow from no input. */
  passwords: Set<string>;
}

/** Renders a chart again, such that its passwords are those in the Secrets that `find` gives. */
export async function pinPasswords(templates: Templates, output: ChartOutput, find: FindSecret): Promise<Pinned> {
  const found = await mapConcurrently(templates.inputs, async (input) => {
    const passwords = await passwordsOf(templates, input, find);
    const pins = pinnable(passwords);
    const results = new Map(pins.map(({ mark, result }) => [mark, JSON.stringify(result)]));
    return { passwords, pins, input: withResults(input, (mark) => results.get(mark)) };
  });
  const passwords = new Set(found.flatMap((each) => each.passwords.map(({ place }) => place)));
  const pins = found.flatMap((each) => each.pins);
  const pinned = templates.with(found.map(({ input }) => input));
  const again = pins.length > 0 ? await pinned.renderUnlessRefused() : undefined;
  // Someone may have chosen a password that the template does not quote.
  const values = new Map(valuesIn(again).map(({ place, value }) => [place, value]));
  const isExact = again && pins.every(({ place, kept }) => values.get(place) === kept);
  return isExact ? { templates: pinned, output: again, passwords } : { templates, output, passwords };
}

/** Has each call give a mark of its own, and sees where the marks turn up. */
async function passwordsOf(templates: Templates, input: ChartInput, find: FindSecret): Promise<Password[]> {
  const marked = withResults(input, (mark) => `\`${mark}\``);
  if (Object.entries(input.files).every(([path, content]) => marked.files[path] === content)) return [];
  const values = valuesIn(await templates.with([marked]).renderUnlessRefused());
  const passwords = values.map(async ({ secret, key, place, value }): Promise<Password[]> => {
    const asCalled = MARK.test(value) ? String : decoded;
    if (!MARK.test(asCalled(value))) return [];
    const kept = dataOf(await find(secret))[key];
    return [{ mark: asCalled(value), place, kept, result: kept && asCalled(kept) }];
  });
  return (await Promise.all(passwords)).flat();
}

/** A call in a loop or in a helper may have made several, and can give only one. */
function pinnable(passwords: Password[]): Password[] {
  return [...groupBy(passwords, ({ mark }) => mark).values()]
    .filter((alike) => alike.every(({ result }) => result && result === alike[0].result && !result.includes('\n')))
    .flat();
}

/** Replaces the random calls that `literalFor` has a result for. Each call has the same mark every time. */
function withResults(input: ChartInput, literalFor: (mark: string) => string | undefined): ChartInput {
  let calls = 0;
  const replaced = (name: string): string => {
    const literal = literalFor(`madeup${String(calls++).padStart(6, '0')}`);
    if (literal === undefined) return name;
    // It gives its first argument, and drops the length that follows.
    return name === 'uuidv4' ? `(coalesce ${literal})` : `coalesce ${literal}`;
  };
  const files = mapValues(input.files, (content, path) => {
    const text = IN_TEMPLATES_FOLDER.test(path) ? decoded(content) : '';
    const changed = text.replace(RANDOM_FUNCTION, replaced);
    return changed === text ? content : Buffer.from(changed).toString('base64');
  });
  return { ...input, files };
}

function valuesIn(output?: ChartOutput): { secret: KubeObject; key: string; place: string; value: string }[] {
  return objectsAmong(output?.documents ?? [])
    .filter(isSecret)
    .flatMap((secret) =>
      Object.entries(dataOf(secret)).map(([key, value]) => ({ secret, key, place: placeOf(secret, key), value })),
    );
}
