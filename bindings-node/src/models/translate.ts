// A zod model as the JSON Schema that argwall checks.
//
// What an SDK lists is only a shadow of the model: it drops a pattern's flags, and asserts of the
// text as sent what zod asks only after trimming it. This schema accepts all that the model does,
// but for unknown fields and the keywords of `.meta()`. What it cannot say is left to the model.

import { isDeepStrictEqual } from "node:util";
import { keywordsOf } from "./keywords.js";
import type { Json, ModelNode, Rest, ZodReader } from "./node.js";
import { recordInputs } from "./transforms.js";

/** A model that makes new parts without end is followed only this far. */
const MOST_DEPTH = 100;
const MOST_PARTS = 50_000;
/** These name a schema or fill in a value, and the model does neither by them. */
const UNUSED_METADATA = new Set(["id", "$id", "$schema", "default"]);

export interface Translation {
  readonly schema: Json;
  /** Whether it runs functions of the application's, which may throw. */
  readonly hasFunctions: boolean;
  /** Whether it transforms an object or an array, whose members may then have other names. */
  readonly reshapes: boolean;
  /** Whether it gives each value as it was sent, and fills in only the defaults in `schema`. */
  readonly isPlain: boolean;
}

interface Part {
  readonly json: Json;
  readonly isOptional: boolean;
  /** Whether its output may differ from its input, or a function of the application's sees it. */
  readonly isActive: boolean;
}

/**
 * How a part is reached: `exact`ly as it was sent; as one side of an intersection, which the other
 * side adds fields to; or after a converter, so that only its fields' names are known.
 */
type Reach = "exact" | "joined" | "converted";

class Translator {
  hasFunctions = false;
  reshapes = false;
  isPlain = true;
  readonly definitions: Json = {};
  /** The parts that were reached twice, or from inside themselves. */
  readonly repeated = new Set<object>();
  readonly #reader: ZodReader;
  readonly #root: object;
  readonly #withDefaults: boolean;
  readonly #named: ReadonlySet<object>;
  readonly #seen: Record<Reach, Map<object, Part>> = {
    exact: new Map(),
    joined: new Map(),
    converted: new Map(),
  };
  #depth = 0;
  #count = 0;

  /** Each of `named` is written once, under `$defs`. */
  constructor(reader: ZodReader, root: object, withDefaults: boolean, named: ReadonlySet<object>) {
    [this.#reader, this.#root, this.#withDefaults, this.#named] = [reader, root, withDefaults, named];
  }

  part(schema: object, reach: Reach): Part {
    const seen = this.#seen[reach].get(schema);
    if (seen) return (this.repeated.add(schema), seen);
    if (this.#depth >= MOST_DEPTH || ++this.#count > MOST_PARTS)
      return { json: {}, isOptional: true, isActive: true };
    const node = this.#reader.node(schema);
    const [isRoot, name] = [schema === this.#root && reach === "exact", `part${this.#count}`];
    const reference = { $ref: isRoot ? "#" : `#/$defs/${name}` };
    const isShareable = node.kind === "object" || node.kind === "lazy" || node.kind === "union";
    if (isShareable) this.#seen[reach].set(schema, { json: reference, isOptional: false, isActive: true });
    this.#depth++;
    const part = this.#withMetadata(schema, this.#translate(node, reach));
    this.#depth--;
    if (!isShareable) return part;
    this.#seen[reach].set(schema, { ...part, json: reference });
    if (isRoot || !this.#named.has(schema)) return part;
    this.definitions[name] = part.json;
    return { ...part, json: reference };
  }

  #withMetadata(schema: object, part: Part): Part {
    const hasFunction = this.#reader.hasFunction(schema);
    this.hasFunctions ||= hasFunction;
    const stated = Object.entries(this.#reader.metadata(schema) ?? {}).filter(
      ([name]) => !UNUSED_METADATA.has(name) && !name.startsWith("x-argwall"),
    );
    const json = stated.length > 0 ? { ...part.json, ...Object.fromEntries(stated) } : part.json;
    return { json, isOptional: part.isOptional, isActive: part.isActive || hasFunction };
  }

  #translate(node: ModelNode, reach: Reach): Part {
    const isExact = reach !== "converted";
    const parts: Part[] = [];
    const inside = (schema: object, how: Reach = isExact ? "exact" : reach): Part => {
      const part = this.part(schema, how);
      return (parts.push(part), part);
    };
    const rest = (schema: Rest): unknown => schema && inside(schema).json;
    const made = (json: Json, isOptional = false, converts = false): Part => {
      this.isPlain &&= !converts;
      return { json, isOptional, isActive: converts || parts.some((part) => part.isActive) };
    };
    switch (node.kind) {
      case "leaf":
        return made(
          isExact ? keywordsOf(node.checks) : {},
          node.isOptional,
          node.checks.some((check) => "converts" in check),
        );
      case "object": {
        const fields = Object.entries(node.shape).map(([name, field]) => [name, inside(field)] as const);
        const properties = Object.fromEntries(fields.map(([name, { json }]) => [name, json]));
        if (!isExact) return made({ properties, additionalProperties: true });
        const required = fields.filter(([, field]) => !field.isOptional).map(([name]) => name);
        const additionalProperties = reach === "joined" && node.rest === false ? undefined : rest(node.rest);
        return made({ type: "object", properties, required, additionalProperties });
      }
      case "record": {
        const additionalProperties = inside(node.values).json;
        if (!isExact) return made({ additionalProperties });
        if (reach === "joined") return made({ type: "object", additionalProperties: true });
        // Zod reads a key as a number where the model asks for one.
        const keys = node.keys && inside(node.keys).json;
        const propertyNames = keys?.type === "string" && Object.keys(keys).length > 1 ? keys : undefined;
        return made({ type: "object", propertyNames, additionalProperties });
      }
      case "array": {
        const first = node.first.map((item) => inside(item));
        const prefixItems = first.length > 0 ? first.map(({ json }) => json) : undefined;
        if (!isExact) return made({ prefixItems, items: rest(node.rest || undefined) });
        const minItems = first.findLastIndex((item) => !item.isOptional) + 1 || undefined;
        const maxItems = node.rest === false ? first.length : undefined;
        const keywords = keywordsOf([{ keywords: { minItems, maxItems } }, ...node.checks]);
        return made({ type: "array", prefixItems, items: rest(node.rest || undefined), ...keywords });
      }
      case "union": {
        const anyOf = node.parts.map((part) => inside(part, reach).json);
        return made(
          anyOf.length > 0 ? { anyOf } : {},
          parts.some((part) => part.isOptional),
        );
      }
      case "intersection": {
        const allOf = node.parts.map((part) => inside(part, isExact ? "joined" : reach).json);
        return made(
          { allOf },
          parts.every((part) => part.isOptional),
        );
      }
      case "nullable": {
        const { json, isOptional } = inside(node.inner, reach);
        return made(isExact ? { anyOf: [json, { type: "null" }] } : json, isOptional);
      }
      case "optional":
      case "required":
        return made(inside(node.inner, reach).json, node.kind === "optional");
      case "same":
      case "lazy":
        return inside(node.inner, reach);
      case "default": {
        const inner = inside(node.inner, reach);
        const value = this.#withDefaults && isExact ? constantDefault(node, inner) : undefined;
        this.isPlain &&= value !== undefined;
        return made(value === undefined ? inner.json : { ...inner.json, default: value }, true);
      }
      case "converted":
        return made(inside(node.inner, "converted").json, node.isOptional, true);
      case "piped": {
        const { json, isOptional } = inside(node.inner, reach);
        const isScalar = /^(string|number|integer|boolean)$/.test(json.type as string);
        this.reshapes ||= !isScalar;
        if (node.step) recordInputs(node.step);
        // The policy may speak of what a text is parsed into: a number, or an object's fields.
        const next = node.next && inside(node.next, "converted").json;
        const isOpaque = isScalar || Object.keys(json).length === 0;
        const converts = json.type === "string" && { "x-argwall-converts": true };
        return made(isOpaque ? { ...next, ...json, ...converts } : json, isOptional, true);
      }
    }
  }
}

/** The default, if it seems to be the same each time, and sending it would be the same as not. */
function constantDefault(node: ModelNode & { kind: "default" }, inner: Part): unknown {
  if (node.isOutput && inner.isActive) return undefined;
  try {
    const value = node.read();
    return isDeepStrictEqual(JSON.parse(JSON.stringify(value)), node.read()) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Without defaults, the translation runs no function of the model's, and is the same each time. */
export function translate(reader: ZodReader, model: object, withDefaults: boolean): Translation {
  let translator = new Translator(reader, model, false, new Set());
  let { json } = translator.part(model, "exact");
  if (translator.repeated.size > 0 || (withDefaults && translator.hasFunctions)) {
    translator = new Translator(reader, model, withDefaults, translator.repeated);
    json = translator.part(model, "exact").json;
  }
  const { definitions, hasFunctions, reshapes, isPlain } = translator;
  return {
    schema: Object.keys(definitions).length > 0 ? { ...json, $defs: definitions } : json,
    hasFunctions,
    reshapes,
    isPlain,
  };
}
