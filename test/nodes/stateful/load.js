import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { NODES } from '../lab/layout.js';

/** A write that no member has acknowledged by then has failed. */
const DEADLINE_MS = 1000;
const TRY_MS = 500;
const PAUSE_MS = 20;
const POLL_MS = 100;

/** Volumes in the nodes' own memory, each for one claim. */
export async function provideVolumes(kube, amount) {
  for (let index = 0; index < amount; index++) {
    const [name, node] = [`lab-${randomUUID()}`, NODES[index % NODES.length].name];
    const onNode = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: [node] }] };
    const spec = {
      accessModes: ['ReadWriteOnce'],
      capacity: { storage: '1Gi' },
      hostPath: { path: `/var/lib/${name}`, type: 'DirectoryOrCreate' },
      nodeAffinity: { required: { nodeSelectorTerms: [onNode] } },
    };
    await kube.create({ apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name }, spec });
  }
}

/** Writes to the pods of a namespace without a break, and follows which of them leads. */
export class Load {
  #acknowledged = [];

  constructor(kube, system, namespace) {
    this.system = system;
    this.pods = kube.watch({ apiVersion: 'v1', kind: 'Pod', namespace }, () => undefined);
  }

  get members() {
    const running = [...this.pods.watch.objects.values()].filter(({ status }) => status.podIP);
    return running.map(({ metadata, status }) => ({
      name: metadata.name,
      address: status.podIP,
      isStopping: Boolean(metadata.deletionTimestamp),
    }));
  }

  async leader() {
    const answers = await Promise.allSettled(
      this.members.map(
        async (member) => (await this.system.leads(member.address, AbortSignal.timeout(TRY_MS))) && member,
      ),
    );
    return answers.map(({ value }) => value).find(Boolean);
  }

  /** Runs a change under load, and then reads back all that was ever acknowledged. */
  async during(change) {
    let isOver = false;
    const isOn = () => !isOver;
    const leaders = [(await this.#patiently(() => this.leader())).name];
    const [writes] = await Promise.all([
      this.#writeWhile(isOn),
      this.#followWhile(isOn, leaders),
      change().finally(() => (isOver = true)),
    ]);
    const stored = new Set(await this.#patiently(async () => this.system.read((await this.leader()).address)));
    return {
      ...writes,
      lost: this.#acknowledged.filter((key) => !stored.has(key)).length,
      leaderChanges: leaders.length - 1,
    };
  }

  close() {
    this.pods.close();
  }

  async #writeWhile(isOn) {
    const seen = { writes: 0, failed: 0, longestStallMs: 0 };
    for (let [lastAt, turn] = [performance.now(), 0]; isOn(); seen.writes++, await sleep(PAUSE_MS)) {
      const [key, deadline] = [randomUUID(), performance.now() + DEADLINE_MS];
      let isWritten = false;
      while (!isWritten && performance.now() < deadline) {
        const members = this.members.filter(({ isStopping }) => !isStopping);
        isWritten = await this.system
          .write(members[turn % members.length]?.address, key, AbortSignal.timeout(TRY_MS))
          .then(
            () => true,
            () => sleep(PAUSE_MS, false).finally(() => turn++),
          );
      }
      seen.longestStallMs = Math.max(seen.longestStallMs, Math.round(performance.now() - lastAt));
      if (isWritten) {
        lastAt = performance.now();
        this.#acknowledged.push(key);
      } else seen.failed++;
    }
    return seen;
  }

  async #followWhile(isOn, leaders) {
    for (let isLast = false; !isLast; await sleep(POLL_MS)) {
      isLast = !isOn();
      const { name = leaders.at(-1) } = (await this.leader()) ?? {};
      if (name !== leaders.at(-1)) leaders.push(name);
    }
  }

  async #patiently(task) {
    for (let tries = 0; ; tries++, await sleep(POLL_MS)) {
      const result = await task().catch((error) => (tries > 600 ? Promise.reject(error) : undefined));
      if (result) return result;
      if (tries > 600) throw new Error('No member leads.');
    }
  }
}
