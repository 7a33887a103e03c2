import type { BlueprintContext, FactQuery, KubeObject, StepInput } from '../../plan/blueprint.js';
import { DEFINITION } from '../shared/objects.js';
import { nameOf, optionalParts, SERVICES, type Part } from './parts.js';
import type { SubmarineSpec } from './spec.js';

const INGRESS = { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress' };
const INGRESS_ROUTE = { apiVersion: 'traefik.containo.us/v1alpha1', kind: 'IngressRoute' };
const VIRTUAL_SERVICE = { apiVersion: 'networking.istio.io/v1beta1', kind: 'VirtualService' };

export const ROUTING_KINDS = [INGRESS, INGRESS_ROUTE, VIRTUAL_SERVICE];
export const ROUTING_QUERIES: Record<string, FactQuery> = {
  traefik: { ...DEFINITION, name: 'ingressroutes.traefik.containo.us' },
};

const prefixOf = (part: Part): string => (part === 'server' ? '/' : `/${part}`);

export function routingStep(spec: SubmarineSpec, { facts }: BlueprintContext): StepInput {
  // With the key that everyone knows, a route to minio would give its data to whoever reaches the ingress.
  const tools = optionalParts(spec).filter((part) => part !== 'minio' || spec.minio.secretKey);
  const all: Part[] = [...tools, 'server'];
  const objects = spec.virtualservice
    ? [virtualService(all, spec.virtualservice)]
    : facts.traefik?.length
      ? [ingress(['server']), ...tools.map(ingressRoute)]
      : [ingress(all)];
  // Submarine is also reached by port forwarding, on clusters where no controller would ever give it an address.
  return { name: 'routing', needs: all, wait: false, objects };
}

function ingress(parts: Part[]): KubeObject {
  const paths = parts.map((part) => ({
    path: prefixOf(part),
    pathType: 'Prefix',
    backend: { service: { name: SERVICES[part].name, port: { number: SERVICES[part].port } } },
  }));
  return { ...INGRESS, metadata: { name: 'submarine-server-ingress' }, spec: { rules: [{ http: { paths } }] } };
}

function ingressRoute(part: Part): KubeObject {
  const { name, port } = SERVICES[part];
  const route = {
    kind: 'Rule',
    match: `PathPrefix(\`${prefixOf(part)}\`)`,
    services: [{ kind: 'Service', name, port }],
  };
  return {
    ...INGRESS_ROUTE,
    metadata: { name: `${nameOf(part)}-ingressroute` },
    spec: { entryPoints: ['web'], routes: [route] },
  };
}

function virtualService(parts: Part[], given: NonNullable<SubmarineSpec['virtualservice']>): KubeObject {
  // Upstream reads an empty list as "not set", and its own sample has two.
  const hosts = given.hosts?.length ? given.hosts : ['*'];
  const gateways = given.gateways?.length ? given.gateways : ['submarine/submarine-gateway'];
  const http = parts.map((part) => ({
    match: [{ uri: { prefix: prefixOf(part) } }],
    route: [{ destination: { host: SERVICES[part].name, port: { number: SERVICES[part].port } } }],
  }));
  return { ...VIRTUAL_SERVICE, metadata: { name: 'submarine-virtual-service' }, spec: { hosts, gateways, http } };
}
