import { ignoring } from '../kube/errors.js';
import type { Step } from '../plan/schema.js';
import type { KubeObject } from '../protocol/objects.js';
import { judge, type Related, type Verdict } from '../readiness/index.js';
import { remembered } from './batches.js';
import { isClaim } from './kinds.js';
import type { Session } from './session.js';

export interface Rule {
  ready?: string;
  failed?: string;
}

export function ruleFor({ readiness = [] }: Step, { kind, metadata: { name } }: KubeObject): Rule | undefined {
  return readiness.find((rule) => (rule.kind ?? kind) === kind && (rule.name ?? name) === name);
}

/** Judges live objects, and fetches what else a verdict depends on. */
export class Judge {
  private readonly classes = new Map<string, Promise<KubeObject | undefined>>();

  constructor(private readonly session: Session) {}

  async verdictOn(live: KubeObject, rule: Rule | undefined): Promise<Verdict> {
    return judge(live, rule, await this.relatedTo(live));
  }

  private async relatedTo(live: KubeObject): Promise<Related> {
    const name = isClaim(live) && (live as KubeObject<{ storageClassName?: string }>).spec?.storageClassName;
    if (!name) return {};
    const ref = { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', name };
    const storageClass = await remembered(this.classes, name, () => this.session.worker.get(ref).catch(ignoring(403)));
    // A class that is missing now may be on its way.
    if (!storageClass) this.classes.delete(name);
    return { storageClass };
  }
}
