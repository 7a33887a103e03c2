export { deploy } from './deploy.js';
export { destroy } from './destroy.js';
export { janitor } from './janitor.js';
export { rollback } from './rollback.js';
