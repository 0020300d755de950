// The official clients behind one face: `list()`, `call(name, args, cancelAfterMs)` and `close()`.
// An answer is a result, `{ error: { code, message } }` or `{ cancelled: true }`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

/** `target` has a `command`, `args` and `env`, or a `url` and a `token`. `log` gets the server's standard error. */
export async function typescript(target, revision, log) {
  const negotiation = revision >= "2026" ? { versionNegotiation: { mode: { pin: revision } } } : {};
  const client = new Client({ name: "scenarios", version: "1" }, negotiation);
  const transport = target.url
    ? new StreamableHTTPClientTransport(new URL(target.url), {
        requestInit: { headers: { authorization: `Bearer ${target.token}` } },
      })
    : new StdioClientTransport({ ...target, stderr: "pipe" });
  transport.stderr?.on("data", log);
  await client.connect(transport);
  const failure = ({ code, message }) => ({ error: { code, message } });
  return {
    async list() {
      const tools = [];
      let cursor;
      try {
        do {
          // oxlint-disable-next-line no-await-in-loop -- each page gives the next one's cursor
          const page = await client.request({ method: "tools/list", params: { cursor } });
          tools.push(...page.tools);
          cursor = page.nextCursor ?? undefined;
        } while (cursor !== undefined);
      } catch (error) {
        return failure(error);
      }
      return { tools };
    },
    call(name, args, cancelAfterMs) {
      const signal = cancelAfterMs && AbortSignal.timeout(cancelAfterMs);
      return client
        .request({ method: "tools/call", params: { name, arguments: args } }, signal ? { signal } : {})
        .catch((error) => (signal?.aborted ? { cancelled: true } : failure(error)));
    },
    close: () => client.close(),
  };
}

export async function python(program, target, revision, log) {
  const child = spawn(program, [join(import.meta.dirname, "client.py"), JSON.stringify({ ...target, revision })]);
  child.stderr.on("data", log);
  const [waiting, ended] = [new Map(), once(child, "exit")];
  let count = 0;
  createInterface(child.stdout).on("line", (line) => {
    const { id, answer } = JSON.parse(line);
    waiting.get(id)(answer);
  });
  const ask = (request) => {
    const id = count++;
    child.stdin.write(`${JSON.stringify({ id, ...request })}\n`);
    const gone = ended.then(() => ({ error: { message: "the Python client ended" } }));
    return Promise.race([new Promise((resolve) => waiting.set(id, resolve)), gone]);
  };
  return {
    list: () => ask({}),
    call: (name, args, cancelAfterMs) => ask({ name, args, cancelAfterMs }),
    close: () => (child.stdin.end(), ended),
  };
}
