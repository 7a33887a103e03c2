import fc from 'fast-check';
import { configMap, deployment, plan } from '../support/objects.js';
import { compatible, FEATURES, ofKind, PASSWORD } from './features.js';

const NAMES = Object.keys(FEATURES);
const someFeatures = fc.shuffledSubarray(NAMES).map(compatible);

/** The features of each of a Plan's two parts. A failure shrinks to fewer of them. */
export const shapes = fc.tuple(someFeatures, someFeatures);

/** The pairs that a shape has. Two features that can be in one part count only if they are. */
export function pairsIn([first, second]) {
  const pairsOf = (some, others, counts) =>
    some.flatMap((a) => others.filter((b) => a !== b && counts(a, b)).map((b) => [a, b].sort().join(' and ')));
  const areApart = (a, b) => compatible([a, b]).length < 2;
  return [
    ...pairsOf(first, first, () => true),
    ...pairsOf(second, second, () => true),
    ...pairsOf(first, second, areApart),
  ];
}

export const ALL_PAIRS = NAMES.flatMap((a) => NAMES.filter((b) => a < b).map((b) => `${a} and ${b}`));

/** A few shapes that have every pair of features between them. */
export function coveringShapes(seed) {
  const candidates = fc
    .sample(fc.noBias(shapes), { seed, numRuns: 400 })
    .map((shape) => ({ shape, pairs: pairsIn(shape) }));
  const chosen = [];
  for (const missing = new Set(ALL_PAIRS); missing.size > 0;) {
    const gain = ({ pairs }) => new Set(pairs.filter((pair) => missing.has(pair))).size;
    const best = candidates.reduce((a, b) => (gain(b) > gain(a) ? b : a));
    if (gain(best) === 0) throw new Error(`No shape has ${[...missing].join(', ')}`);
    for (const pair of best.pairs) missing.delete(pair);
    chosen.push(best.shape);
  }
  return chosen;
}

/** The same Plan, written as plainly as it can be. Hooks and waves count only in files. */
export function unwrapped(shape) {
  return shape.map((features) => {
    const rest = features.filter((name) => !FEATURES[name].wraps);
    return [rest.some((name) => ['hooks', 'waves'].includes(name)) ? 'files' : 'inline', ...rest];
  });
}

const PARAMETERS = { version: {}, password: { secret: true } };
const outputOf = (name, field) => ({
  from: { apiVersion: 'v1', kind: 'ConfigMap', name },
  value: `self.data.${field}`,
});

/** The files of a Plan at a version, such as `v1`, and its parameters. */
export function inputOf(shape, version, namespace) {
  const files = {};
  const source = {
    name: 'source',
    objects: [configMap('source', { version, given: '${params.version}', steady: 'v0' })],
    outputs: { value: outputOf('source', 'version'), steady: outputOf('source', 'steady') },
  };
  // The second part takes its output from the first, where that has the version.
  const parts = shape.map((features, at) =>
    partOf(features, ['a', 'b'][at], at === 0 || shape[0].includes('steady') ? 'source' : 'a', version, files),
  );
  const hasSecrets = shape.flat().includes('secrets');
  const parameters = hasSecrets ? PARAMETERS : { version: {} };
  const fixed = parts.flatMap((part) => part.fixed);
  const steps = labelled([source, ...parts.flatMap((part) => part.steps)]);
  files['plan.json'] = plan(namespace, steps, { parameters, ...(fixed.length > 0 && { fixed }) });
  return { files, params: { version, ...(hasSecrets && { password: PASSWORD }) } };
}

function partOf(features, name, supplier, version, files) {
  const has = (feature) => features.includes(feature);
  const forms = features.reduce(
    (all, each) => all.filter((form) => FEATURES[each].forms?.includes(form) ?? true),
    ofKind('form'),
  );
  const form = ofKind('form').find(has) ?? forms[0];
  const source = ofKind('source').find(has);
  const given = has('steady')
    ? ({ output: '${steps.source.steady}' }[source] ?? 'v0')
    : ({ parameter: '${params.version}', output: `\${steps.${supplier}.value}` }[source] ?? version);
  const inlineValue = has('module') ? '${params.value}' : given;
  const value = form === 'chart' ? '{{ .Values.value }}' : inlineValue;
  const password = form === 'chart' ? '{{ .Values.password }}' : '${params.password}';

  // From version to version, one field and one object go, and others come.
  const turnover = has('steady') ? 'v0' : version;
  const conf = configMap(`${name}-conf`, { value, size: 'large', [`only-${turnover}`]: 'yes' });
  const web = deployment(`${name}-web`, { container: { envFrom: [{ configMapRef: { name: `${name}-conf` } }] } });
  const needs = has('module') ? [] : [name === 'a' ? 'source' : 'a'];
  const step = { name, needs, objects: [], outputs: { value: outputOf(`${name}-conf`, 'value') } };
  const part = {
    ...{ name, form, source, version, value, inlineValue, password, conf, step },
    objects: [conf, ...(has('protect') ? [] : [configMap(`${name}-only-${turnover}`)])],
    // Its Deployment is in a step of its own, so that a restart has to cross from step to step.
    others: [{ name: `${name}-web`, needs: [name], objects: [web] }],
    values: { value: inlineValue, ...(has('secrets') && { password: '${params.password}' }) },
    chartFiles: {},
    fixed: [],
  };
  for (const feature of features.toSorted()) FEATURES[feature].add?.(part);

  const objects = part.objects.map((object) => withStepLabel(object, name));
  const list = { apiVersion: 'v1', kind: 'List', items: objects };
  const write = (all) => Object.entries(all).forEach(([path, content]) => (files[`${name}/${path}`] = content));
  if (form === 'inline') step.objects.push(...objects);
  if (form === 'files' || form === 'kustomization') write({ 'all.json': list });
  if (form === 'files') step.files = [name];
  if (form === 'kustomization') write({ 'kustomization.yaml': 'resources: [all.json]' });
  if (form === 'kustomization') step.kustomize = name;
  if (form === 'chart') {
    const templates = objects.map((object) => [`templates/${object.metadata.name}.yaml`, object]);
    write({
      'Chart.yaml': 'apiVersion: v2\nname: part\nversion: 1.0.0',
      ...Object.fromEntries(templates),
      ...part.chartFiles,
    });
    step.chart = { name, values: part.values };
  }
  const steps = [step, ...part.others];
  if (!has('module')) return { steps, fixed: part.fixed };

  const params = {
    value: given,
    version: '${params.version}',
    ...(has('secrets') && { password: '${params.password}' }),
  };
  const parameters = { value: {}, version: {}, ...(has('secrets') && { password: { secret: true } }) };
  const module = plan(undefined, labelled(steps), { parameters, outputs: step.outputs, fixed: part.fixed });
  return { steps: [{ name, needs: [name === 'a' ? 'source' : 'a'], plan: module, params }], fixed: [] };
}

/** Each object says which step it is from, so that a write can be matched with what the diff said of that step. */
function labelled(steps) {
  return steps.map((step) =>
    step.objects ? { ...step, objects: step.objects.map((object) => withStepLabel(object, step.name)) } : step,
  );
}

function withStepLabel(object, step) {
  return { ...object, metadata: { ...object.metadata, labels: { step } } };
}
