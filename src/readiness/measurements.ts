import * as z from 'zod';
import { Expressions } from '../cel/expressions.js';
import { messageOf } from '../protocol/problems.js';

interface Check {
  pass?: string;
  prometheus?: object;
}

export interface Reply {
  status: number;
  headers: Record<string, string>;
  body: string;
}

export interface Measurement {
  outcome: 'passed' | 'failed' | 'no data' | 'unreachable';
  /** The values that were judged, or why there were none. It has not been masked. */
  seen: string;
  /** It failed because `pass` could not be evaluated. */
  isUnclear?: true;
  /** The number that was judged: a series' value, or a response's status. */
  value?: number;
}

const DEFAULT_HTTP_PASS = 'status >= 200 && status < 300';
const overReply = new Expressions({ status: 'int', headers: 'map', body: 'string', json: 'dyn' });
const overSeries = new Expressions({ value: 'dyn', labels: 'map' });

const sample = z.tuple([z.number(), z.string()]);
const queryResult = z.object({
  status: z.literal('success'),
  warnings: z.array(z.string()).nullish(),
  /** VictoriaMetrics says so, where Prometheus and Thanos warn. */
  isPartial: z.boolean().optional(),
  data: z.discriminatedUnion('resultType', [
    z.object({ resultType: z.literal('scalar'), result: sample }),
    z.object({
      resultType: z.literal('vector'),
      result: z.array(z.object({ metric: z.record(z.string(), z.string()), value: sample })),
    }),
  ]),
});

/** What is wrong with a check's CEL, if anything. */
export function faultInPass({ pass, prometheus }: Check): string | undefined {
  return pass && (prometheus ? overSeries : overReply).check(pass);
}

/** The numbers that a check compares the `value` of its measurements with. */
export function limitsOf({ pass = DEFAULT_HTTP_PASS, prometheus }: Check): number[] {
  return prometheus ? overSeries.boundsOf(pass, 'value') : overReply.boundsOf(pass, 'status');
}

export function judgeReply(check: Check, reply: Reply): Measurement {
  const pass = check.pass ?? DEFAULT_HTTP_PASS;
  if (check.prometheus) return judgeQuery(pass, reply);
  const evaluate = (): unknown => overReply.evaluate(pass, { ...reply, json: jsonIn(reply.body) });
  return { ...judged(pass, described(reply), evaluate), value: reply.status };
}

/** Every series must pass. One that fails outweighs one without data. */
function judgeQuery(pass: string, reply: Reply): Measurement {
  if (reply.status >= 500) return { outcome: 'unreachable', seen: described(reply) };
  const { data, warnings, isPartial } = queryResult.safeParse(jsonIn(reply.body)).data ?? {};
  if (!data) return { outcome: 'failed', seen: `the answer is no instant vector or scalar: ${described(reply)}` };
  const series = data.resultType === 'scalar' ? [{ metric: {}, value: data.result }] : data.result;
  const all = series.map(({ metric, value: [, value] }) => judgeSeries(pass, metric, value));
  const worst = all.find(({ outcome }) => outcome === 'failed') ?? all.find(({ outcome }) => outcome !== 'passed');
  const gap = warnings?.find((warning) => !warning.startsWith('PromQL info')) ?? (isPartial && 'isPartial is true');
  if (gap && worst?.outcome !== 'failed') return { outcome: 'unreachable', seen: `the answer is partial: ${gap}` };
  const shown = worst ?? all[0] ?? { outcome: 'no data', seen: 'the query gave no series' };
  if (all.length < 2) return shown;
  const alike = all.filter(({ outcome }) => outcome === shown.outcome).length;
  return { ...shown, seen: `${shown.seen} (${alike} of ${all.length} series)` };
}

function judgeSeries(pass: string, labels: Record<string, string>, text: string): Measurement {
  const value = Number(text.replace('Inf', 'Infinity'));
  const seen = `value ${text}${Object.keys(labels).length > 0 ? ` at ${JSON.stringify(labels)}` : ''}`;
  if (Number.isNaN(value)) return { outcome: 'no data', seen };
  const measurement = judged(pass, seen, () => overSeries.evaluate(pass, { value, labels }));
  // An infinity comes from a division by zero. It may fail a check, but it is no proof of health.
  if (Number.isFinite(value)) return { ...measurement, value };
  return measurement.outcome === 'passed' ? { outcome: 'no data', seen } : measurement;
}

function judged(pass: string, seen: string, evaluate: () => unknown): Measurement {
  const failed = (why: string): Measurement => ({ outcome: 'failed', seen: `${pass} ${why} for ${seen}` });
  try {
    const result = evaluate();
    if (result === true) return { outcome: 'passed', seen };
    return result === false ? failed('is false') : { ...failed('is neither true nor false'), isUnclear: true };
  } catch (error) {
    return { ...failed(`has no value (${messageOf(error)})`), isUnclear: true };
  }
}

function described({ status, body }: Reply): string {
  return `status ${status}${body.trim() && `, body ${body.trim()}`}`;
}

/** Null if the text is not JSON. */
export function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
