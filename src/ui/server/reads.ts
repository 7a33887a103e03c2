import { Unavailable } from '../../client/errors.js';
import { runUrl } from '../../client/links.js';
import { messageOf } from '../../protocol/problems.js';
import type { Reads } from '../api.js';
import { propose } from './actions/index.js';
import { Sources } from './sources.js';

type Readers = { [Name in keyof Reads]: (sources: Sources, input: Reads[Name][0]) => Promise<Reads[Name][1]> };

export const READERS: Readers = {
  async session(sources) {
    return { viewer: await viewerOf(sources), fleet: (await sources.fleet())?.name, context: sources.settings.context };
  },

  async overview(sources) {
    const fleet = await sources.fleet();
    const { namespace } = sources.settings;
    const status = await (fleet?.status({ isRepeated: true }) ??
      sources.client.overview({ isRepeated: true, namespace }));
    return { ...status, fleet: fleet?.name };
  },

  async release(sources, { step, ...subject }) {
    const { client, release, environment } = await sources.locate(subject);
    const details = await client.details(release, { step });
    return { ...details, release, environment, runUrl: runUrl(details.revision.run) };
  },

  async run(sources, { workflowId, runId, ...subject }) {
    const run = await sources.run(await sources.locate(subject), { workflowId, runId });
    return { progress: await run?.progress().catch(unanswered) };
  },

  async history(sources, subject) {
    const { client, release } = await sources.locate(subject);
    return (await client.history(release)).map((revision) => ({ ...revision, runUrl: runUrl(revision.run) }));
  },

  async comparison(sources, { from, to, ...subject }) {
    const { client, release } = await sources.locate(subject);
    return client.compare(release, { from, to });
  },

  async drift(sources, subject) {
    const { client, release } = await sources.locate(subject);
    const { drift, driftUnknown, notRolledOut, kept } = await client.status(release);
    return { drift, driftUnknown, notRolledOut, kept };
  },

  async rollout(sources, { name }) {
    const run = await sources.rollout(name);
    const progress = await run.progress().catch(unanswered);
    return { progress, runId: run.info.runId, url: run.info.url, scopes: await sources.scopesOf(progress) };
  },

  proposal: propose,
};

function unanswered(error: unknown): never {
  throw new Unavailable(`Temporal or its workers do not say how this run stands: ${messageOf(error)}`, {
    cause: error,
  });
}

/** A Fleet needs no current context. Each cluster then knows the viewer by its own name. */
async function viewerOf({ client }: Sources): Promise<string | undefined> {
  try {
    return await client.user();
  } catch {
    return undefined;
  }
}
