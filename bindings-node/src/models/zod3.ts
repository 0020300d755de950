// Reads the schemas of zod 3, through their `_def`.

import {
  ANYTHING,
  bound,
  type Check,
  coerced,
  containing,
  CONVERTS,
  enumValues,
  leaf,
  type ModelNode,
  multipleOf,
  oneOf,
  type Rest,
  type ZodReader,
} from "./node.js";

type Definition = Record<string, any>;

const definitionOf = (schema: object): Definition => (schema as { _def: Definition })._def;

export function isZod3(schema: object): boolean {
  return typeof definitionOf(schema)?.typeName === "string";
}

function stringCheck({ kind, value, regex, version }: Definition): Check[] {
  switch (kind) {
    case "min":
      return [{ leastUnits: value }];
    case "max":
      return [{ keywords: { maxLength: value } }];
    case "length":
      return [{ leastUnits: value }, { keywords: { maxLength: value } }];
    case "regex":
      return [{ pattern: regex }];
    case "startsWith":
      return containing("^", value, "");
    case "endsWith":
      return containing("", value, "$");
    case "includes":
      return containing("", value, "");
    case "trim":
    case "toLowerCase":
    case "toUpperCase":
      return [CONVERTS];
    default:
      return [{ format: kind === "ip" ? `ip${version}` : kind }];
  }
}

function numberCheck({ kind, value, inclusive }: Definition): Check[] {
  if (kind === "int") return [{ keywords: { type: "integer" } }];
  if (kind === "multipleOf") return multipleOf(value);
  return kind === "min" || kind === "max" ? bound(`${kind as "min" | "max"}imum`, value, inclusive) : [];
}

function arrayChecks({ minLength, maxLength, exactLength }: Definition): Check[] {
  return [
    {
      keywords: { minItems: (exactLength ?? minLength)?.value, maxItems: (exactLength ?? maxLength)?.value },
    },
  ];
}

function restOf({ catchall, unknownKeys }: Definition): Rest {
  if (definitionOf(catchall).typeName !== "ZodNever") return catchall;
  return unknownKeys === "passthrough"
    ? { _def: { typeName: "ZodAny" } }
    : unknownKeys === "strict"
      ? false
      : undefined;
}

function node(schema: object): ModelNode {
  const def = definitionOf(schema);
  switch (def.typeName) {
    case "ZodString":
      return coerced(leaf({ type: "string" }, def.checks.flatMap(stringCheck)), def.coerce);
    case "ZodNumber":
      return coerced(leaf({ type: "number" }, def.checks.flatMap(numberCheck)), def.coerce);
    case "ZodBoolean":
      return coerced(leaf({ type: "boolean" }), def.coerce);
    case "ZodDate":
    case "ZodBigInt":
      return coerced(leaf({}), def.coerce);
    case "ZodNull":
      return leaf({ type: "null" });
    case "ZodLiteral":
      return oneOf([def.value]);
    case "ZodEnum":
      return oneOf(def.values);
    case "ZodNativeEnum":
      return oneOf(enumValues(def.values));
    case "ZodObject":
      return { kind: "object", shape: def.shape(), rest: restOf(def) };
    case "ZodRecord":
      return { kind: "record", keys: def.keyType, values: def.valueType };
    case "ZodArray":
      return { kind: "array", first: [], rest: def.type, checks: arrayChecks(def) };
    case "ZodTuple":
      return { kind: "array", first: def.items, rest: def.rest ?? false, checks: [] };
    case "ZodUnion":
    case "ZodDiscriminatedUnion":
      return { kind: "union", parts: [...def.options.values()] };
    case "ZodIntersection":
      return { kind: "intersection", parts: [def.left, def.right] };
    case "ZodOptional":
      return { kind: "optional", inner: def.innerType };
    case "ZodNullable":
      return { kind: "nullable", inner: def.innerType };
    case "ZodReadonly":
      return { kind: "same", inner: def.innerType };
    case "ZodBranded":
      return { kind: "same", inner: def.type };
    case "ZodLazy":
      return { kind: "lazy", inner: def.getter() };
    case "ZodDefault": {
      // Zod wraps a constant in this very function. Any other is the application's, and is not run.
      const isConstant = String(def.defaultValue) === "() => def";
      return {
        kind: "default",
        inner: def.innerType,
        isOutput: false,
        read: isConstant ? def.defaultValue : () => {},
      };
    }
    case "ZodCatch":
      return { kind: "converted", inner: def.innerType, isOptional: true };
    case "ZodPipeline":
      return { kind: "piped", inner: def.in, next: def.out };
    case "ZodEffects":
      if (def.effect.type === "preprocess") return { kind: "converted", inner: def.schema, isOptional: true };
      if (def.effect.type === "transform") return { kind: "piped", inner: def.schema, next: undefined, step: def.effect };
      return { kind: "same", inner: def.schema };
    default:
      return ANYTHING;
  }
}

export const ZOD_3: ZodReader = {
  node,
  metadata(schema) {
    const { description } = definitionOf(schema);
    return description === undefined ? undefined : { description };
  },
  hasFunction: (schema) => /^Zod(Effects|Default|Catch)$/.test(definitionOf(schema).typeName),
};
