// Finds and loads the addon. No bundler can follow these paths, so none tries to inline the binary.

import { existsSync, readdirSync } from "node:fs";
import * as nodeModule from "node:module";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { find, PLATFORM, whyNotInstalled } from "./platform.js";

/** A bundle can outlive the package that it was made from, so the addon must be of this version. */
const VERSION = "0.1.0";
const FILE = `argwall.${PLATFORM}.node`;
/** Where a build from source leaves the addon. */
const BUILT = "bindings-node/dist";

// webpack rewrites a call of `createRequire` that it recognises.
const requireFrom = Reflect.get(nodeModule, "createRequire");

/** The file that holds this code. Bundlers drop or rewrite both `__filename` and `import.meta`. */
function thisFile(): string {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Reflect.set(Error, "stackTraceLimit", 1);
    Reflect.set(Error, "prepareStackTrace", (_: Error, sites: NodeJS.CallSite[]) => sites[0]?.getFileName());
    const site: unknown = new Error().stack;
    const file = typeof site === "string" && site.startsWith("file:") ? fileURLToPath(site) : site;
    // Code that was given to `eval` has no file.
    return typeof file === "string" && existsSync(file) ? resolve(file) : (process.argv[1] ?? process.execPath);
  } finally {
    Reflect.set(Error, "prepareStackTrace", prepareStackTrace);
    Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
  }
}

function whyMissing(here: string, manifest: string | undefined): string {
  if (!manifest)
    return (
      `argwall was bundled into ${here}, and a bundle cannot hold a binary. Copy ${FILE} into that folder, ` +
      `from the package argwall-${PLATFORM} or from argwall/${BUILT}; or install argwall there`
    );
  const from = requireFrom(manifest);
  const { optionalDependencies } = from(manifest) as { optionalDependencies?: object };
  if (optionalDependencies) return whyNotInstalled("argwall", Object.keys(optionalDependencies), from);
  const folder = join(dirname(manifest), BUILT);
  const other = existsSync(folder) && readdirSync(folder).find((name) => name.endsWith(".node"));
  return other
    ? `this copy was built from source on another platform, and holds only ${other}. ` +
        "Build it on this one, or install a release's packages"
    : "this copy is from source, and its build left no binary. Install it again, and let npm run its scripts";
}

export function loadAddon(): unknown {
  const here = thisFile();
  const manifest = find(requireFrom(here), "argwall/package.json");
  const from = requireFrom(manifest ?? here);
  const file =
    [join(dirname(here), FILE), manifest && join(dirname(manifest), BUILT, FILE)].find(
      (path) => path && existsSync(path),
    ) ?? find(from, `argwall-${PLATFORM}`);
  if (!file) throw new Error(`argwall has no binary for ${PLATFORM}: ${whyMissing(here, manifest)}.`);

  let addon: { version?(): string };
  try {
    addon = from(file) as typeof addon;
  } catch (cause) {
    throw new Error(`argwall found its binary, but cannot load it: ${(cause as Error).message}`, { cause });
  }
  const version = addon.version?.();
  if (version !== VERSION)
    throw new Error(
      `argwall ${VERSION} cannot use ${file}, which is of version ${version ?? "unknown"}. ` +
        "Install both again, and make any bundle anew.",
    );
  return addon;
}
