// Preloaded into a server that would listen on every interface: it gets a free loopback port, and prints its URL.
// It ends when its input does.
import { Server } from "node:http";

const { listen } = Server.prototype;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.log(`http://127.0.0.1:${this.address().port}/mcp`));
};
process.stdin.on("end", () => process.exit()).resume();
