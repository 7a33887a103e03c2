// The least that any tool must do: apply in graph order and watch. No engine, no record, no library to load.
import { readFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';

const { server, token, caFile, namespace, steps } = JSON.parse(readFileSync(process.argv[2], 'utf8'));
const agent = new Agent({ keepAlive: true, maxSockets: 18, ca: readFileSync(caFile) });

function send(method, path, body) {
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/apply-patch+yaml' };
  return new Promise((resolve, reject) => {
    const answered = (response) =>
      response.statusCode < 300 ? resolve(response) : reject(new Error(`${path}: ${response.statusCode}`));
    request(server + path, { method, agent, headers }, answered)
      .on('error', reject)
      .end(body && JSON.stringify(body));
  });
}

const collectionOf = ({ apiVersion, kind }) =>
  `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}/namespaces/${namespace}/${kind.toLowerCase()}s`;
const pathOf = (object) => `${collectionOf(object)}/${object.metadata.name}`;
const isReady = ({ kind, status }) => kind === 'ConfigMap' || status?.availableReplicas > 0 || status?.completionTime;

const workloads = steps.flatMap(({ objects }) => objects).filter((object) => !isReady(object));
const readiness = new Map(workloads.map((object) => [pathOf(object), deferred()]));

function deferred() {
  let resolve;
  return { promise: new Promise((settle) => (resolve = settle)), resolve };
}

async function watch(collection) {
  for await (const line of createInterface(await send('GET', `${collection}?watch=true`))) {
    const { object } = JSON.parse(line);
    if (isReady(object)) readiness.get(pathOf(object))?.resolve();
  }
}

async function apply(object) {
  const applied = await json(await send('PATCH', `${pathOf(object)}?fieldManager=floor`, object));
  if (!isReady(applied)) await readiness.get(pathOf(object)).promise;
}

for (const collection of new Set(workloads.map(collectionOf))) watch(collection);
const ends = new Map();
for (const { name, needs, objects } of steps) {
  ends.set(
    name,
    Promise.all(needs.map((need) => ends.get(need))).then(() => Promise.all(objects.map(apply))),
  );
}
await Promise.all(ends.values());
await Promise.all(
  steps.flatMap(({ temporary, objects }) => (temporary ? objects : [])).map((object) => send('DELETE', pathOf(object))),
);
process.exit();
