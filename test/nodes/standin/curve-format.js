#!/bin/node
import { mkdirSync, readdirSync, statfsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { demand, flags } from './checks.js';

const given = flags('allocatePercent', 'fileSize', 'filePoolDir', 'filePoolMetaPath', 'fileSystemPath');
const [percent, fileSize] = [Number(given.allocatePercent), Number(given.fileSize)];
demand(percent > 0 && percent <= 100, `allocatePercent is ${given.allocatePercent}`);

mkdirSync(given.filePoolDir, { recursive: true });
demand(readdirSync(given.filePoolDir).length === 0, 'the pool holds files of an earlier run');
const { blocks, bavail, bsize } = statfsSync(given.fileSystemPath);
const wanted = (blocks * bsize * percent) / 100;

if (wanted > bavail * bsize) {
  // Curve's own tool also exits with 0 here.
  console.error('The disk has too little free space.');
} else {
  const chunks = Math.floor(wanted / fileSize);
  for (let chunk = 1; chunk <= chunks; chunk++)
    writeFileSync(join(given.filePoolDir, `${chunk}`), Buffer.alloc(fileSize));
  writeFileSync(given.filePoolMetaPath, JSON.stringify({ chunks, fileSize }));
}
