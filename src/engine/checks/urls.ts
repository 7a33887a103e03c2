import type { Plan } from '../../plan/schema.js';
import type { Problem } from '../../protocol/problems.js';

/** Whether a URL has the origin of an allowed one, and a path at or below its path. */
export function isAllowed(url: string, allowed: string[]): boolean {
  if (!URL.canParse(url)) return false;
  const { origin, pathname, protocol } = new URL(url);
  // Some servers read these as a way up, although the URL standard does not.
  if (!/^https?:$/.test(protocol) || /(\.|%2e){2}(%2f|%5c|;)|(%2f|%5c)(\.|%2e){2}/i.test(pathname)) return false;
  return allowed
    .map((each) => new URL(each))
    .some((base) => base.origin === origin && `${pathname}/`.startsWith(base.pathname.replace(/\/?$/, '/')));
}

export function notAllowed(url: string): string {
  return `the worker may not fetch ${url.replace(/[?#].*/s, '')}; start it with --allow-url, or use "service"`;
}

/** A URL that holds a placeholder is judged when it is fetched. */
export function urlProblems({ spec }: Plan, allowed: string[]): Problem[] {
  return spec.steps.flatMap((step) =>
    (step.checks ?? []).flatMap(({ name, http, prometheus }) => {
      const url = (http ?? prometheus)?.url;
      if (!url || url.includes('${') || isAllowed(url, allowed)) return [];
      return { message: `check ${name} of step ${step.name}: ${notAllowed(url)}` };
    }),
  );
}
