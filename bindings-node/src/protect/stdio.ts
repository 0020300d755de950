// Keeps the line that an SDK's stdio transport read each call from. Checking those bytes is faster than
// writing the arguments out again, and sees duplicate keys.
//
// It is sound only while the bytes say what the handler will get. So it is done only for the SDKs' own
// transport, which parses a line and never overwrites it, and only while nothing of the application's
// stands between that and the server.

import { around, type Method } from "./wrap.js";

/** The first `length` of `bytes` are the JSON-RPC message, after any lines that the transport has skipped. */
export interface MessageLine {
  readonly bytes: Uint8Array;
  readonly length: number;
}

interface ReadBuffer {
  _buffer?: Uint8Array;
  /** In version 2, how much of `_buffer` is filled. */
  _length?: number;
  readMessage: Method;
}

interface Transport {
  onmessage?: unknown;
  _readBuffer?: ReadBuffer;
  /** What `serveStdio` connects a server to has the transport here. */
  _wire?: Transport;
}

interface KeptLine extends MessageLine {
  /** The `arguments` that were parsed from it. */
  readonly args: object;
}

/** Most lines are taken before the next is read, and so never reach the map, which is slow. */
let latest: KeptLine | undefined;
const earlier = new WeakMap<object, KeptLine>();
const watched = new WeakSet<Transport>();

const unreadBytes = (reader: ReadBuffer): number => reader._length ?? reader._buffer?.length ?? 0;

function watch(transport: Transport, reader: ReadBuffer): void {
  const { onmessage } = transport;
  watched.add(transport);
  around(reader, "readMessage", (read) => () => {
    const bytes = reader._buffer;
    const before = unreadBytes(reader);
    const message = read();
    const args: unknown = message?.params?.arguments;
    if (typeof args === "object" && args !== null && transport.onmessage === onmessage) {
      if (latest !== undefined) earlier.set(latest.args, latest);
      latest = { bytes: bytes!, length: before - unreadBytes(reader), args };
    }
    return message;
  });
}

/** Runs `connect`, which connects `server` to `given`, and then keeps the lines if that is sound. */
export async function connectKeepingLines(
  server: object,
  given: Transport,
  connect: () => Promise<void>,
): Promise<void> {
  const isDirect = given?.onmessage === undefined && !Object.hasOwn(server, "_onrequest");
  await connect();
  const transport = given._wire ?? given;
  const reader = transport._readBuffer;
  const isTheSdks =
    transport.constructor?.name === "StdioServerTransport" && typeof reader?.readMessage === "function";
  if (isDirect && isTheSdks && !watched.has(transport)) watch(transport, reader);
}

/** The line that `args` were parsed from. It is forgotten here, so that it is freed without a wait for the map. */
export function takeLine(args: unknown): MessageLine | undefined {
  const line = latest?.args === args ? latest : earlier.get(args as object);
  if (line === latest) latest = undefined;
  else earlier.delete(args as object);
  return line;
}
