import type { ReactNode } from 'react';
import { Line, LineChart, ReferenceLine, ResponsiveContainer, XAxis, YAxis, type DotItemDotProps } from 'recharts';
import type { CheckProgress } from '../../../rollouts/protocol.js';
import { State } from '../parts/state.js';

const NUMBERS = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3, notation: 'compact' });

export function Plot({
  target,
  check: { name, pass, limits = [], measurements },
}: {
  target: string;
  check: CheckProgress;
}): ReactNode {
  const last = measurements.at(-1);
  const failures = measurements.filter(({ passed }) => !passed).length;
  const summary = `${failures} of the last ${measurements.length} failed. The latest: ${last?.value === undefined ? 'no value' : NUMBERS.format(last.value)}.`;
  return (
    <figure>
      <figcaption>
        <strong>{name}</strong> <span className="muted">in {target}</span>{' '}
        {last && <State state={last.passed ? 'passing' : 'failing'} />}
        <p className="muted">{summary}</p>
        {pass && (
          <p className="muted">
            Passes if <code>{pass}</code>
          </p>
        )}
      </figcaption>
      <div role="img" aria-label={`A plot of ${name}. ${summary}`}>
        <ResponsiveContainer height={130}>
          <LineChart data={measurements} margin={{ top: 14, right: 14 }} accessibilityLayer={false}>
            <XAxis
              dataKey="at"
              type="number"
              domain={['dataMin', 'dataMax']}
              minTickGap={40}
              tickFormatter={(at: number) => new Date(at).toLocaleTimeString()}
            />
            <YAxis width={44} tickFormatter={(value: number) => NUMBERS.format(value)} />
            {limits.map((limit) => (
              <ReferenceLine
                key={limit}
                y={limit}
                ifOverflow="extendDomain"
                className="limit"
                label={{ value: `limit ${NUMBERS.format(limit)}`, position: 'insideBottomRight' }}
              />
            ))}
            <Line dataKey="value" isAnimationActive={false} activeDot={false} dot={Mark} />
          </LineChart>
        </ResponsiveContainer>
      </div>
    </figure>
  );
}

/** A measurement that failed is a cross, and not only red. */
function Mark({ cx, cy, payload, index }: DotItemDotProps): ReactNode {
  if (typeof cx !== 'number' || typeof cy !== 'number') return undefined;
  const { passed } = payload as CheckProgress['measurements'][number];
  return passed ? (
    <circle key={index} cx={cx} cy={cy} r={2} className="passed" />
  ) : (
    <path key={index} d={`M${cx - 4},${cy - 4}l8,8m0,-8l-8,8`} className="missed" />
  );
}
