// A root schema with no `oneOf`, `anyOf` or `allOf`, for `tools/list`: some model APIs refuse those
// there. It is wider than the whole schema, which is the one that is checked.

import { isDeepStrictEqual } from "node:util";
import type { Json } from "./models/node.js";

const COMBINATORS = ["oneOf", "anyOf", "allOf"] as const;
/** Where the whole schema is kept, if a reference needs it. */
const WHOLE = "argwallWhole";
const MOST_DEPTH = 16;

interface Fields {
  readonly properties: Map<string, unknown[]>;
  readonly required: Set<string>;
  /** Whether it allows fields that it does not name. */
  isOpen: boolean;
}

function resolve(root: Json, reference: unknown): unknown {
  if (typeof reference !== "string" || !reference.startsWith("#/")) return undefined;
  const steps = reference
    .slice(2)
    .split("/")
    .map((step) => decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~"));
  return steps.reduce<unknown>((at, step) => (Object(at) as Json)[step], root);
}

const listOf = (value: unknown): any[] => (Array.isArray(value) ? value : []);

function fieldsOf(root: Json, given: unknown, depth: number): Fields {
  const schema = (depth < MOST_DEPTH ? Object(given) : {}) as Json;
  const fields: Fields = {
    properties: new Map(Object.entries(schema.properties ?? {}).map(([name, field]) => [name, [field]])),
    required: new Set(listOf(schema.required)),
    isOpen: Boolean(schema.additionalProperties ?? schema.patternProperties),
  };
  const add = (part: Fields): void => {
    for (const [name, forms] of part.properties) {
      const known = fields.properties.get(name) ?? [];
      fields.properties.set(name, [
        ...known,
        ...forms.filter((form) => !known.some((old) => isDeepStrictEqual(old, form))),
      ]);
    }
    fields.isOpen ||= part.isOpen;
  };
  const inside = (parts: unknown[]): Fields[] => parts.map((part) => fieldsOf(root, part, depth + 1));
  for (const part of inside([
    ...listOf(schema.allOf),
    ...(schema.$ref ? [resolve(root, schema.$ref)] : []),
  ])) {
    add(part);
    for (const name of part.required) fields.required.add(name);
  }
  for (const branches of [inside(listOf(schema.oneOf)), inside(listOf(schema.anyOf))]) {
    branches.forEach(add);
    for (const name of branches[0]?.required ?? []) {
      if (branches.every((branch) => branch.required.has(name))) fields.required.add(name);
    }
  }
  return fields;
}

/** The values that a tag can have, if the schema is only that. */
function valuesOf(form: unknown): unknown[] | undefined {
  const schema = Object(form) as Json;
  return "const" in schema ? [schema.const] : Array.isArray(schema.enum) ? schema.enum : undefined;
}

function oneForm(forms: unknown[]): unknown {
  if (forms.length === 1) return forms[0];
  if (!forms.every(valuesOf)) return { anyOf: forms };
  const values = [...new Set(forms.flatMap((form) => valuesOf(form)!))];
  const { description } = forms[0] as Json;
  return {
    ...(values.every((value) => typeof value === "string") && { type: "string" }),
    enum: values,
    description,
  };
}

/** Says which fields go together, since the flat schema no longer does. */
function describeBranch({ properties, required }: Fields): string {
  const field = (name: string): string => {
    const values = valuesOf(properties.get(name)?.[0]);
    return (
      name + (required.has(name) ? "" : "?") + (values?.length === 1 ? `: ${JSON.stringify(values[0])}` : "")
    );
  };
  return `{${[...new Set([...properties.keys(), ...required])].map(field).join(", ")}}`;
}

export function flatten(schema: Json): Json {
  if (!COMBINATORS.some((keyword) => keyword in schema)) return schema;
  const { oneOf, anyOf, allOf: _, ...rest } = schema;
  const { properties, required, isOpen } = fieldsOf(schema, schema, 0);
  const branches = [...listOf(oneOf), ...listOf(anyOf)].map((branch) =>
    describeBranch(fieldsOf(schema, branch, 1)),
  );
  const sets =
    branches.length > 0 ? `Send one of these sets of fields: ${branches.join(" or ")}.` : undefined;
  const flat = {
    ...rest,
    description: [rest.description, sets].filter(Boolean).join(" ") || undefined,
    properties: Object.fromEntries([...properties].map(([name, forms]) => [name, oneForm(forms)])),
    required: required.size > 0 ? [...required] : undefined,
    additionalProperties: isOpen ? (rest.additionalProperties ?? true) : rest.additionalProperties,
  };
  let needsWhole = false;
  const redirect = (key: string, value: unknown): unknown => {
    if (
      key !== "$ref" ||
      typeof value !== "string" ||
      !/^#($|\/(oneOf|anyOf|allOf|properties)\/)/.test(value)
    )
      return value;
    needsWhole = true;
    return `#/$defs/${WHOLE}${value.slice(1)}`;
  };
  const listed = JSON.parse(JSON.stringify(flat, redirect)) as Json;
  if (!needsWhole) return listed;
  const { $defs: _defs, definitions: _old, $schema: _dialect, $id: _id, ...whole } = schema;
  return {
    ...listed,
    $defs: { ...(listed.$defs as Json), [WHOLE]: JSON.parse(JSON.stringify(whole, redirect)) },
  };
}
