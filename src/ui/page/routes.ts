import { useEffect } from 'react';
import { useSearchParams } from 'wouter';
import type { Subject } from '../api.js';

export function releasePath({ scope, name }: Subject): string {
  return `/releases/${encodeURIComponent(scope)}/${encodeURIComponent(name)}`;
}

export function rolloutPath(name: string): string {
  return `/rollouts/${encodeURIComponent(name)}`;
}

/** State that is kept in the address, so that it survives a reload. It is empty if it is not there. */
export function useParam(name: string): [string, (value: string) => void] {
  const [params, setParams] = useSearchParams();
  const set = (value: string): void => {
    const next = new URLSearchParams(location.search);
    if (value) next.set(name, value);
    else next.delete(name);
    setParams(next, { replace: true });
  };
  return [params.get(name) ?? '', set];
}

export function useTitle(title: string): void {
  useEffect(() => void (document.title = `${title} · Falsework`), [title]);
}
