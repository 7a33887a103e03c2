/** A pod as the API server would hold it. Settings are annotations, without their prefix. */
export function podWith(settings = {}, spec = {}, name = 'web-1') {
  const annotations = Object.entries(settings).map(([key, value]) => [`sandbox.falsework.dev/${key}`, value]);
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, namespace: 'shop', uid: 'u1', annotations: Object.fromEntries(annotations) },
    spec: { restartPolicy: 'Always', containers: [{ name: 'main', image: 'app:1' }], ...spec },
    status: { phase: 'Pending' },
  };
}
