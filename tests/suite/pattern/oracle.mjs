// Answers one request about Node's RegExp, from standard input to standard output.
//   "zod"                            -> the patterns that zod puts into JSON Schemas
//   [{ source, flags, subjects }]    -> for each, its verdicts, or null if it is not a pattern
import { readFileSync } from "node:fs";

/** @returns {Promise<string[]>} */
async function zodPatterns() {
  const { z } = await import("zod");
  const formats = "email uuid uuidv4 uuidv7 guid emoji nanoid cuid cuid2 ulid xid ksuid ipv4 ipv6"
    + " cidrv4 cidrv6 base64 base64url e164 hostname hex mac";
  const schemas = [
    ...formats.split(" ").map((name) => z[name]()),
    ...["date", "time", "datetime", "duration"].map((name) => z.iso[name]()),
    z.iso.datetime({ offset: true, local: true, precision: 3 }),
    z.hash("sha256"),
    z.string().startsWith("a.b"),
    z.string().endsWith("-1"),
    z.string().includes("@", { position: 2 }),
    z.templateLiteral([z.number(), z.enum(["px", "em"])]),
  ];
  const named = Object.values(z.regexes).filter((value) => value instanceof RegExp);
  const emitted = schemas.map((schema) => z.toJSONSchema(schema).pattern).filter(Boolean);
  return [...new Set([...emitted, ...named.map((regex) => regex.source)])];
}

/**
 * @param {{ source: string, flags: string, subjects: string[] }} query
 * @returns {boolean[] | null}
 */
function verdicts({ source, flags, subjects }) {
  // V8 misreads a literal surrogate pair straight after a reference to a later group.
  const escaped = source.replace(/[^\0-\uffff]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);
  let regex;
  try {
    regex = new RegExp(escaped, `${flags}y`);
  } catch {
    return null;
  }
  // V8's own search also tries the middle of a surrogate pair, which ECMA-262 does not.
  return subjects.map((subject) => {
    let start = 0;
    for (const point of [...subject, ""]) {
      regex.lastIndex = start;
      if (regex.test(subject)) return true;
      start += point.length;
    }
    return false;
  });
}

const request = JSON.parse(readFileSync(0, "utf8"));
console.log(JSON.stringify(request === "zod" ? await zodPatterns() : request.map(verdicts)));
