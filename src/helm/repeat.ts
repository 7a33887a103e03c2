import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { objectsOf } from '../plan/phases.js';
import type { Step } from '../plan/schema.js';
import { asDeployedAmong } from '../release/upgrade.js';
import type { EarlierRendering } from './earlier.js';
import { differsOnlyByChance } from './generated-values.js';
import type { ChartOutput } from './output.js';
import { Passwords } from './passwords.js';
import type { Spared, Templates } from './templates.js';

/** A chart that prints the time shows that only if its renderings are this far apart. */
const CLOCK_TICK_MS = 1000;

/**
 * The earlier output, if the chart would make it again but for what it makes up. `templates` have the files, values and
 * `.Release` that it had. With `wasInstall`, it has kept values that were in the cluster before it.
 */
export async function repeatOf(
  earlier: EarlierRendering,
  templates: Templates,
  wasInstall: boolean,
): Promise<Spared | undefined> {
  const asThen = async (output: ChartOutput): Promise<Spared> =>
    wasInstall ? templates.sparing(output, templates.live, true) : { output, warnings: [] };

  const rendered = await templates.renderUnlessRefused();
  if (!rendered) return undefined;
  if (earlier.hadOtherData(templates.lookups))
    return isDeepStrictEqual(earlier.output?.documents, rendered.documents)
      ? { output: rendered, warnings: [] }
      : undefined;

  const { output: first, warnings } = await asThen(rendered);
  const output = earlier.output ?? asDeployedBy(earlier.step, first);
  if (isDeepStrictEqual(output.documents, first.documents)) return { output, warnings };
  // A password that someone has changed since must not be put back. Only an upgrade would look it up.
  const edits = await earlier.edits(templates.live, output);
  if (edits.length > 0) {
    if (!templates.state.isUpgrade) return undefined;
    const passwords = await Passwords.in(templates, rendered, templates.live);
    if (edits.some((place) => passwords.has(place))) return undefined;
  }

  await sleep(CLOCK_TICK_MS);
  const { output: second } = await asThen(await templates.render());
  const isSame =
    differsOnlyByChance(output.documents, first.documents, second.documents) ||
    (edits.length === 0 && (await differsOnlyByOwnSecrets(earlier, templates, output)));
  return isSame ? { output, warnings } : undefined;
}

/** What follows from a made-up password, such as its checksum, is made up too. That shows only while it is not found. */
async function differsOnlyByOwnSecrets(
  earlier: EarlierRendering,
  templates: Templates,
  output: ChartOutput,
): Promise<boolean> {
  const { view, lookups } = templates;
  if (!view || !lookups.some((each) => earlier.ownSecret(each)) || earlier.hadOtherAnswers(lookups)) return false;
  const blind = templates.seeing(earlier.hiddenIn(view));
  const [first, second] = await Promise.all([
    blind.renderUnlessRefused(),
    sleep(CLOCK_TICK_MS).then(() => blind.renderUnlessRefused()),
  ]);
  return Boolean(first && second && differsOnlyByChance(output.documents, first.documents, second.documents));
}

function asDeployedBy(step: Step, { documents, notes }: ChartOutput): ChartOutput {
  const deployed = objectsOf(step);
  return {
    notes,
    documents: documents.flatMap(({ path, value }) =>
      [asDeployedAmong(deployed, value) ?? []].flat().map((each) => ({ path, value: each })),
    ),
  };
}
