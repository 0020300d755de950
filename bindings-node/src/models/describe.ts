// Tells the compiler what a tool's models mean, through the member `x-argwall` of the tool's entry.

import { stringify } from "../encode.js";
import type { Json } from "./node.js";
import { isStandard } from "./standard.js";
import { translate, type Translation } from "./translate.js";
import { isZod3, ZOD_3 } from "./zod3.js";
import { isZod4, ZOD_4 } from "./zod4.js";

const MEMBER = "x-argwall";

/** A tool's schemas as its author gave them: zod's, another library's, or JSON Schema. */
export interface Models {
  readonly inputSchema?: unknown;
  readonly outputSchema?: unknown;
  /** The server sends what the output model gives, and not what the handler gave it. */
  readonly convertsResult?: boolean;
}

type Use = "input" | "inputWithDefaults" | "output";

const translations: Record<Use, WeakMap<object, Translation | undefined>> = {
  input: new WeakMap(),
  inputWithDefaults: new WeakMap(),
  output: new WeakMap(),
};

/** The SDK's `fromJsonSchema` wraps plain JSON Schema, and converts nothing. */
function isModel(schema: unknown): boolean {
  if (!isStandard(schema)) return Object(schema) === schema && isZod3(schema as object);
  return (schema["~standard"] as { vendor?: string }).vendor !== "mcp";
}

/** Whether a model of the tool's own judges, and may convert, the arguments. */
export function hasModel({ inputSchema }: Models): boolean {
  return isModel(inputSchema);
}

function translateAnew(schema: object, use: Use): Translation | undefined {
  const reader = isZod4(schema) ? ZOD_4 : isZod3(schema) ? ZOD_3 : undefined;
  if (reader) return translate(reader, schema, use === "inputWithDefaults");
  if (!isStandard(schema)) return { schema: schema as Json, hasFunctions: false, reshapes: false, isPlain: true };
  const json = schema["~standard"].jsonSchema?.[use === "output" ? "output" : "input"]({
    target: "draft-2020-12",
  });
  const isActive = isModel(schema);
  return json && { schema: json, hasFunctions: isActive, reshapes: isActive, isPlain: !isActive };
}

/** `undefined` for a schema that cannot be read, whose listed form then stands. */
export function translationOf(schema: unknown, use: Use = "input"): Translation | undefined {
  if (Object(schema) !== schema) return undefined;
  const [known, model] = [translations[use], schema as object];
  if (!known.has(model)) {
    try {
      known.set(model, translateAnew(model, use));
    } catch {
      known.set(model, undefined);
    }
  }
  return known.get(model);
}

function declaresFields(schema: unknown): boolean {
  const { properties, anyOf, oneOf, allOf, $ref } = Object(schema) as Json;
  return Object.keys(properties ?? {}).length > 0 || (anyOf ?? oneOf ?? allOf ?? $ref) !== undefined;
}

function memberOf({ inputSchema, outputSchema, convertsResult }: Models, use: Use, listed?: Json): Json {
  const { schema: input, isPlain } = translationOf(inputSchema, use) ?? {};
  const output = translationOf(outputSchema, "output");
  // Some servers register a tool with an open model, and list a schema of their own for it.
  const isListedApart = !declaresFields(input) && declaresFields(listed?.inputSchema);
  return {
    inputSchema: input && !isListedApart ? { type: "object", ...input } : undefined,
    outputSchema: convertsResult && output?.hasFunctions ? true : output?.schema,
    model: isModel(inputSchema) || undefined,
    plain: (isModel(inputSchema) && isPlain) || undefined,
  };
}

/** The JSON of a listed tool, for the compiler. Whatever the server put under `x-argwall` is gone. */
export function entryOf(listed: unknown, models: Models | undefined): string {
  if (Object(listed) !== listed || Array.isArray(listed)) return stringify(listed);
  const member = models && memberOf(models, "inputWithDefaults", listed as Json);
  return stringify({ ...(listed as Json), [MEMBER]: member });
}

/** `entryOf`, for a tool that has not been listed. */
export function unlistedEntryOf(name: string, models: Models): string {
  const outputSchema = models.outputSchema === undefined ? undefined : { type: "object" };
  return entryOf({ name, inputSchema: { type: "object" }, outputSchema }, models);
}

/** A text that two tools share if their models mean the same. */
export function signatureOf(models: Models): string {
  return stringify(memberOf(models, "input"));
}
