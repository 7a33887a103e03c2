import { defineBlueprint, z } from 'falsework/blueprint';

export default defineBlueprint({
  apiVersions: ['example.com/v1'],
  kind: 'WebApp',
  plural: 'webapps',
  spec: z.strictObject({ image: z.string(), replicas: z.int().min(1).default(2), settings: z.string() }),
  facts: (spec) => ({ settings: { apiVersion: 'v1', kind: 'ConfigMap', name: spec.settings } }),
  reads: [{ apiVersion: 'v1', kind: 'ConfigMap' }],
  creates: [
    { apiVersion: 'batch/v1', kind: 'Job' },
    { apiVersion: 'apps/v1', kind: 'Deployment' },
  ],

  plan({ image, replicas, settings }, { name, facts, refuse }) {
    if (facts.settings.length === 0) refuse(['spec', 'settings'], `there is no ConfigMap "${settings}"`);

    const container = { name: 'app', image, envFrom: [{ configMapRef: { name: settings } }] };
    const labels = { app: name };
    const migration = {
      apiVersion: 'batch/v1',
      kind: 'Job',
      metadata: { name: `${name}-migrate` },
      spec: { template: { spec: { restartPolicy: 'Never', containers: [{ ...container, args: ['migrate'] }] } } },
    };
    const web = {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name },
      spec: {
        replicas,
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: [container] } },
      },
    };
    return {
      steps: [
        { name: 'migrate', objects: [migration] },
        { name: 'web', needs: ['migrate'], objects: [web] },
      ],
    };
  },
});
