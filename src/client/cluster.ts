import { clusterIdOf } from '../engine/observe/cluster.js';
import { ReleaseAccess } from '../engine/release-access.js';
import type { KubeconfigSource } from '../kube/credentials.js';
import { ignoring, KubeconfigError } from '../kube/errors.js';
import { Kube } from '../kube/kube.js';
import { refuse } from '../protocol/problems.js';
import type { ReleaseRef } from '../protocol/workflows.js';
import { whoAmI } from './authorship.js';

/** A release, in the kubeconfig context's namespace unless it names its own. */
export interface ReleaseName {
  name: string;
  namespace?: string;
}

const NOT_FOR_ROLLOUTS = 'this command is for one release, such as a target of a Rollout';

/** The client's own way to the cluster. It may have none: a worker's is enough to deploy. */
export class ClusterAccess {
  private connection?: Kube | KubeconfigError;
  private id?: Promise<string | undefined>;
  private username?: Promise<string | undefined>;

  constructor(readonly source: KubeconfigSource & { maxRequests?: number }) {}

  /** Nothing if there is no kubeconfig. One that is there and cannot be used is an error. */
  get optional(): Kube | undefined {
    return this.connect() instanceof Kube ? this.kube : undefined;
  }

  /** For work that needs no cluster, which a broken kubeconfig stops only if the user named it or its context. */
  get ifUsable(): Kube | undefined {
    try {
      return this.optional;
    } catch (error) {
      if (!(error instanceof KubeconfigError) || this.source.kubeconfig || this.source.context) throw error;
      return undefined;
    }
  }

  get kube(): Kube {
    const connection = this.connect();
    if (connection instanceof KubeconfigError) throw connection;
    return connection;
  }

  /** Unknown without a kubeconfig, or to a user who may not read `kube-system`. */
  identity(): Promise<string | undefined> {
    const kube = this.optional;
    this.id ??= kube ? clusterIdOf(kube).catch(ignoring(403)) : Promise.resolve(undefined);
    this.id.catch(() => (this.id = undefined));
    return this.id;
  }

  user(): Promise<string | undefined> {
    return (this.username ??= whoAmI(this.optional));
  }

  refer({ name, namespace }: ReleaseName): ReleaseRef {
    if (/^rollout\//.test(name)) refuse(NOT_FOR_ROLLOUTS);
    return { name, namespace: namespace ?? this.optional?.defaultNamespace ?? 'default' };
  }

  access(release: ReleaseName, serviceAccount?: string): ReleaseAccess {
    return new ReleaseAccess(this.kube, { release: this.refer(release), serviceAccount });
  }

  close(): void {
    if (this.connection instanceof Kube) this.connection.close();
  }

  private connect(): Kube | KubeconfigError {
    try {
      return (this.connection ??= Kube.connect(this.source));
    } catch (error) {
      if (!(error instanceof KubeconfigError && error.isAbsent)) throw error;
      return (this.connection = error);
    }
  }
}
