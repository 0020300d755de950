// For `node --import`: protects each McpServer of a program that knows nothing of argwall, as it connects.

import { protect } from "argwall";
import { load } from "../versions/newest/load.mjs";

const { McpServer } = await load("@modelcontextprotocol/sdk/server/mcp.js");
const { connect } = McpServer.prototype;

McpServer.prototype.connect = function (transport) {
  return connect.call(protect(this), transport);
};
