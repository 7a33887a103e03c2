import { expect } from '@jest/globals';
import { example } from '../../pure/blueprints/support.js';
import { observe, unique } from '../../support/index.js';

/** An example in a namespace of its own. `resource(edit)` gives it after `edit` has changed its spec. */
export function releaseOf(path, base = (spec) => spec) {
  const release = { name: example(path).metadata.name, namespace: unique('blueprint') };
  const resource = (edit = (spec) => spec) => ({
    ...example(path, (spec) => (base(spec), edit(spec))),
    metadata: release,
  });
  return { release, namespace: release.namespace, resource };
}

export const isCreated = ({ type }) => type === 'ADDED';
export const isDeleted = ({ type }) => type === 'DELETED';
export const isReady = ({ object: { status } }) => status?.readyReplicas > 0 || status?.completionTime !== undefined;

/** Starts watching. What it returns gives the events so far, and asserts their order. */
export async function timeline(namespace, kinds) {
  const observer = await observe(namespace, kinds);
  return async () => {
    const events = await observer.events();
    /** For each object whose `Kind name` matches, the place of the first event that passes the test. */
    const moments = (pattern, test) => {
      const labels = events.map(({ kind, name }) => `${kind} ${name}`);
      const matching = [...new Set(labels)].filter((label) => pattern.test(label));
      const places = matching.map((label) => events.findIndex((event, at) => labels[at] === label && test(event)));
      expect({ pattern, found: places.length > 0 && !places.includes(-1) }).toEqual({ pattern, found: true });
      return places;
    };
    const expectOrder = (earlier, later) => {
      const inOrder = Math.max(...moments(...earlier)) < Math.min(...moments(...later));
      expect({ earlier: earlier[0], later: later[0], inOrder }).toMatchObject({ inOrder: true });
    };
    return { events, expectOrder };
  };
}

/** After each event, the names of the Deployments that are then not wholly up to date and ready. */
export function downAfterEach(events) {
  const down = new Set();
  return events
    .filter(({ kind }) => kind === 'Deployment')
    .map(({ name, object: { metadata, spec, status } }) => {
      const counts = [status.replicas, status.updatedReplicas, status.readyReplicas];
      const isUp = status.observedGeneration === metadata.generation && counts.every((each) => each === spec.replicas);
      down[isUp ? 'delete' : 'add'](name);
      return [...down];
    });
}
