import { REGISTRY } from '../nodes/lab/layout.js';

/** The given image, under each name that a test upgrades to. */
export const CURVE = Object.fromEntries(['v1', 'v2', 'v3'].map((tag) => [tag, `${REGISTRY}/curvebs:${tag}`]));
