import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createProgram } from '../../src/cli/program.js';

const { default: ts } = await globalThis.importNatively('typescript');

/** Callers only pass these along, so their fields are no part of the API. */
const OPAQUE = ['Loaded'];

/**
 * All that a program or a script can rely on by name, one name to a line. It reads the built package.
 * The brief form does not repeat an exported type's fields wherever that type is used. It is a subset of the full form.
 */
export function publicSurface({ isBrief = false } = {}) {
  return [...new Set([...commands(), ...exportedTypes(isBrief), ...exportedValues()])].sort();
}

function commands() {
  return createProgram().commands.flatMap((command) => {
    const name = `falsework ${command.name()}`;
    const operands = command.registeredArguments.map(
      ({ variadic }, index) => `operand${index}${variadic ? '...' : ''}`,
    );
    const flags = command.options.flatMap(({ short, long, required, argChoices = [], envVar }) => [
      ...[short, long].filter(Boolean).map((flag) => (required ? `${flag} VALUE` : flag)),
      ...argChoices.map((choice) => `${long} ${choice}`),
      ...(envVar ? [`${long} $${envVar}`] : []),
    ]);
    return [name, ...[...operands, ...flags].map((part) => `${name} ${part}`)];
  });
}

function entryPoints() {
  const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
  const entries = Object.entries(exports).map(([path, file]) => [`falsework${path.slice(1)}`, file]);
  return [...entries.filter(([, file]) => file.endsWith('.js')), ['workflow-types', './dist/workflows/index.js']];
}

/** An `export type` of a class passes for the class in the declarations, so the modules are also loaded. */
function exportedValues() {
  const script = `for (const [name, file] of ${JSON.stringify(entryPoints())})
    for (const key of Object.keys(await import(file))) console.log(name, 'value', key)`;
  return execFileSync(process.execPath, ['--input-type=module', '-e', script], { encoding: 'utf8' }).trim().split('\n');
}

function exportedTypes(isBrief) {
  const entries = entryPoints()
    .filter(([name]) => name.startsWith('falsework'))
    .map(([name, file]) => [name, file.replace(/\.js$/, '.d.ts')]);
  const options = { strict: true, module: ts.ModuleKind.NodeNext, target: ts.ScriptTarget.ES2023, types: [] };
  const program = ts.createProgram(
    entries.map(([, file]) => file),
    options,
  );
  const checker = program.getTypeChecker();
  const exports = entries.flatMap(([entry, file]) =>
    checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file))).map((exported) => {
      const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
      const isType = symbol.flags & ts.SymbolFlags.Type;
      const type = isType ? checker.getDeclaredTypeOfSymbol(symbol) : checker.getTypeOfSymbol(symbol);
      return { entry, name: exported.name, type };
    }),
  );
  return exports.flatMap(({ entry, name, type }) => [
    ...pathsIn({ checker, exports, isBrief }, type, `${entry} ${name}`),
  ]);
}

/** Yields `path.field`, `path[]`, `path(0)` for an argument, `path()` for a result, and `path = "literal"`. */
function* pathsIn(context, type, path, enclosing = []) {
  const { checker, exports, isBrief } = context;
  yield path;
  if (enclosing.includes(type) || OPAQUE.includes(type.symbol?.name)) return;
  const within = (inner, suffix = '') => pathsIn(context, inner, path + suffix, [...enclosing, type]);
  if (type.isStringLiteral()) yield `${path} = "${type.value}"`;
  if (type.isUnionOrIntersection()) for (const member of type.types) yield* within(member);
  if (!(type.flags & ts.TypeFlags.Object)) return;
  if (checker.isArrayLikeType(type)) return yield* within(type.getNumberIndexType(), '[]');
  if (type.symbol?.name === 'Promise') return yield* within(checker.getAwaitedType(type));
  const exportedAs =
    enclosing.length > 0
      ? exports.filter((each) => each.type === (type.target?.isClassOrInterface() ? type.target : type))
      : [];
  for (const { name } of exportedAs) yield `${path} is ${name}`;
  if (isBrief && exportedAs.length > 0) return;
  if (isForeign(type.symbol) && type.symbol.flags & ts.SymbolFlags.Type && type.symbol.name !== '__type') return;

  for (const signature of type.getCallSignatures()) {
    for (const [index, parameter] of signature.parameters.entries())
      yield* within(checker.getTypeOfSymbol(parameter), `(${index})`);
    yield* within(signature.getReturnType(), '()');
  }
  if (type.getStringIndexType()) yield* within(type.getStringIndexType(), '.*');
  for (const property of type.getProperties()) {
    const [declaration] = property.declarations ?? [];
    const isPrivate = declaration && ts.getCombinedModifierFlags(declaration) & ts.ModifierFlags.Private;
    if (!isPrivate && !isForeign(property)) yield* within(checker.getTypeOfSymbol(property), `.${property.name}`);
  }
}

const isForeign = (symbol) => symbol?.declarations?.[0]?.getSourceFile().fileName.includes('node_modules/') ?? false;
