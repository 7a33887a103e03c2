import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { describe, expect, test } from '@jest/globals';
import { Client, Connection } from '@temporalio/client';
import { startCluster, startTemporal } from '../../../src/sandbox/index.js';
import { eventually, inOwnProcess, temporaryDirectories } from './support.js';

const directory = temporaryDirectories();

function liveProcesses() {
  const lines = execFileSync('ps', ['-A', '-o', 'pid=,ppid=,pgid=,stat='], { encoding: 'utf8' }).trim().split('\n');
  const rows = lines.map((line) => line.trim().split(/\s+/)).filter(([, , , state]) => !state.startsWith('Z'));
  return rows.map(([pid, parent, group]) => ({ pid: Number(pid), parent: Number(parent), group: Number(group) }));
}

async function withClient(address, use) {
  const connection = await Connection.connect({ address });
  return use(new Client({ connection })).finally(() => connection.close());
}

describe('a sandbox', () => {
  test("ignores the user's settings, and leaves nothing but its database file after a SIGKILL", async () => {
    const [TMPDIR, dbFile, KUBECONFIG] = [directory(), join(directory(), 'new/temporal.db'), join(directory(), 'k')];
    writeFileSync(KUBECONFIG, '{ not a kubeconfig');
    const owner = inOwnProcess(
      `import { startSandbox } from './index.js';
       const { temporal } = await startSandbox({ dbFile: ${JSON.stringify(dbFile)} });
       console.log(JSON.stringify(temporal));`,
      { ...process.env, TMPDIR, KUBECONFIG, ETCD_DATA_DIR: join(TMPDIR, 'elsewhere') },
    );
    let groups;
    try {
      const { address, uiUrl } = JSON.parse((await once(createInterface(owner.stdout), 'line'))[0]);
      expect(await (await fetch(`${uiUrl}/api/v1/namespaces`)).text()).toContain('"default"');
      await withClient(address, ({ workflow }) => workflow.start('any', { workflowId: 'kept', taskQueue: 'idle' }));
      groups = liveProcesses().flatMap(({ parent, group }) => (parent === owner.pid ? [group] : []));
      expect(groups.length).toBeGreaterThanOrEqual(5);
      expect(readdirSync(TMPDIR)).toEqual([expect.stringMatching(/^falsework-sandbox-/)]);
    } finally {
      owner.kill('SIGKILL');
    }
    await eventually(() => expect(liveProcesses().filter(({ group }) => groups.includes(group))).toEqual([]));
    expect(readdirSync(TMPDIR)).toEqual([]);

    const temporal = await startTemporal({ dbFile, ui: false });
    const stateOf = async ({ workflow }) => (await workflow.getHandle('kept').describe()).status.name;
    try {
      expect(await withClient(temporal.address, stateOf)).toBe('RUNNING');
      await temporal.restart();
      expect(await withClient(temporal.address, stateOf)).toBe('RUNNING');
    } finally {
      await temporal.stop();
    }
  });

  test('refuses a port that is taken', async () => {
    const squatter = createServer().listen(0, '127.0.0.1');
    await once(squatter, 'listening');
    const starting = startTemporal({ port: squatter.address().port }).finally(() => squatter.close());
    await expect(starting).rejects.toThrow(/port \d+ of 127.0.0.1 is in use/);
  });

  test("reports a server's own words when it cannot start", async () => {
    await expect(startTemporal({ args: ['--no-such-flag'] })).rejects.toThrow(/before it was ready[^]*no-such-flag/);
  });

  test('refuses an image root that is no directory', async () => {
    await expect(startCluster({ imageRoot: join(directory(), 'gone') })).rejects.toThrow(/gone is not a directory/);
  });
});
