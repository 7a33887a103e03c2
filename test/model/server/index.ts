import { Readable } from 'node:stream';
import { isDeepStrictEqual } from 'node:util';
import { applyPatch } from 'rfc6902';
import { Discovery } from '../../../src/kube/discovery.js';
import { Kube } from '../../../src/kube/kube.js';
import { Transport } from '../../../src/kube/transport.js';
import { Watches } from '../../../src/kube/watch.js';
import { keyOf } from '../../../src/protocol/objects.js';
import { applied, merged, updated } from './fields.js';
import { BUILT_IN, claimsOf, IMMUTABLE, kindsDefinedBy, statusOf, withDefaults } from './kinds.js';

const PATH = /^\/apis?\/((?:[^/]+\/)?v\d\w*)(?:(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?)?$/;

function refuse(code, message, details?) {
  throw Object.assign(new Error(message), { status: { code, message, details } });
}

/**
 * An API server in memory, for the real `Kube` to talk to. It has server-side apply, preconditions, immutable fields and
 * the garbage collector. It has no finalizers and no pods, and its watches never tell of a change.
 */
export class MemoryServer {
  objects = new Map();
  /** Gives the status code with which a request is to fail, if any. */
  fault = () => undefined;
  readonly kube;
  private serial = 0;

  constructor() {
    const credentials = { server: new URL('http://memory'), session: async () => ({ headers: {} }), close() {} };
    const transport = Object.assign(new Transport(credentials), { send: async (request) => this.replyTo(request) });
    this.kube = new Kube(transport, new Discovery(transport), new Watches(), {});
    for (const name of ['default', 'kube-system'])
      this.store({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
  }

  /** Stores an object as it is given, as only a controller or a test could. */
  store(given) {
    const live = this.objects.get(keyOf(given));
    const object = this.admitted(given, live);
    if (live && isDeepStrictEqual(object, live)) return live;
    object.metadata.resourceVersion = String(++this.serial + 1);
    this.objects.set(keyOf(object), object);
    for (const claim of claimsOf(object))
      if (!this.objects.has(keyOf(claim))) this.store(updated(undefined, claim, 'kube-controller-manager'));
    return object;
  }

  private replyTo(request) {
    const reply = (statusCode, body) =>
      Object.assign(Readable.from([JSON.stringify(body)]), { statusCode, headers: {} });
    if (request.query?.watch)
      return Object.assign(new Readable({ read() {}, signal: request.signal }), { statusCode: 200, headers: {} });
    try {
      const code = this.fault(request);
      return reply(200, code ? refuse(code, code === 403 ? 'forbidden' : 'down') : this.answer(request));
    } catch (error) {
      if (!error.status) throw error;
      return reply(error.status.code, error.status);
    }
  }

  private answer({ method, path, query = {}, headers = {}, body }) {
    const kinds = [...BUILT_IN, ...this.all('CustomResourceDefinition').flatMap(kindsDefinedBy)];
    const versions = [...new Set(kinds.map(({ apiVersion }) => apiVersion))].filter((each) => each !== 'v1');
    const groupOf = (groupVersion) => ({ name: groupVersion.split('/')[0], versions: [{ groupVersion }] });
    if (path === '/version') return { gitVersion: 'v1.34.0' };
    if (path === '/apis') return { groups: versions.map(groupOf) };

    const [, apiVersion, namespace, plural, name] = PATH.exec(path) ?? [];
    const resources = kinds.filter((each) => each.apiVersion === apiVersion);
    const { kind } = resources.find((each) => !plural || each.name === plural) ?? refuse(404, 'no such path');
    if (!plural) return { resources: resources.map((each) => ({ ...each, verbs: ['list', 'delete'] })) };
    if (method === 'GET' && !name) return this.list(kind, namespace, query);

    const sent = body && JSON.parse(JSON.stringify(body));
    const live = this.objects.get(keyOf({ apiVersion, kind, namespace, name: name ?? sent.metadata.name }));
    const isApply = headers['content-type']?.includes('apply');
    if (method === 'POST' && live) refuse(409, 'it already exists');
    if (method !== 'POST' && !isApply && !live) refuse(404, 'not found', { kind: plural });
    if (method === 'GET') return live;

    const { uid, resourceVersion } = sent.preconditions ?? sent.metadata ?? {};
    if (uid && uid !== live?.metadata.uid) refuse(409, 'it has another UID');
    if (live && resourceVersion && resourceVersion !== live.metadata.resourceVersion)
      refuse(409, 'it has been modified');
    if (method === 'DELETE') return this.delete(live);
    if (namespace && !this.objects.has(`Namespace//${namespace}`))
      refuse(404, 'no such namespace', { kind: 'namespaces' });

    const { fieldManager = 'falsework', dryRun } = query;
    const object = isApply
      ? applied(live, sent, fieldManager)
      : updated(live, withDefaults(written(method, live, sent)), fieldManager);
    const changed = (live ? (IMMUTABLE[kind] ?? []) : []).filter(
      (field) => !isDeepStrictEqual(this.admitted(object, live).spec[field], live.spec[field]),
    );
    const causes = changed.map((field) => ({ field: `spec.${field}`, message: 'field is immutable' }));
    if (causes.length > 0) refuse(422, 'it is invalid', { causes });
    return dryRun ? this.admitted(object, live) : this.store(object);
  }

  private admitted(given, live) {
    const object = JSON.parse(JSON.stringify(withDefaults(given)));
    const {
      uid = `uid-${++this.serial}`,
      creationTimestamp = new Date().toISOString(),
      resourceVersion,
      generation = 0,
    } = live?.metadata ?? {};
    const hasNewSpec = !isDeepStrictEqual(object.spec, live?.spec);
    Object.assign(object.metadata, {
      uid,
      creationTimestamp,
      resourceVersion,
      generation: generation + Number(hasNewSpec),
    });
    return JSON.parse(JSON.stringify({ ...object, status: statusOf(object) }));
  }

  private list(kind, namespace, { labelSelector = '', fieldSelector = '' }) {
    const meets = (selector, values) =>
      selector
        .split(',')
        .filter(Boolean)
        .every((term) => {
          const [key, operator, value] = term.split(/(!?=)/);
          return operator ? (values[key] === value) === (operator === '=') : key in values;
        });
    const items = this.all(kind).filter(
      ({ type, metadata }) =>
        (!namespace || metadata.namespace === namespace) &&
        meets(labelSelector, metadata.labels ?? {}) &&
        meets(fieldSelector, { type, 'metadata.name': metadata.name }),
    );
    return { items, metadata: { resourceVersion: String(this.serial) } };
  }

  private delete(object) {
    this.objects.delete(keyOf(object));
    const uids = new Set([...this.objects.values()].map(({ metadata }) => metadata.uid));
    const goesWith = ({ kind, metadata: { namespace, ownerReferences = [] } }) =>
      (object.kind === 'Namespace' && namespace === object.metadata.name) ||
      (object.kind === 'CustomResourceDefinition' && kind === object.spec.names.kind) ||
      (ownerReferences.some(({ uid }) => uid === object.metadata.uid) &&
        !ownerReferences.some(({ uid }) => uids.has(uid)));
    for (const other of [...this.objects.values()].filter(goesWith)) this.delete(other);
    return {};
  }

  private all(kind) {
    return [...this.objects.values()].filter((each) => each.kind === kind);
  }
}

function written(method, live, sent) {
  if (method !== 'PATCH') return sent;
  if (!Array.isArray(sent)) return merged(live, sent);
  const patched = structuredClone(live);
  applyPatch(patched, sent);
  return JSON.parse(JSON.stringify(patched));
}
