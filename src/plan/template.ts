export interface Template {
  variables?: Record<string, string>;
  settings?: Record<string, string>;
  required?: { oneOf: string[]; reason: string }[];
  separator?: string;
}

/** A captured file cannot be rendered as the Plan asks. */
export class TemplateError extends Error {
  override readonly name = 'TemplateError';
}

/** Fills in a captured file's `${variables}`, then overwrites or appends its top-level settings. */
export function renderTemplate(
  template: string,
  { variables, settings = {}, required = [], separator = '=' }: Template,
): string {
  const lines = template.split('\n').map((line, index) => (variables ? fill(line, index + 1, variables) : line));
  for (const [key, value] of Object.entries(settings)) {
    // A file saved by an editor, or `echo` piped into a Secret, ends in a line break that is not part of the value.
    const setting = `${key}${separator}${value.replace(/\r?\n$/, '')}`;
    if (/[\r\n]/.test(setting)) throw new TemplateError(`the setting ${JSON.stringify(key)} holds a line break`);
    const sets = (line: string): boolean => valueIn(line, key, separator) !== undefined;
    if (!lines.some(sets)) lines.splice(lines.at(-1) === '' ? -1 : lines.length, 0, setting);
    for (const [index, line] of lines.entries()) if (sets(line)) lines[index] = setting;
  }
  const hasValue = (key: string): boolean => lines.some((line) => valueIn(line, key, separator));
  const unmet = required.filter(({ oneOf }) => !oneOf.some(hasValue));
  if (unmet.length > 0) {
    throw new TemplateError(
      unmet.map(({ oneOf, reason }) => `${oneOf.join(' or ')} has no value: ${reason}`).join('; '),
    );
  }
  return lines.join('\n');
}

/** What a line gives to a top-level key, without any comment. Undefined if it does not set that key. */
function valueIn(line: string, key: string, separator: string): string | undefined {
  const rest = line.slice(key.length).trimStart();
  if (!line.startsWith(key) || !rest.startsWith(separator.trim())) return undefined;
  return rest
    .slice(separator.trim().length)
    .replace(/(^|\s)#.*/s, '')
    .trim();
}

function fill(line: string, number: number, variables: Record<string, string>): string {
  const comment = line.search(/(^|\s)#/);
  return line.replace(/\$\{(\w+)\}/g, (placeholder, name: string, offset: number) => {
    if (comment !== -1 && offset > comment) return placeholder;
    const value = Object.hasOwn(variables, name) ? variables[name] : undefined;
    if (value === undefined) throw new TemplateError(`line ${number} uses ${placeholder}, which has no value`);
    return value;
  });
}
