import { describeKeeping } from '../../../src/engine/decide/deletion.js';
import { planRun } from '../../../src/engine/planner.js';
import { ReleaseAccess } from '../../../src/engine/release-access.js';
import { ABILITIES, MemoryWorld } from '../../model/memory-world.js';
import { plan } from '../../support/objects.js';

export * from '../../support/objects.js';

export const inHome = (object, metadata = {}) => ({
  ...object,
  metadata: { namespace: 'home', ...object.metadata, ...metadata },
});
export const namespace = (name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
export const onClaim = (claimName) => ({ pod: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }] } });
export const failing = {
  name: 'failing',
  objects: [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'failing' } }],
  readiness: [{ failed: 'true' }],
};

/** The release `app`, in a cluster that lives in memory. */
export class App extends MemoryWorld {
  async deploy(steps, { spec = {}, name = 'app', ...request } = {}) {
    return (await this.run('deploy', name, { plan: plan('home', steps, spec), ...request })).outcome;
  }

  /** What a deploy of these steps, or another verb, would do. */
  async decide(steps, { verb = 'deploy', spec = {}, options } = {}) {
    const request = this.requestOf(verb, 'app', { plan: steps && plan('home', steps, spec), options });
    const { decision } = await planRun(new ReleaseAccess(this.kube, request), request, ABILITIES);
    const changes = decision.steps.flatMap((step) => (step.runs ? step.changes : []));
    return {
      ...decision,
      actions: Object.fromEntries(changes.map(({ object, action }) => [object.metadata.name, action])),
      manifests: Object.fromEntries(changes.map(({ object, manifest }) => [object.metadata.name, manifest])),
      pruned: Object.fromEntries(
        decision.pruning.map(({ entry, keptBecause }) => [
          entry.name,
          keptBecause ? describeKeeping(keptBecause) : 'deleted',
        ]),
      ),
      refusal: decision.problems.map(({ message }) => message).join('\n'),
      warned: decision.warnings.map(({ message }) => message).join('\n'),
    };
  }

  find = (name, kind?) =>
    [...this.server.objects.values()].find((each) => each.metadata.name === name && each.kind === (kind ?? each.kind));
}
