import { expect, test } from '@jest/globals';
import { cli, unprobedDeployment, fileWith, get, plan, service, step, unique } from '../support/index.js';
import { IMAGES } from './lab/layout.js';
import { deploy } from './support.js';

const SERVER = `
  require('node:http')
    .createServer(({ url, headers }, response) => {
      response.writeHead(Number(process.env.STATUS));
      response.end(JSON.stringify({ url, tenant: headers['x-tenant'] }));
    })
    .listen(8080);
`;

/** Its pods are ready whatever they answer, so only the check can tell a bad version. */
function shop(namespace, status) {
  const container = {
    command: ['node', '-e', SERVER],
    env: [{ name: 'STATUS', value: String(status) }],
    readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 },
  };
  const web = unprobedDeployment('web', { image: IMAGES.v1, container, pod: { terminationGracePeriodSeconds: 0 } });
  const check = {
    name: 'home',
    http: { service: 'web', port: 'http', path: '/healthz?deep=1', headers: { 'x-tenant': 'a' } },
    pass: 'status == 200 && json.url == "/healthz?deep=1" && json.tenant == "a"',
    // A Service's endpoints follow its pods a moment later.
    for: '4s',
    every: '1s',
    maxFailures: 3,
  };
  const ports = [{ name: 'http', port: 80, targetPort: 8080 }];
  return plan(namespace, [step('web', [web, service('web', { ports })], { checks: [check] })]);
}

test("a check reaches a Service's pod through the API server, and a bad answer rolls the deploy back", async () => {
  const namespace = unique();
  expect(await deploy(shop(namespace, 200))).toMatchObject({ revision: 1 });

  const { code, stderr } = await cli(['deploy', fileWith(shop(namespace, 503)), '--rollback-on-failure']);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/check home: failed.*503/)]);
  const { spec } = await get('Deployment', namespace, 'web');
  expect(spec.template.spec.containers[0].env).toEqual([{ name: 'STATUS', value: '200' }]);
});
