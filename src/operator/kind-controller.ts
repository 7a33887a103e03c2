import { DEFINITION, type Definition } from '../engine/model/kinds.js';
import type { Subscription, WatchEvent } from '../kube/watch.js';
import { groupOf, type KubeObject } from '../protocol/objects.js';
import { messageOf } from '../protocol/problems.js';
import { OUR_DEFINITION } from './definitions.js';
import { definitionName, type Kind } from './kinds.js';
import { ResourceController } from './resource-controller.js';
import type { OperatorContext } from './resource.js';

export interface ServingOptions {
  /** All, if there are none. */
  namespaces: string[];
  /** Whether the user named the kind. An upstream project's CRD is served only then. */
  isExplicit: boolean;
}

/** Serves one kind for as long as its CRD is installed, with a controller for each of its resources. */
export class KindController {
  /** By UID, so that a resource that is deleted and recreated gets a new controller. */
  readonly controllers = new Map<string, ResourceController>();
  private readonly definitions: Subscription;
  private resources: Subscription[] = [];
  private apiVersion?: string;
  private lastLogged?: string;

  constructor(
    private readonly context: OperatorContext,
    readonly kind: Kind,
    private readonly options: ServingOptions,
  ) {
    const selection = { ...DEFINITION, fieldSelector: `metadata.name=${definitionName(kind)}` };
    this.definitions = context.kube.watch(selection, () => this.onDefinitionChange());
  }

  get isReady(): boolean {
    return [this.definitions, ...this.resources].every(({ watch }) => watch.synced && !watch.error);
  }

  close(): void {
    this.definitions.close();
    this.serve(undefined);
  }

  private onDefinitionChange(): void {
    const { watch } = this.definitions;
    if (watch.error) return this.logOnce('warn', `Cannot watch the CRD: ${messageOf(watch.error)}`);
    const [definition] = [...watch.objects.values()] as Definition[];
    const served = definition?.spec?.versions?.filter(({ served }) => served).map(({ name }) => name);
    const group = groupOf(this.kind.apiVersions[0]);
    const apiVersion = this.kind.apiVersions.find((each) => served?.some((name) => each === `${group}/${name}`));
    const reason = this.whyNotServed(definition, apiVersion);
    this.serve(reason ? undefined : apiVersion);
    if (reason) this.logOnce(this.options.isExplicit ? 'warn' : 'info', `Not serving ${this.kind.kind}: ${reason}`);
    else this.logOnce('info', `Serving ${this.kind.kind} of ${apiVersion}`);
  }

  private whyNotServed(definition: Definition | undefined, apiVersion: string | undefined): string | undefined {
    if (!definition) return 'its CRD is not installed';
    if (!this.options.isExplicit && !definition.metadata.labels?.[OUR_DEFINITION])
      return 'its CRD is not from "falsework crds", so another controller may serve it. If none does, name it in --kinds';
    if (definition.spec?.scope !== 'Namespaced') return 'its CRD is not namespaced';
    return apiVersion ? undefined : `its CRD does not serve ${this.kind.apiVersions.join(' or ')}`;
  }

  private serve(apiVersion: string | undefined): void {
    if (apiVersion === this.apiVersion) return;
    this.apiVersion = apiVersion;
    for (const subscription of this.resources) subscription.close();
    this.resources = [];
    this.onResourcesChange();
    if (!apiVersion) return;
    const { namespaces } = this.options;
    this.resources = (namespaces.length > 0 ? namespaces : [undefined]).map((namespace) =>
      this.context.kube.watch({ apiVersion, kind: this.kind.kind, namespace }, (event) =>
        this.onResourcesChange(event),
      ),
    );
    // A watch that was open a moment ago is shared, and reports no listing.
    this.onResourcesChange();
  }

  private onResourcesChange(event?: WatchEvent): void {
    if (event?.type === 'DELETED') return this.stopController(event.object.metadata.uid ?? '');
    if (event) return this.onUpdate(event.object);
    const error = this.resources.find(({ watch }) => watch.error)?.watch.error;
    // A new CRD takes a moment to be served.
    if (error instanceof Error && error.name !== 'KindNotServed')
      this.logOnce('warn', `Cannot watch: ${error.message}`);
    const all = this.resources.flatMap(({ watch }) => [...watch.objects.values()]);
    const present = new Set(all.map(({ metadata }) => metadata.uid));
    for (const uid of this.controllers.keys()) if (!present.has(uid)) this.stopController(uid);
    for (const object of this.resources.flatMap(({ watch }) => (watch.error ? [] : [...watch.objects.values()])))
      this.onUpdate(object);
  }

  private onUpdate(object: KubeObject): void {
    const { uid = '' } = object.metadata;
    const controller = this.controllers.get(uid) ?? new ResourceController(this.context, this.kind, object);
    this.controllers.set(uid, controller);
    controller.onUpdate(object);
  }

  private stopController(uid: string): void {
    this.controllers.get(uid)?.stop();
    this.controllers.delete(uid);
  }

  private logOnce(level: 'info' | 'warn', message: string): void {
    if (message !== this.lastLogged) this.context.log[level](message, { kind: this.kind.kind });
    this.lastLogged = message;
  }
}
