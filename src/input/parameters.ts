import { decryptedAmong, resolveParameters, substitute, type ParameterValues } from '../plan/parameters.js';
import type { Parameter } from '../plan/schema.js';
import { SizeLimit } from '../plan/size.js';
import { InvalidInput, type Path } from '../protocol/problems.js';
import { locating, type Locator } from './sourced.js';

/** A Plan's parameters, for the few fields that are used up on the client. The worker fills in all the others. */
export class Parameters {
  private readonly all: ParameterValues;
  private readonly known: ParameterValues;
  private readonly secrets: string[];
  private readonly limit = new SizeLimit();

  constructor(declarations: unknown, given?: Record<string, unknown>) {
    this.all = resolveParameters(declarations, given);
    this.known = new Map([...this.all].filter(([, value]) => typeof value !== 'object'));
    this.secrets = Object.entries((declarations ?? {}) as Record<string, Parameter>)
      .flatMap(([name, { secret }]) => {
        const value = this.known.get(name);
        return secret && value && typeof value !== 'object' ? [String(value)] : [];
      })
      .concat(decryptedAmong(given));
  }

  fill<T>(data: T, locate: Locator): T {
    const onUndeclared = (name: string, path: Path): void => {
      if (!this.all.has(name)) return;
      throw new InvalidInput([{ path, message: `"${name}" refers to a Secret, which only the worker reads` }]);
    };
    // `substitute` looks at nothing when it has no values, and no placeholder has an empty name.
    const values = this.known.size < this.all.size ? new Map([...this.known, ['', '']]) : this.known;
    return locating(locate, () => substitute(data, values, { onUndeclared, limit: this.limit }));
  }

  /** Keeps the worker from substituting again in what was made from substituted values. */
  escape<T>(data: T): T {
    const json = JSON.stringify(data);
    const escaped = json.replace(/\$\{params\.([\w-]+)\}/g, (match, name: string) =>
      this.all.has(name) ? `$${match}` : match,
    );
    return escaped === json ? data : (JSON.parse(escaped) as T);
  }

  mask(text: string): string {
    return this.secrets.reduce((masked, secret) => masked.replaceAll(secret, '***'), text);
  }
}
