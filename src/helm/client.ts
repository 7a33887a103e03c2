import type { ClusterAccess, ReleaseName } from '../client/cluster.js';
import { NotFound } from '../client/errors.js';
import { runTests, type TestOptions, type TestResult } from '../client/test-hooks.js';
import { maskOf } from '../engine/model/mask.js';
import type { StoredPlan } from '../engine/model/plan-index.js';
import { chartsIn } from '../plan/charts.js';
import { refOf } from '../protocol/objects.js';
import { InvalidInput } from '../protocol/problems.js';
import { releaseLabel } from '../protocol/workflows.js';
import type { Revision } from '../release/record.js';
import { helmRecordsOf, importRelease, type ImportOptions } from './helm-releases.js';
import { decodeOutput } from './output.js';

/** What Helm's users expect of a release, besides deploying it. None of it needs Temporal. */
export class Charts {
  constructor(private readonly cluster: ClusterAccess) {}

  /** Each chart's NOTES.txt as the present revision rendered it, with secret values masked. */
  async notes(release: ReleaseName): Promise<{ step: string; text: string }[]> {
    const { plan, secrets } = (await this.present(release)).stored;
    const mask = maskOf(
      secrets,
      plan.spec.steps.flatMap(({ objects }) => objects.map(({ metadata }) => metadata.name)),
    );
    return chartsIn(plan)
      .map(({ step, output }) => ({ step, text: mask(decodeOutput(output).notes) }))
      .filter(({ text }) => text !== '');
  }

  /** A cheap way to tell that there are no notes: only records of format 2 hold charts. */
  async mayHaveNotes(release: ReleaseName): Promise<boolean> {
    return (
      this.cluster.optional !== undefined && (await this.cluster.access(release).records.read()).record.format === 2
    );
  }

  /** Runs the test hooks that the present revision recorded, and stops at the first that fails. */
  async test(release: ReleaseName, options: TestOptions = {}): Promise<TestResult[]> {
    return runTests(this.cluster.access(release), (await this.present(release)).stored, options);
  }

  /** Deletes Helm's own history of the release's charts, and returns the Helm releases that had one. */
  async retireHelm(release: ReleaseName): Promise<string[]> {
    const { revision, stored } = await this.present(release);
    if (revision.outcome !== 'succeeded')
      throw new InvalidInput([{ message: `Helm's records stay, since revision ${revision.number} has not succeeded` }]);
    const { kube } = this.cluster;
    const retired: string[] = [];
    for (const chart of chartsIn(stored.plan)) {
      const records = await helmRecordsOf(kube, chart);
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

  private async present(release: ReleaseName): Promise<{ revision: Revision; stored: StoredPlan }> {
    const access = this.cluster.access(release);
    const revision = (await access.records.read()).record.revisions.at(-1);
    if (!revision) throw new NotFound(`There is no release ${releaseLabel(access.release)}.`);
    return { revision, stored: await access.store.get<StoredPlan>(revision.plan) };
  }
}
