import { relative } from 'node:path';

const SHOWN = 10;

/** A jest reporter. A file's time includes its waits, and the time that it shares with the files beside it. */
export default class SlowestFiles {
  onRunComplete(_contexts, { testResults }) {
    if (testResults.length <= SHOWN) return;
    const slowest = testResults.toSorted((a, b) => b.perfStats.runtime - a.perfStats.runtime).slice(0, SHOWN);
    console.error('\nThe slowest files:');
    for (const { perfStats, testFilePath } of slowest)
      console.error(`${(perfStats.runtime / 1000).toFixed(0).padStart(5)} s  ${relative('', testFilePath)}`);
  }
}
