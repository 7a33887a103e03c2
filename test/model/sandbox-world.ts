import { setTimeout as sleep } from 'node:timers/promises';
import { refOf } from '../../src/protocol/objects.js';
import { client, eventually, kube } from '../support/index.js';
import { PARTS } from './operations.js';

const asStranger = { fieldManager: 'stranger' };
const OUTCOMES = { InvalidInput: 'refused', StepFailed: 'failed', Stopped: 'cancelled', Superseded: 'superseded' };

/** The model's world on a real API server, with runs on a real Temporal. */
export class SandboxWorld {
  constructor(readonly namespace) {}

  /** Once nothing is still being deleted. */
  async objects() {
    await this.ensureHome();
    return eventually(async () => {
      const home = this.namespace;
      const listed = [
        ...['claim', 'config', 'user', 'set', 'thing', 'tenant'].map((name) => refOf(PARTS[name](home))),
        { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', namespace: home },
      ].map((selection) => kube.list(selection).catch(unlessAbsent));
      const named = [PARTS.namespace(home), PARTS.definition(home), this.home].map((object) => kube.get(refOf(object)));
      const all = (await Promise.all([...listed, ...named]))
        .flat()
        .filter((each) => each && each.metadata.name !== 'kube-root-ca.crt');
      // A claim that a pod mounts stays marked for as long as the pod runs.
      const going = all.find(
        ({ kind, metadata }) => metadata.deletionTimestamp && !metadata.name.startsWith('disk-') && kind !== 'Lease',
      );
      if (going) throw new Error(`${going.metadata.name} is still being deleted`);
      return all;
    });
  }

  async create(object) {
    await this.ensureHome();
    await eventually(() => kube.create(object, asStranger));
  }

  edit = (object, fields) => kube.patch(refOf(object), 'merge', fields, asStranger);
  remove = (object) => kube.delete(refOf(object));
  history = (name) => client.history({ name, namespace: this.namespace }).catch(unlessAbsent);

  /** Claims are left as they are, since a pod may hold them. */
  async restore(objects) {
    for (const { metadata, status, ...content } of objects.filter(({ kind }) => kind !== 'PersistentVolumeClaim')) {
      const { name, namespace, labels, annotations } = metadata;
      await this.remove({ ...content, metadata });
      await this.create({ ...content, metadata: { name, namespace, labels, annotations } });
    }
  }

  async run(verb, name, { plan, options, secrets = [], atApproval }) {
    const release = { name, namespace: this.namespace };
    const starts = {
      deploy: () => client.startDeploy(withSecret(plan, secrets[0]), { ...options, params: { planted: secrets[0] } }),
      rollback: () => client.startRollback(release, options),
      destroy: () => client.startDestroy(release, options),
    };
    const shown = [];
    try {
      const run = await starts[verb]();
      const ending = run.result();
      const ended = ending.then(Boolean, Boolean);
      while (atApproval && !(await Promise.race([ended, sleep(200)]))) {
        const progress = await run.progress().catch(() => undefined);
        if (!progress?.steps.some(({ state }) => state === 'approval')) continue;
        shown.push(progress);
        await this.answer(run, await atApproval());
        break;
      }
      return { outcome: 'succeeded', output: JSON.stringify([shown, await ending]) };
    } catch (error) {
      if (!OUTCOMES[error.name]) throw error;
      return { outcome: OUTCOMES[error.name], output: JSON.stringify([shown, error.message]) };
    }
  }

  private answer(run, outcome) {
    if (outcome !== 'superseded') return outcome ? run.cancel() : run.approve('last');
    // This is all that a superseding run does to the one that holds the release.
    const lease = {
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      name: `falsework.${run.info.release.name}`,
      namespace: this.namespace,
    };
    return kube.patch(lease, 'merge', { metadata: { annotations: { 'falsework.dev/wanted-by': 'a-later-run' } } });
  }

  private get home() {
    return { apiVersion: 'v1', kind: 'Namespace', metadata: { name: this.namespace } };
  }

  private async ensureHome() {
    if (!(await kube.get(refOf(this.home)))) await kube.create(this.home, asStranger);
  }
}

function withSecret(plan, secret) {
  const spec = JSON.parse(JSON.stringify(plan.spec).replaceAll(secret, '${params.planted}'));
  return { ...plan, spec: { ...spec, parameters: { ...spec.parameters, planted: { secret: true } } } };
}

function unlessAbsent(error) {
  if (!['KindNotServed', 'NotFound'].includes(error.name)) throw error;
  return [];
}
