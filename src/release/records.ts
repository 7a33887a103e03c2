import { setTimeout as sleep } from 'node:timers/promises';
import { ignoring } from '../kube/errors.js';
import type { Kube, Selection } from '../kube/kube.js';
import { refOf, type KubeObject } from '../protocol/objects.js';
import { InvalidInput } from '../protocol/problems.js';
import { releaseLabel, type ReleaseRef } from '../protocol/workflows.js';
import { LABELS } from './marks.js';
import { emptyRecord, type ReleaseRecord } from './record.js';
import { pack, unpack, type DataSecret } from './store.js';
import { upgradeRecord } from './upgrade.js';

export const RECORD_TYPE = 'falsework.dev/release';

export const RECORDS: Selection = { apiVersion: 'v1', kind: 'Secret', fieldSelector: `type=${RECORD_TYPE}` };

export interface Versioned {
  record: ReleaseRecord;
  /** Absent if the record is not in the cluster yet. */
  version?: string;
}

/** Reads and writes one release's record, which is a Secret in its namespace. */
export class Records {
  constructor(
    private readonly kube: Kube,
    private readonly release: ReleaseRef,
  ) {}

  /** The releases of a namespace, or of all. A record without revisions is a tombstone, and is left out. */
  static async list(kube: Kube, namespace?: string): Promise<{ release: ReleaseRef; record: ReleaseRecord }[]> {
    const all = await Promise.all((await kube.list({ ...RECORDS, namespace })).map(recordIn));
    return all.filter(({ record }) => record.revisions.length > 0);
  }

  async read(): Promise<Versioned> {
    const secret = await this.kube.get<DataSecret>(refOf(this.secret('')));
    if (!secret) return { record: emptyRecord() };
    return { record: await open(secret, this.release), version: secret.metadata.resourceVersion };
  }

  /** Reads the record, and creates an empty one if there is none, so that its salt is settled. */
  async ensure(): Promise<Versioned> {
    for (;;) {
      const current = await this.read();
      const stored = current.version ? current : await this.swap(current);
      if (stored) return stored;
    }
  }

  /** Writes a record if it is still at the version that was read. */
  async swap({ record, version }: Versioned): Promise<Versioned | undefined> {
    const secret = this.secret((await pack(record)).toString('base64'), version);
    const written = await (version ? this.kube.update(secret) : this.kube.create(secret)).catch(ignoring(409));
    return written && { record, version: written.metadata.resourceVersion };
  }

  /** Compare-and-swap until it holds. `confirm` runs between each read and its write. */
  async update(
    change: (record: ReleaseRecord) => ReleaseRecord,
    confirm: () => Promise<unknown>,
  ): Promise<ReleaseRecord> {
    for (let attempt = 0; ; attempt++) {
      const current = await this.read();
      await confirm();
      const record = change(current.record);
      // A record that went with its namespace is not brought back.
      if (!current.version || (await this.swap({ ...current, record }))) return record;
      await sleep(Math.random() * Math.min(500, 5 * 2 ** attempt));
    }
  }

  private secret(content: string, resourceVersion?: string): DataSecret {
    const { name, namespace } = this.release;
    const metadata = {
      name: `falsework.${name}`,
      namespace,
      resourceVersion,
      labels: { [LABELS.bookkeepingOf]: name },
    };
    return { apiVersion: 'v1', kind: 'Secret', metadata, type: RECORD_TYPE, data: { content } };
  }
}

export async function recordIn(secret: KubeObject): Promise<{ release: ReleaseRef; record: ReleaseRecord }> {
  const release = {
    name: secret.metadata.labels?.[LABELS.bookkeepingOf] ?? '',
    namespace: secret.metadata.namespace ?? '',
  };
  return { release, record: await open(secret as DataSecret, release) };
}

async function open(secret: DataSecret, release: ReleaseRef): Promise<ReleaseRecord> {
  const refuse = (why: string): never => {
    throw new InvalidInput([
      { message: `The record of ${releaseLabel(release)}, Secret ${secret.metadata.name}, ${why}` },
    ]);
  };
  const record = await unpack<ReleaseRecord>([secret]).catch(() => refuse('is damaged or is not ours.'));
  return upgradeRecord(record) ?? refuse(`has format ${String(record.format)}. Upgrade Falsework to open it.`);
}
