import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';

/** The other folders that each folder of `src` may import. All may import `protocol`. */
const LAYERS = {
  protocol: [],
  plan: ['cel'],
  cel: [],
  readiness: ['cel'],
  blueprints: ['plan'],
  kube: [],
  release: ['plan', 'kube'],
  engine: ['plan', 'cel', 'readiness', 'kube', 'release'],
  activities: ['engine'],
  workflows: ['plan', 'activities'],
  input: ['plan', 'cel', 'kube'],
  client: ['input', 'engine', 'release', 'plan', 'kube'],
  operator: ['client', 'engine', 'release', 'kube', 'plan'],
  sandbox: ['kube'],
};
const PURE = ['protocol', 'cel', 'plan', 'readiness', 'blueprints', 'workflows'];

function restrictions(folder, allowed) {
  const forbidden = [...Object.keys(LAYERS), 'cli', 'worker'].filter(
    (other) => ![folder, 'protocol', ...allowed].includes(other),
  );
  const patterns = [{ regex: `^(\\.\\./)+(${forbidden.join('|')})(/|\\.js$)`, message: 'See docs/architecture.md.' }];
  if (PURE.includes(folder)) {
    patterns.push({ regex: '^node:(?!buffer$|crypto$|path/posix$|util$)', message: `src/${folder} does no I/O.` });
  }
  if (folder !== 'engine') {
    patterns.push({ regex: '^\\.\\.?/(\\.\\./)*engine/(?!index\\.js$)', message: "Use the engine's index." });
  }
  if (folder === 'workflows') {
    patterns.push(
      { regex: '^(\\.\\./)+plan/(?!graph\\.js$)', allowTypeImports: true, message: 'Workflows use only the graph.' },
      { regex: '^(\\.\\./)+activities/', allowTypeImports: true, message: 'Workflows use only activity types.' },
    );
  }
  return {
    files: [`src/${folder}/**`],
    rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns }] },
  };
}

/** Decisions are functions of their arguments: they read no cluster, no clock and no random numbers. */
const pureEngine = {
  files: ['src/engine/{decide,model}/**'],
  rules: {
    '@typescript-eslint/no-restricted-imports': [
      'error',
      {
        patterns: [
          {
            regex:
              '^\\.\\./(?!model/|contract\\.js$|\\.\\./(cel|plan|protocol|readiness)/|\\.\\./release/(record|marks)\\.js$)',
          },
          { regex: '^(?!\\.|node:crypto$|node:util$)', allowTypeImports: true },
        ].map((pattern) => ({ ...pattern, message: 'Decisions do no I/O. Read it in observe/, and pass it in.' })),
      },
    ],
    'no-restricted-globals': ['error', 'process', 'fetch', 'setTimeout', 'setInterval', 'Promise'],
    'no-restricted-properties': ['error', { object: 'Date', property: 'now' }, { object: 'Math', property: 'random' }],
    'no-restricted-syntax': [
      'error',
      ':function[async=true]',
      'ImportExpression',
      'NewExpression[callee.name="Date"][arguments.length=0]',
    ],
  },
};

const oneTemporalClient = {
  files: ['src/**'],
  ignores: ['src/client/temporal.ts'],
  rules: {
    'no-restricted-imports': [
      'error',
      {
        patterns: [
          {
            group: ['@temporalio/client'],
            importNamePattern: 'Client$',
            allowTypeImports: true,
            message: 'Use temporalClient, which has the codecs.',
          },
        ],
      },
    ],
  },
};

export default ts.config(
  { ignores: ['dist/'] },
  js.configs.recommended,
  ts.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['src/**/*.ts'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-non-null-assertion': 'error',
    },
  },
  { rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }] } },
  Object.entries(LAYERS).map(([folder, allowed]) => restrictions(folder, allowed)),
  pureEngine,
  oneTemporalClient,
);
