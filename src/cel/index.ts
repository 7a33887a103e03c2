export { TooCostly } from './cost.js';
export { Expressions } from './expressions.js';
