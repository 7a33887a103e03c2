import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { parseAllDocuments } from 'yaml';

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');

test.each(['worker', 'operator'])('the %s is not root, and leaves its user to the image or to OpenShift', (name) => {
  const objects = parseAllDocuments(read(`deploy/${name}.yaml`)).map((document) => document.toJS());
  const pod = objects.find(({ kind }) => kind === 'Deployment').spec.template.spec;
  expect(pod.securityContext.runAsNonRoot).toBe(true);
  expect(JSON.stringify(pod)).not.toMatch(/runAsUser|runAsGroup|fsGroup/);
  // A kubelet can check runAsNonRoot only against a number.
  expect(read('Dockerfile')).toMatch(/^USER [1-9]\d*(:\d+)?$/m);
});
