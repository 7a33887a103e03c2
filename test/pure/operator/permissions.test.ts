import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { parseAllDocuments } from 'yaml';
import { builtInBlueprints } from '../../../src/blueprints/index.js';
import { definitionName, kindsNamed } from '../../../src/operator/kinds.js';
import { accessFor } from '../../../src/operator/permissions.js';

const all = kindsNamed([], builtInBlueprints);
const verbsOn = (rules, group, resource) =>
  rules.flatMap(({ apiGroups, resources, verbs }) =>
    apiGroups.includes(group) && resources.includes(resource) ? verbs : [],
  );
const rulesFor = (kind) => accessFor([kind], { namespace: 'shop', serviceAccount: 'deployer' })[1].rules;

test('kinds are named as kubectl names them, and a typo is refused', () => {
  expect(kindsNamed(['plans', 'doriscluster', 'Plan'], builtInBlueprints).map(({ kind }) => kind)).toEqual([
    'Plan',
    'DorisCluster',
  ]);
  expect(() => kindsNamed(['Submarin'], builtInBlueprints)).toThrow('did you mean "Submarine"');
});

test.each(all)("$kind's Role has no wildcard, and no verb that lifts RBAC's own limits", (kind) => {
  expect(JSON.stringify(rulesFor(kind))).not.toMatch(/\*|"(bind|escalate|impersonate)"/);
});

test('a Role manages what a blueprint creates, and only reads what it reads', () => {
  const creates = [
    { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy' },
    { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress' },
  ];
  const rules = rulesFor({ plural: 'things', creates, reads: [{ apiVersion: 'v1', kind: 'Endpoints' }] });
  expect(rules).toContainEqual({
    apiGroups: ['networking.k8s.io'],
    resources: ['ingresses', 'networkpolicies'],
    verbs: ['create', 'delete', 'get', 'list', 'patch', 'watch'],
  });
  expect(verbsOn(rules, '', 'endpoints')).toEqual(['get', 'list', 'watch']);
});

test.each(all)("the installed operator's ClusterRole covers $kind", (kind) => {
  const { rules } = parseAllDocuments(readFileSync('deploy/operator.yaml', 'utf8'))[1].toJS();
  const group = definitionName(kind).slice(kind.plural.length + 1);
  expect(verbsOn(rules, group, kind.plural)).toEqual(['get', 'list', 'watch', 'patch']);
  expect(verbsOn(rules, group, `${kind.plural}/status`)).toEqual(['patch']);
});
