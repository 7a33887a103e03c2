import { isDeepStrictEqual } from 'node:util';
import { gunzipSync } from 'node:zlib';

export const RENEWAL = 'renew the lock';

export const contentOf = (secret) => JSON.parse(gunzipSync(Buffer.from(secret.data.content, 'base64')).toString());

/** Gives the writes of one release names that are the same in every run, whatever their order. */
export class Writes {
  private record;
  private isUndoing = false;
  private readonly stored = new Map();

  /** One write of the record may do several things, and then has several names. */
  namesOf(request, operation) {
    const holder =
      request.method === 'POST' && JSON.parse(request.body).metadata?.annotations?.['falsework.dev/holder'];
    if (holder) this.isUndoing = JSON.parse(holder).workflowId.endsWith(':rollback');
    const isOwn = (name) => this.isUndoing && name !== RENEWAL && !name.endsWith('pin');
    // A Rollout's undo makes the same writes as its deploy, and each is a point of its own.
    return this.plainNamesOf(request, operation).map((name) => (isOwn(name) ? `${name}, to undo` : name));
  }

  private plainNamesOf({ method, path, body }, operation) {
    const object = JSON.parse(body);
    const [, resource, name = object.metadata?.name] = /namespaces\/[^/]+\/([^/]+)(?:\/(.+))?/.exec(path) ?? [];
    if (!resource) return ['create the namespace'];
    if (resource === 'leases') return [{ POST: 'take the lock', PATCH: RENEWAL, DELETE: 'free the lock' }[method]];
    if (object.type === 'falsework.dev/release') return this.newsIn(contentOf(object));
    if (object.type === 'falsework.dev/data') {
      const content = contentOf(object);
      const what = content.plan ? 'Plan' : content.resource ? 'source' : 'files';
      if (!this.stored.has(name)) this.stored.set(name, `the ${what} of the ${operation}`);
      return [`store the ${what}`];
    }
    if (this.stored.has(name)) return [`delete ${this.stored.get(name)}`];
    // A Rollout's release, and so its summary, is named after its life.
    return [`${method === 'DELETE' ? 'delete' : 'apply'} ${resource}/${name.replace(/life-\w+/, 'LIFE')}`];
  }

  committed({ body }) {
    const object = JSON.parse(body);
    if (object.type === 'falsework.dev/release') this.record = contentOf(object);
  }

  private newsIn(record) {
    const differs = (part) => !isDeepStrictEqual(part(record), part(this.record));
    if (!isDeepStrictEqual(record.pins, this.record?.pins)) return [record.pins ? 'pin' : 'unpin'];
    if (!this.record || differs(({ openedBy }) => openedBy)) return ['record the intent'];
    if (differs(({ revisions }) => revisions.map(({ outcome }) => outcome))) return ['record the outcome'];
    if (differs(({ revisions }) => revisions.at(-1)?.bakedMs)) return ['record the bake'];
    if (differs(({ revisions }) => revisions.at(-1)?.captures)) return ['record the capture'];
    const successors = ({ objects }) => Object.values(objects).filter(({ successor }) => successor).length;
    if (differs(successors)) return [successors(record) > 0 ? 'record the successor' : 'forget the successor'];
    // What a roll waits for is recorded as time passes, and not with the work.
    const moves = ({ rolls = {} }) =>
      Object.entries(rolls).map(
        ([step, { left, inHand, drain }]) =>
          `${step} has ${left} left, and ${inHand.length} in hand${drain?.hasRun ? ', drained' : ''}`,
      );
    const ended = Object.keys(this.record.rolls ?? {})
      .filter((step) => !record.rolls?.[step])
      .map((step) => `${step} is done`);
    const moved = [...moves(record).filter((move) => !moves(this.record).includes(move)), ...ended];
    if (moved.length > 0) return moved.map((move) => `record that ${move}`);
    const completed = Object.keys(record.jobs).filter((key) => differs(({ jobs }) => jobs[key]?.done));
    return completed.map((key) => `record that ${key.split('/').at(-1)} ran`);
  }
}
