export { deploy, restart, rollback } from './deploy.js';
export { destroy } from './destroy.js';
export { janitor } from './janitor.js';
export { notify } from './notify.js';
export { rollout, rolloutJanitor } from './rollout.js';
