import { unique } from '../support/index.js';
import { Crew } from './crew.js';
import { stateOf } from './state.js';
import { RENEWAL, Writes } from './writes.js';

/** The smallest cluster with a helper, a capture, Jobs that run once and Jobs that do not, and a cleanup. */
export const curve = (namespace, version = 'v1.2') => ({
  apiVersion: 'operator.curve.io/v1',
  kind: 'CurveCluster',
  metadata: { name: 'curve', namespace },
  spec: {
    curveVersion: { image: `opencurvedocker/curvebs:${version}` },
    cleanupConfirm: 'Confirm',
    nodes: ['node1'],
    hostDataDir: '/var/lib/curvebs',
    etcd: { peerPort: 25800, clientPort: 25790 },
    mds: { port: 6720, dummyPort: 7720 },
    storage: { nodes: ['node1'], port: 8220, devices: ['f', 'g', 'h'].map((each) => ({ name: `/dev/vd${each}` })) },
  },
});

const CURVE_LIFE = {
  deploy: (client, namespace) => client.deploy(curve(namespace)),
  upgrade: (client, namespace) => client.deploy(curve(namespace, 'v1.3')),
  rollback: (client, namespace) => client.rollback({ name: 'curve', namespace }),
  destroy: (client, namespace) => client.destroy({ name: 'curve', namespace }),
};

/** The points at which an undisturbed life could have been killed. Renewals come with time, and not with the work. */
export const pointsOf = ({ written }) =>
  [...written].flatMap((write) => (write.endsWith(RENEWAL) ? [] : [`before ${write}`, `after ${write}`]));

/** Takes a release through its operations, and kills the worker at each fatal point, such as `after deploy: take the lock`. */
export class Life {
  /** What must not depend on the kills, by operation. */
  readonly outcomes = {};
  readonly written = new Set();
  readonly killed = new Set();
  kills = 0;
  /** From a kill before a write until a spare worker sent that write, in milliseconds. */
  readonly recoveries = [];
  /** By the suffix of each namespace. A single release has none. */
  private writes;
  private readonly doomed = new Set();
  private readonly crew = new Crew((...exchange) => this.intercept(...exchange));
  private operation;
  private jobsCreated = [];
  private lastKill;

  constructor(private readonly isFatal?) {}

  async live({ operations = CURVE_LIFE, workers = 1, suffixes = [''] } = {}) {
    const namespace = unique('life');
    this.writes = new Map(suffixes.map((suffix) => [suffix, new Writes()]));
    const plain = (value) => JSON.parse(JSON.stringify(value).replaceAll(namespace, 'NAMESPACE'));
    await this.crew.start(workers);
    try {
      for (const [operation, perform] of Object.entries(operations)) {
        [this.operation, this.jobsCreated] = [operation, []];
        const result = await perform(this.crew.client, namespace).catch(({ name, message }) => ({ name, message }));
        this.outcomes[operation] = {
          result: plain(result),
          jobsCreated: this.jobsCreated.sort(),
          state: plain((await Promise.all(suffixes.map((suffix) => stateOf(namespace + suffix)))).flat()),
        };
      }
      return this;
    } finally {
      await this.crew.stop();
    }
  }

  private async intercept(request, forward, worker) {
    if (!request.isWrite) return forward();
    // What a worker sends after its fatal write is lost, so that no other point is passed unnoticed.
    if (this.doomed.has(worker)) return undefined;
    // A request that creates a namespace names it only in its body.
    const [, suffix = ''] = /life-\w+(-\w+)?/.exec(`${request.path} ${request.body}`) ?? [];
    const writes = this.writes.get(suffix);
    const names = writes.namesOf(request, this.operation).map((name) => `${this.operation}${suffix}: ${name}`);
    const due = (when) =>
      names.map((name) => `${when} ${name}`).filter((point) => this.isFatal?.(point) && !this.killed.has(point));
    if (names.includes(this.lastKill?.write)) {
      this.recoveries.push(Date.now() - this.lastKill.at);
      this.lastKill = undefined;
    }
    if (due('before').length > 0) return this.kill(worker, due('before'), names[0]);

    const reply = await forward();
    if (reply.statusCode >= 300) return reply;
    writes.committed(request);
    for (const name of names) this.written.add(name);
    if (reply.statusCode === 201 && request.path.includes('/jobs')) this.jobsCreated.push(names[0]);
    if (due('after').length === 0) return reply;
    reply.resume();
    return this.kill(worker, due('after'));
  }

  private kill(worker, points, write?) {
    for (const point of points) this.killed.add(point);
    this.kills++;
    this.doomed.add(worker);
    this.lastKill = this.crew.kill(worker) ? { write, at: Date.now() } : undefined;
  }
}
