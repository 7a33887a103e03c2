import { maskOf } from '../engine/model/mask.js';
import { SizeLimit } from '../plan/limits.js';
import {
  holds,
  isSecretRef,
  placeholdersOf,
  resolveParameters,
  secretsAmong,
  substitute,
  type ParameterValues,
} from '../plan/parameters.js';
import { locating } from '../plan/sourced.js';
import { asPlainText } from '../plan/step-outputs.js';
import { refuse, type Locate, type Path } from '../protocol/problems.js';

/** A Plan's parameters, for the few fields that are used up on the client. The worker fills in all the others. */
export class Parameters {
  /** Those that the worker cannot give another value. */
  readonly usedUp: ParameterValues = new Map();
  private readonly all: ParameterValues;
  private readonly known: ParameterValues;
  private readonly secrets: string[];
  private readonly limit = new SizeLimit();

  constructor(declarations: unknown, given?: Record<string, unknown>, { isModule = false } = {}) {
    this.all = resolveParameters(declarations, isModule ? given : asPlainText(given));
    this.known = new Map([...this.all].filter(([, value]) => !isSecretRef(value)));
    this.secrets = secretsAmong(declarations, this.all, given);
  }

  /** Whether a step's `when` holds. One that is malformed does, so that validation names it. */
  holds(when: unknown, locate: Locate): boolean {
    const filled = this.filled(when, locate);
    return typeof filled === 'string' || typeof filled === 'boolean'
      ? locating(locate, () => holds(filled, this.all, []))
      : true;
  }

  /** A module may be handed a reference to a Secret. */
  fillForModule<T>(data: T, locate: Locate): T {
    return locating(locate, () => substitute(data, this.all, { limit: this.limit, fit: (value) => value }));
  }

  fill<T>(data: T, locate: Locate): T {
    this.useUp(data);
    return this.filled(data, locate);
  }

  /** Like `fill` and `escape`, but a reference to a Secret is left for the worker. */
  fillKnown<T>(data: T, locate: Locate): T {
    this.useUp(data);
    return this.escape(locating(locate, () => substitute(data, this.known, { limit: this.limit })));
  }

  /** Keeps the worker from substituting again in what was made from substituted values. */
  escape<T>(data: T): T {
    const json = JSON.stringify(data);
    const escaped = json.replace(placeholdersOf(), (match, _escape, name: string, fields: string) =>
      this.known.has(name) && (!fields || typeof this.known.get(name) === 'object') ? `$${match}` : match,
    );
    return escaped === json ? data : (JSON.parse(escaped) as T);
  }

  mask(text: string): string {
    return maskOf(this.secrets)(text);
  }

  useUp(data: unknown): void {
    for (const [, escape, name = ''] of JSON.stringify([data]).matchAll(placeholdersOf())) {
      const value = this.known.get(name);
      if (!escape && value !== undefined) this.usedUp.set(name, value);
    }
  }

  private filled<T>(data: T, locate: Locate): T {
    const onUndeclared = (name: string, path: Path): void => {
      if (!this.all.has(name)) return;
      refuse(`"${name}" refers to a Secret, which only the worker reads`, path);
    };
    // `substitute` looks at nothing when it has no values, and no placeholder has an empty name.
    const values = this.known.size < this.all.size ? new Map([...this.known, ['', '']]) : this.known;
    return locating(locate, () => substitute(data, values, { onUndeclared, limit: this.limit }));
  }
}
