// A client of nebd-server, through which QEMU and curve-nbd reach a volume. Curve's own client library runs in that server.
import { once } from 'node:events';
import { createConnection } from 'node:net';

const { default: protobuf } = await globalThis.importNatively('protobufjs');

/** Only the fields that are used here. Every answer begins with its code, and that of OpenFile has the descriptor. */
const { root } = protobuf.parse(`syntax = "proto2";
  message Envelope {
    message Call { required string service = 1; required string method = 2; }
    message Outcome { optional int32 code = 1; optional string text = 2; }
    optional Call call = 1; optional Outcome outcome = 2; optional int64 id = 4; optional int32 attached = 5;
  }
  message Name { required string name = 1; }
  message Range { required int32 fd = 1; optional uint64 offset = 2; optional uint64 size = 3; }
  message Answer { required int32 code = 1; optional int32 fd = 3; }
`);
const encode = (type, value) => root.lookupType(type).encode(value).finish();
const decode = (type, bytes) => root.lookupType(type).decode(bytes);

/** A message of brpc's is "PRPC", the sizes of its body and of its envelope, and the body, which begins with that. */
const HEADER_BYTES = 12;

/** An open volume. It takes one call at a time. */
export class Volume {
  private fd;
  private calls = 0;
  private received = Buffer.alloc(0);
  private readonly chunks;

  private constructor(private readonly socket) {
    this.chunks = socket[Symbol.asyncIterator]();
  }

  static async open(socketPath, path, user) {
    const socket = createConnection(socketPath);
    await once(socket, 'connect');
    const volume = new Volume(socket);
    ({ fd: volume.fd } = await volume.call('OpenFile', encode('Name', { name: `cbd:pool/${path}_${user}_` })));
    return volume;
  }

  async write(offset, data) {
    await this.call('Write', encode('Range', { fd: this.fd, offset, size: data.length }), data);
  }

  async read(offset, size) {
    return (await this.call('Read', encode('Range', { fd: this.fd, offset, size }))).data;
  }

  close() {
    this.socket.destroy();
  }

  private async call(method, request, data = Buffer.alloc(0)) {
    const call = { service: 'nebd.client.NebdFileService', method };
    const envelope = encode('Envelope', { call, id: ++this.calls, attached: data.length });
    const header = Buffer.alloc(HEADER_BYTES, 'PRPC');
    header.writeUInt32BE(envelope.length + request.length + data.length, 4);
    header.writeUInt32BE(envelope.length, 8);
    this.socket.write(Buffer.concat([header, envelope, request, data]));

    const sizes = await this.take(HEADER_BYTES);
    const [body, envelopeBytes] = [await this.take(sizes.readUInt32BE(4)), sizes.readUInt32BE(8)];
    const { outcome, attached } = decode('Envelope', body.subarray(0, envelopeBytes));
    if (outcome?.code) throw new Error(`${method} failed: ${outcome.text}`);
    const { code, fd } = decode('Answer', body.subarray(envelopeBytes, body.length - attached));
    if (code !== 0) throw new Error(`${method} failed with code ${code}`);
    return { fd, data: body.subarray(body.length - attached) };
  }

  private async take(bytes) {
    while (this.received.length < bytes) {
      const { value, done } = await this.chunks.next();
      if (done) throw new Error('nebd-server has closed the connection');
      this.received = Buffer.concat([this.received, value]);
    }
    const taken = this.received.subarray(0, bytes);
    this.received = this.received.subarray(bytes);
    return taken;
  }
}
