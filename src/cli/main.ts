#!/usr/bin/env node
import { requireWithCodeCache } from './code-cache.js';

// Each command runs other functions, so each has a cache of its own. Asking for help runs almost none.
const [command = '', ...args] = process.argv.slice(2);
const isHelp = !/^[a-z][a-z-]*$/.test(command) || args.includes('--help') || args.includes('-h');
const bundle = requireWithCodeCache(new URL('bundle.cjs', import.meta.url), isHelp ? 'help' : command);
await (bundle as typeof import('./run.js')).run();
