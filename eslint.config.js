import js from '@eslint/js';
import reactHooks from 'eslint-plugin-react-hooks';
import globals from 'globals';
import ts from 'typescript-eslint';

/** The other folders that each folder of `src` may import. All may import `protocol`. */
const LAYERS = {
  protocol: [],
  plan: ['cel', 'release/upgrade.js'],
  cel: [],
  readiness: ['cel'],
  blueprints: ['plan'],
  kube: [],
  release: ['plan', 'kube', 'helm/annotations.js'],
  engine: ['plan', 'cel', 'readiness', 'kube', 'release'],
  helm: ['plan', 'readiness', 'kube', 'release', 'engine', 'inspect', 'client'],
  inspect: ['plan', 'readiness', 'kube', 'release', 'engine', 'helm', 'client'],
  activities: ['engine', 'kube'],
  workflows: ['plan', 'engine', 'activities', 'rollouts'],
  input: ['plan', 'helm', 'engine/model/mask.js'],
  client: ['input', 'engine', 'inspect', 'helm', 'rollouts', 'fleet', 'release', 'plan', 'kube'],
  fleet: ['client', 'rollouts', 'input', 'helm', 'inspect', 'engine', 'release', 'plan', 'kube'],
  rollouts: [
    'worker',
    'client',
    'input',
    'workflows',
    'activities',
    'inspect',
    'engine',
    'readiness',
    'release',
    'plan',
    'kube',
  ],
  operator: ['client', 'input', 'helm', 'engine', 'inspect', 'release', 'kube', 'plan'],
  sandbox: ['kube'],
  ui: ['client', 'fleet', 'rollouts', 'inspect', 'release', 'plan'],
};
const PURE = ['protocol', 'cel', 'plan', 'readiness', 'blueprints', 'workflows'];

function restrictions(folder, allowed) {
  const forbidden = [...Object.keys(LAYERS), 'cli', 'worker'].filter(
    (other) => ![folder, 'protocol', ...allowed].includes(other),
  );
  const files = allowed.filter((each) => each.endsWith('.js'));
  const regex = `^(\\.\\./)+(?!(${files.join('|')})$)(${forbidden.join('|')})(/|\\.js$)`;
  const patterns = [{ regex, message: 'See docs/architecture.md.' }];
  if (PURE.includes(folder)) {
    patterns.push({ regex: '^node:(?!buffer$|crypto$|path/posix$|util$)', message: `src/${folder} does no I/O.` });
  }

  if (folder === 'workflows') {
    patterns.push(
      { regex: '^(\\.\\./)+plan/(?!graph\\.js$)', allowTypeImports: true, message: 'Workflows use only the graph.' },
      {
        regex: '^(\\.\\./)+(activities|engine)/',
        allowTypeImports: true,
        message: 'Workflows use only activity types.',
      },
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
              '^\\.\\./(?!model/|contract\\.js$|\\.\\./(cel|plan|protocol|readiness)/|\\.\\./(release/(record|marks|upgrade)|collections)\\.js$)',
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

const page = {
  files: ['src/ui/page/**'],
  extends: [reactHooks.configs['recommended-latest']],
  languageOptions: { globals: globals.browser },
  rules: {
    'no-restricted-syntax': [
      'error',
      { selector: 'JSXAttribute[name.name="dangerouslySetInnerHTML"]', message: 'Text stays text.' },
    ],
  },
};

export default ts.config(
  { ignores: ['dist/'] },
  js.configs.recommended,
  ts.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['src/**/*.{ts,tsx}'],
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
  page,
);
