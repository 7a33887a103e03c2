#!/bin/node
// Checks the file and returns, as nginx does once it is in the background. It proxies nothing.
import { addressesIn, demand, renderedText } from './checks.js';
import { serve } from './network.js';

const [option, path] = process.argv.slice(2);
demand(option === '-c', 'usage: nginx -c FILE');
const text = renderedText(path);
const valuesOf = (directive) =>
  [...text.matchAll(new RegExp(`\\b${directive} (\\S+);`, 'g'))].map(([, value]) => value);

addressesIn(valuesOf('server').join());
const [address] = addressesIn(valuesOf('listen').join());
(await serve(address)).close();
