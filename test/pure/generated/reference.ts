// Makes docs/reference.md from the declarations of the commands, the options and the schemas.
import { flagOf } from '../../../src/cli/flags.js';
import { createProgram } from '../../../src/cli/program.js';
import { groupBy } from '../../../src/collections.js';
import { fleetSchema } from '../../../src/fleet/schema.js';
import { chartSchema, parameterSchema, planSpecSchema, stepSchema } from '../../../src/plan/schema.js';
import { OPTIONS } from '../../../src/protocol/options.js';
import { rolloutSchema, targetSchema, waveSchema } from '../../../src/rollouts/schema.js';

/** The schema of a field's value, or of each of its items. */
function inside(schema, ...path) {
  const inner = schema.valueType ?? schema.unwrap?.();
  if (inner) return inside(inner, ...path);
  return path.length > 0 ? inside(schema.shape[path[0]], ...path.slice(1)) : schema;
}

const fleet = (...path) => inside(fleetSchema, 'spec', ...path);

/** A title, the page that explains it, its schema, and the fields that are listed elsewhere or that only code sets. */
const SHAPES = [
  ['Plan', 'plan.md', planSpecSchema],
  ['Parameter', 'plan.md#parameters', parameterSchema, ['gatheredWith']],
  ['Step', 'plan.md', stepSchema],
  ['Chart', 'input.md#charts', chartSchema],
  ['Check', 'rollout-reference.md#checks', inside(stepSchema, 'checks')],
  ['Address of a check', 'rollout-reference.md#checks', inside(stepSchema, 'checks', 'http')],
  ['Members', 'members.md', inside(stepSchema, 'members')],
  ['Gate of members', 'members.md#gates', inside(stepSchema, 'members', 'mayStop')],
  ['Rollout', 'rollout-reference.md#rollouts', inside(rolloutSchema, 'spec'), ['rollBack', 'coalesce']],
  ['Target', 'rollout-reference.md#rollouts', targetSchema, ['input', 'unavailable', 'ownParams', 'paramsFile']],
  ['Wave', 'rollout-reference.md#rollouts', waveSchema],
  ['Fleet', 'fleet-reference.md', fleet()],
  ['Environment', 'fleet-reference.md', fleet('environments'), Object.keys(waveSchema.shape).slice(1)],
  ['Release', 'fleet-reference.md', fleet('releases')],
  ['Release in an environment', 'fleet-reference.md#versions', fleet('releases', 'environments')],
];

const code = (text) => `\`${text}\``;
const codes = (texts) => texts.map(code).join(', ');
const choicesIn = (choices) => (choices ? ` (${codes(choices)})` : '');

/** Markdown would take a flag for a dash, and `${` for the start of a formula. */
const prose = (text) => text.replace(/(?<![\w`])(--[a-z-]+|\$\{[\w.]+\}|\*)/g, code);

function table(titles, rows) {
  return [titles, titles.map(() => '-'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

function commandsOf({ commands }) {
  const rows = commands
    .filter((command) => command.name() !== 'complete')
    .map((command) => [
      code(`${command.name()} ${command.usage().replace('[options]', '').trim()}`.trim()),
      prose(command.description()),
    ]);
  return table(['Command', 'Does'], rows);
}

/** Flags that the same commands take stand together. Of one that most commands take, `--help` says which. */
function flagsOf({ commands }) {
  const meaningOf = ({ description, argChoices, envVar }) =>
    prose(description) + choicesIn(argChoices) + (envVar ? `; or ${code(envVar)}` : '');
  const uses = commands.flatMap((command) =>
    command.options.map((option) => ({ line: `- ${code(option.flags)}: ${meaningOf(option)}`, name: command.name() })),
  );
  const takersOf = (each) =>
    each.length > commands.length / 3 ? 'most commands' : each.map(({ name }) => name).join(', ');
  const groups = [...groupBy(groupBy(uses, ({ line }) => line).values(), takersOf)];
  return groups
    .toSorted(([, [a]], [, [b]]) => b.length - a.length)
    .map(([takers, flags]) => `**For ${takers}**\n\n${flags.map(([{ line }]) => line).join('\n')}`)
    .join('\n\n');
}

function optionsOf(options) {
  const listed = Object.entries(options).filter(([, { schema, flag }]) => flag ?? schema.description);
  const entryOf = ([name, { schema, flag }]) => {
    const long = flag && /--[\w-]+/.exec(flag[0])[0];
    return long === flagOf(name) ? code(name) : `${code(name)} (${long ? code(long) : schema.description})`;
  };
  const groups = groupBy(listed, ([, { verbs }]) => verbs.join(', '));
  return table(
    ['Workflows', 'Options'],
    [...groups].map(([verbs, own]) => [verbs, own.map(entryOf).join(', ')]),
  );
}

function fieldsOf([title, page, { shape }, omitted = []]) {
  const rows = Object.entries(shape)
    .filter(([name]) => !omitted.includes(name))
    .map(([name, schema]) => {
      if (!schema.description) throw new Error(`${title}: the field "${name}" has no description`);
      const { type, options } = inside(schema);
      return `- ${code(name)}: ${prose(schema.description)}${choicesIn(type === 'enum' ? options : undefined)}`;
    });
  return `### [${title}](${page})\n\n${rows.join('\n')}`;
}

export function reference() {
  const program = createProgram();
  const parts = [
    '<!-- Made from the code by `npm run generate`. -->',
    '# Commands, flags and fields',
    '## Commands',
    commandsOf(program),
    '## Flags',
    flagsOf(program),
    '## Options',
    'Workflows and the client take these. Most are a flag in camel case.',
    optionsOf(OPTIONS),
    '## Fields',
    ...SHAPES.map(fieldsOf),
  ];
  return `${parts.join('\n\n')}\n`;
}
