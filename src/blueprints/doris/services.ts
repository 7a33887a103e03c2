import type { BlueprintContext, KubeObject } from '../../plan/blueprint.js';
import { SERVICE } from '../shared/objects.js';
import type { Configured } from './config.js';
import { accessService, internalService } from './model.js';

const SERVICE_ROLE = 'app.doris.service/role';

export function servicesOf(component: Configured, context: BlueprintContext): KubeObject[] {
  const { role, labels, selector, traits, mainPort } = component;
  const internal = {
    ...SERVICE,
    metadata: { name: internalService(component), labels: { ...labels, [SERVICE_ROLE]: 'internal' } },
    spec: {
      clusterIP: 'None',
      // Members must find each other in order to become ready.
      publishNotReadyAddresses: true,
      selector,
      ports: [{ name: traits.mainPort, port: mainPort, targetPort: mainPort }],
    },
  };
  return role === 'broker' ? [internal] : [internal, external(component, context)];
}

function external(component: Configured, context: BlueprintContext): KubeObject {
  const { labels, selector, ports } = component;
  const { type = 'ClusterIP', annotations, loadBalancerIP, servicePorts = [] } = component.spec.service ?? {};
  for (const [index, { targetPort, nodePort }] of servicePorts.entries()) {
    const path = [...component.path, 'service', 'servicePorts', index];
    if (!ports.some(({ port }) => port === targetPort)) {
      context.refuse([...path, 'targetPort'], `must be one of ${ports.map(({ port }) => port).join(', ')}`);
    }
    if (nodePort && type === 'ClusterIP') context.refuse([...path, 'nodePort'], 'needs type NodePort or LoadBalancer');
  }
  return {
    ...SERVICE,
    metadata: { name: accessService(component), labels: { ...labels, [SERVICE_ROLE]: 'access' }, annotations },
    spec: {
      type,
      loadBalancerIP,
      sessionAffinity: type === 'LoadBalancer' ? 'None' : 'ClientIP',
      selector,
      ports: ports.map(({ name, port }) => ({
        name,
        port,
        targetPort: port,
        nodePort: servicePorts.find(({ targetPort }) => targetPort === port)?.nodePort,
      })),
    },
  };
}
