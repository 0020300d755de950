// Runs the scenarios of tests/cases/adapters on one kind of server.

import { fileURLToPath } from "node:url";
import { run } from "./common.mjs";

const PROGRAM = fileURLToPath(new URL("scenario-server.mjs", import.meta.url));

/** Gives the runner's report, and rejects if a scenario fails. */
export async function runScenarios({
  folder,
  kind,
  zod = "zod",
  revision = "2025-11-25",
  hasHttp = true,
  over,
}) {
  const can = [...(hasHttp ? ["http"] : []), ...(kind.endsWith("-low") ? ["pages"] : [])];
  const options = ["--can", can.join(), "--revision", revision, ...(over ? ["--over", over] : [])];
  const runner = [
    "tests/cases/adapters/run.mjs",
    ...options,
    "--",
    process.execPath,
    PROGRAM,
    folder,
    kind,
    zod,
  ];
  return (await run(process.execPath, runner)).stdout;
}
