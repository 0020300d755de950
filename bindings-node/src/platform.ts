// Names this platform as the binary packages do, and says why one of them is missing. The command's
// npm package has a copy of this module.

import { readFileSync } from "node:fs";

function isMusl(): boolean {
  try {
    return readFileSync("/proc/self/maps", "latin1").includes("/ld-musl-");
  } catch {
    // A report takes far longer to make, so it comes second.
    const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
    return header.glibcVersionRuntime === undefined;
  }
}

/** Such as `linux-x64-gnu`, `linux-arm64-musl` or `darwin-arm64`. */
export const PLATFORM: string =
  `${process.platform}-${process.arch}` + (process.platform !== "linux" ? "" : isMusl() ? "-musl" : "-gnu");

/** The main file of a package, if `from` can reach it. */
export function find(from: NodeJS.Require, name: string): string | undefined {
  try {
    return from.resolve(name);
  } catch {
    return undefined;
  }
}

/** Why the package `name`, whose `require` is `from`, lacks its binary. `offered` names its binary packages. */
export function whyNotInstalled(name: string, offered: string[], from: NodeJS.Require): string {
  const wanted = `${name}-${PLATFORM}`;
  if (!offered.includes(wanted)) {
    const platforms = offered.map((each) => each.slice(name.length + 1)).join(", ");
    return `binaries are made only for ${platforms}. On any other platform, build argwall from its source`;
  }
  const others = offered.filter((each) => find(from, each)).join(" and ");
  return others
    ? `${others} is installed, but not ${wanted}, so node_modules was made for another platform. ` +
        "Delete it, and install again on this one"
    : `${wanted} is not installed. It is an optional dependency, so install again without --omit=optional. ` +
        "If a lock file leaves it out, make that anew";
}
