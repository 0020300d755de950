// Serves a folder of tarballs to npm on loopback, so that npm itself chooses among the binary packages.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createReadStream, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";

/** Gives the registry's URL. It does not keep the process alive. */
export async function serve(folder) {
  const server = createServer().listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  const files = readdirSync(folder).filter((file) => file.endsWith(".tgz"));
  const manifests = files.map((file) => ({
    ...JSON.parse(execFileSync("tar", ["-xzOf", join(folder, file), "package/package.json"])),
    dist: { tarball: `${url}/${file}` },
  }));
  server.on("request", (request, response) => {
    const name = request.url.slice(1);
    if (files.includes(name)) return createReadStream(join(folder, name)).pipe(response);
    const found = manifests.find((manifest) => manifest.name === name);
    if (!found) return response.writeHead(404).end("{}");
    const { version } = found;
    response.end(JSON.stringify({ name, "dist-tags": { latest: version }, versions: { [version]: found } }));
  });
  return url;
}
