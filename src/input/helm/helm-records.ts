import { gunzipSync } from 'node:zlib';
import type { Kube } from '../../kube/kube.js';
import { labelOf, refOf, type KubeObject } from '../../protocol/objects.js';
import { InvalidInput } from '../../protocol/problems.js';

export interface HelmReleaseName {
  releaseName: string;
  namespace: string;
}

/** One revision in Helm's own history, which is a Secret. */
export interface HelmRecord {
  secret: KubeObject;
  version: number;
  status: string;
}

/** The part of a record's content that we read. Helm leaves out the chart's subcharts. */
export interface HelmRelease {
  config?: Record<string, unknown> | null;
  chart: {
    metadata: { name: string; version: string; dependencies?: { name: string; repository?: string }[] };
    values?: unknown;
    schema?: string | null;
    templates?: { name: string; data: string | null }[] | null;
    files?: { name: string; data: string | null }[] | null;
  };
  manifest?: string;
}

/** Oldest first, and without their content. */
export async function helmRecordsOf(kube: Kube, { releaseName, namespace }: HelmReleaseName): Promise<HelmRecord[]> {
  const secrets = await kube.list({
    apiVersion: 'v1',
    kind: 'Secret',
    namespace,
    labelSelector: 'owner=helm',
    metadataOnly: true,
  });
  return secrets
    .filter(({ metadata }) => metadata.labels?.name === releaseName)
    .map(({ metadata }) => ({
      secret: { apiVersion: 'v1', kind: 'Secret', metadata },
      version: Number(metadata.labels?.version),
      status: metadata.labels?.status ?? '',
    }))
    .sort((a, b) => a.version - b.version);
}

export async function contentOf(kube: Kube, { secret }: HelmRecord): Promise<HelmRelease> {
  const { release = '' } = ((await kube.get(refOf(secret)))?.data ?? {}) as { release?: string };
  try {
    // Helm encodes its record, and the Secret does so again.
    const compressed = Buffer.from(Buffer.from(release, 'base64').toString(), 'base64');
    return JSON.parse(gunzipSync(compressed).toString()) as HelmRelease;
  } catch {
    throw new InvalidInput([{ message: `${labelOf(secret)} is not a record that Helm 3 or 4 wrote` }]);
  }
}
