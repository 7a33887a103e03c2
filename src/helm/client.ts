import type { ClusterAccess, ReleaseName } from '../client/cluster.js';
import type { Abilities } from '../engine/contract.js';
import { chartsDigestOf } from '../engine/decide/digests.js';
import { emptyPlan } from '../engine/model/plan-index.js';
import { readIndex, readPlan } from '../engine/observe/plans.js';
import { readMasks } from '../engine/observe/secrets.js';
import { runTests, type TestOptions, type TestResult } from '../engine/test-hooks.js';
import { readRelease } from '../inspect/releases.js';
import { refOf } from '../protocol/objects.js';
import { refuse } from '../protocol/problems.js';
import { helmRecordsOf, importRelease, type ImportOptions } from './helm-releases.js';
import { decodeOutput } from './output.js';

/** What Helm's users expect of a release, besides deploying it. None of it needs Temporal. */
export class Charts {
  constructor(
    private readonly cluster: ClusterAccess,
    private readonly abilities: Abilities,
  ) {}

  /** Each chart's NOTES.txt as the present revision rendered it, with secret values masked. */
  async notes(release: ReleaseName): Promise<{ step: string; text: string }[]> {
    const access = this.cluster.access(release);
    const { record, last } = await readRelease(access);
    if (last.charts === chartsDigestOf(record.salt, emptyPlan(access.release).plan)) return [];
    const index = await readIndex(access.store, record, last);
    const { text: mask } = await readMasks(access, index, record);
    return index.plan.spec.steps.flatMap(({ name, rendering }) => {
      const notes = rendering?.output && decodeOutput(rendering.output).notes;
      return notes ? { step: name, text: mask(notes) } : [];
    });
  }

  /** Runs the test hooks that the present revision recorded, and stops at the first that fails. */
  async test(release: ReleaseName, options: TestOptions = {}): Promise<TestResult[]> {
    const access = this.cluster.access(release);
    const { record, last } = await readRelease(access);
    return runTests(access, record, await readIndex(access.store, record, last, 'test'), options, this.abilities);
  }

  /** Deletes Helm's own history of the release's charts, and returns the Helm releases that had one. */
  async retireHelm(release: ReleaseName): Promise<string[]> {
    const access = this.cluster.access(release);
    const { last } = await readRelease(access);
    if (last.outcome !== 'succeeded') refuse(`Helm's records stay, since revision ${last.number} has not succeeded`);
    const { kube } = this.cluster;
    const retired: string[] = [];
    for (const chart of (await readPlan(access.store, last)).plan.spec.steps.flatMap(
      ({ rendering }) => rendering ?? [],
    )) {
      const records = await helmRecordsOf(kube, chart, access.release.namespace);
      for (const { secret } of records) await kube.delete(refOf(secret), { uid: secret.metadata.uid });
      if (records.length > 0) retired.push(`${chart.namespace}/${chart.releaseName}`);
    }
    return retired;
  }

  /** Writes a Plan for an installed Helm release, and returns the files that it made, the Plan first. */
  import(helmRelease: ReleaseName, options: ImportOptions = {}): Promise<string[]> {
    const { name: releaseName, namespace } = this.cluster.refer(helmRelease);
    return importRelease(this.cluster.kube, { releaseName, namespace }, options);
  }
}
