// The one list of features that the law tests combine. A new feature joins them by adding a row.

import { createHash } from 'node:crypto';
import { SMALLEST_CROWD } from '../../src/engine/decide/crowds.js';
import { configMap, deployment, job, secret, statefulSet, unprobedDeployment } from '../support/objects.js';

export const PASSWORD = 'correct-horse-battery';

const PLAIN_KEY = 'not-made-up';
export const hashOf = (text) => createHash('sha256').update(text).digest('hex');

const annotated = (object, annotations) => ({ ...object, metadata: { ...object.metadata, annotations } });
const from = (name) => ({ apiVersion: 'v1', kind: 'ConfigMap', name });

/**
 * Each feature changes one of a Plan's two parts: a step with a ConfigMap, and a Deployment that reads it.
 *
 * - `wraps` is set if it only changes how the same thing is written. A part takes one feature of each such kind.
 * - `forms` are those that it works in.
 * - `add` changes the part. Its `value` is the version, in whatever way that reaches the part's objects.
 */
export const FEATURES = {
  inline: { wraps: 'form' },
  files: { wraps: 'form' },
  kustomization: { wraps: 'form' },
  chart: { wraps: 'form' },
  parameter: { wraps: 'source' },
  output: { wraps: 'source' },
  module: { wraps: 'module' },

  /** Its value stays the same, although what it is read from is written. */
  steady: {},
  lookup: {
    forms: ['chart'],
    add(part) {
      const seen = '{{ dig `data` `version` `nothing` (lookup `v1` `ConfigMap` .Release.Namespace `source`) }}';
      part.objects.push(configMap(`${part.name}-seen`, { seen: part.form === 'chart' ? seen : part.version }));
    },
  },
  schema: {
    forms: ['chart'],
    add(part) {
      const properties = {
        value: { type: 'string', pattern: '^v[0-9]$' },
        other: { $ref: 'https://example.invalid/a.json' },
      };
      part.chartFiles['values.schema.json'] = { type: 'object', required: ['value'], properties };
    },
  },
  hooks: {
    forms: ['files', 'kustomization', 'chart'],
    add({ name, value, objects }) {
      const hook = (suffix, annotations) => annotated(job(`${name}-${suffix}`, { image: `app:${value}` }), annotations);
      objects.push(
        hook('migrate', { 'helm.sh/hook': 'pre-install,pre-upgrade' }),
        hook('smoke', { 'helm.sh/hook': 'post-install,post-upgrade', 'helm.sh/hook-delete-policy': 'hook-succeeded' }),
      );
    },
  },
  waves: {
    forms: ['files', 'kustomization'],
    add: ({ name, value, objects }) =>
      objects.push(annotated(configMap(`${name}-early`, { value }), { 'argocd.argoproj.io/sync-wave': '-1' })),
  },
  secrets: {
    add({ name, password, objects }) {
      objects.push(
        secret(`${name}-login`, { password }),
        configMap(`${name}-url`, { url: `postgres://app:${password}@db` }),
      );
    },
  },
  generated: {
    add({ name, form, objects, others }) {
      const old = `(lookup \`v1\` \`Secret\` .Release.Namespace \`${name}-key\`)`;
      const madeUp = `{{ dig \`data\` \`key\` (randAlphaNum 32 | b64enc) ${old} | b64dec }}`;
      objects.push(secret(`${name}-key`, { key: form === 'chart' ? madeUp : { generate: {} } }));
      others.push({
        name: `${name}-copy`,
        objects: [secret(`${name}-copy`, { key: { secretKeyRef: { name: `${name}-key`, key: 'key' } } })],
      });
    },
  },
  /** A password that its chart does not look up. The laws hold it to its hash, and to what it was before an upgrade. */
  madeUp: {
    forms: ['chart'],
    add({ name, form, objects }) {
      const [key, hash] =
        form === 'chart'
          ? ['{{ $key := randAlphaNum 32 }}{{ $key }}', '{{ $key | sha256sum }}']
          : [PLAIN_KEY, hashOf(PLAIN_KEY)];
      objects.push(secret(`${name}-made-up`, { key, hash }));
    },
  },
  captures: {
    add({ name, inlineValue, step, others }) {
      const capture = { from: `${name}-sync`, paths: ['/app.conf'] };
      others.push({
        name: `${name}-sync`,
        temporary: true,
        capture,
        objects: [deployment(`${name}-sync`, { image: `tool:${inlineValue}` })],
      });
      step.needs.push(`${name}-sync`);
      step.objects.push(
        configMap(`${name}-captured`, { conf: { captured: { step: `${name}-sync`, path: '/app.conf' } } }),
      );
    },
  },
  forEach: {
    add(part) {
      part.step.forEach = { items: ['eu'] };
      part.conf.data.zone = part.form === 'chart' ? '{{ .Values.zone }}' : '${each.value}';
      part.values.zone = '${each.value}';
    },
  },
  when: {
    add: ({ name, others }) =>
      others.push({ name: `${name}-extra`, when: 'params.version == "v2"', objects: [configMap(`${name}-extra`)] }),
  },
  approval: { add: ({ step }) => (step.approval = true) },
  /** An approval in a step of its own, which holds back the part. */
  gate: {
    add({ name, step, others }) {
      others.push({ name: `${name}-gate`, approval: true });
      step.needs.push(`${name}-gate`);
    },
  },
  beforeUpdate: {
    add({ name, step, others }) {
      others.push({ name: `${name}-safe`, run: 'beforeUpdate', temporary: true, objects: [job(`${name}-safe`)] });
      step.needs.push(`${name}-safe`);
    },
  },
  checks: {
    add: ({ step }) => (step.checks = [{ name: 'home', http: { service: 'nobody', port: 80 }, onUnreachable: 'pass' }]),
  },
  helpers: {
    add({ name, step, others }) {
      others.push({ name: `${name}-helper`, temporary: true, objects: [configMap(`${name}-helper`)] });
      step.needs.push(`${name}-helper`);
    },
  },
  onChange: {
    add: ({ name, others }) =>
      others.push({ name: `${name}-reload`, needs: [name], run: 'onChange', objects: [job(`${name}-reload`)] }),
  },
  rotated: {
    add({ name, version, others }) {
      const key = { generate: { version: Number(version.slice(1)) } };
      others.push({ name: `${name}-rotated`, objects: [secret(`${name}-rotated-key`, { key })] });
    },
  },
  unprobed: {
    add: ({ name, value, objects }) => objects.push(unprobedDeployment(`${name}-bare`, { image: `app:${value}` })),
  },
  members: {
    add({ name, value, version, objects, step }) {
      const gate = { exec: ['admin', '${member.name}'] };
      step.members = {
        isLeader: gate,
        mayStop: gate,
        recovered: gate,
        beforeAdd: gate,
        beforeRemove: { ...gate, in: 'peer' },
      };
      objects.push(
        statefulSet(`${name}-db`, { image: `db:${value}`, spec: { replicas: 1 + Number(version.slice(1)) } }),
      );
    },
  },
  /** Enough steps side by side to share an activity. */
  crowd: {
    add({ name, inlineValue: value, others }) {
      for (let at = 0; at < SMALLEST_CROWD; at++)
        others.push({
          name: `${name}-many-${at}`,
          needs: [name],
          objects: [configMap(`${name}-many-${at}`, { value })],
        });
    },
  },
  protect: { add: ({ step }) => (step.protect = true) },
  fixed: {
    add(part) {
      const value = part.source === 'output' ? `\${steps.${part.name}.size}` : 'large';
      part.step.outputs.size = { from: from(`${part.name}-conf`), value: 'self.data.size' };
      part.fixed.push({ name: `${part.name}-size`, value, reason: 'the disks are formatted' });
    },
  },
};

export const ofKind = (wraps) => Object.keys(FEATURES).filter((name) => FEATURES[name].wraps === wraps);

/** Those of some features that one part can have together. The earlier one wins. */
export function compatible(names) {
  const kinds = new Set();
  let forms = ofKind('form');
  return names.filter((name) => {
    const { wraps, forms: own = wraps === 'form' ? [name] : forms } = FEATURES[name];
    if ((wraps && kinds.has(wraps)) || !own.some((form) => forms.includes(form))) return false;
    kinds.add(wraps);
    forms = forms.filter((form) => own.includes(form));
    return true;
  });
}
