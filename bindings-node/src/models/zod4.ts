// Reads the schemas of zod 4 and zod mini, through their `_zod`.

import {
  ANYTHING,
  bound,
  type Check,
  coerced,
  containing,
  CONVERTS,
  enumValues,
  type Json,
  leaf,
  type ModelNode,
  multipleOf,
  oneOf,
  type ZodReader,
} from "./node.js";

type Definition = Record<string, any>;

interface Internals {
  def: Definition;
  version?: { minor: number };
  pattern?: RegExp;
  innerType?: object;
  toJSONSchema?(): Json | undefined;
}

const internalsOf = (schema: object): Internals => (schema as { _zod: Internals })._zod;

const INTEGER_RANGES: Record<string, Json> = {
  safeint: {},
  int32: { minimum: -(2 ** 31), maximum: 2 ** 31 - 1 },
  uint32: { minimum: 0, maximum: 2 ** 32 - 1 },
};

export function isZod4(schema: object): boolean {
  return typeof internalsOf(schema)?.def?.type === "string";
}

/** A schema such as `z.email()` is itself the first of its checks. */
function checksOf(schema: object): Definition[] {
  const { def } = internalsOf(schema);
  const added = (def.checks ?? []).map((check: object) => internalsOf(check).def);
  return def.check === undefined ? added : [def, ...added];
}

function formatCheck(def: Definition): Check[] {
  switch (def.format) {
    case "regex":
      return [{ pattern: def.pattern }];
    case "starts_with":
      return containing("^", def.prefix, "");
    case "ends_with":
      return containing("", def.suffix, "$");
    case "includes":
      return containing("", def.includes, "");
    case "url":
      // It trims the text, and may normalise it.
      return [{ format: "url" }, CONVERTS];
    default:
      // `z.stringFormat` has a function, and a pattern if it was made from one.
      return [
        def.fn && def.pattern ? { pattern: def.pattern } : { format: def.format, pattern: def.pattern },
      ];
  }
}

function readChecks(schema: object): Check[] {
  const { def, version } = internalsOf(schema);
  const isString = def.type === "string";
  const countsUnits = isString && (version?.minor ?? 0) < 6;
  const least = (count: number): Check =>
    countsUnits ? { leastUnits: count } : { keywords: { [isString ? "minLength" : "minItems"]: count } };
  const most = (count: number): Check => ({ keywords: { [isString ? "maxLength" : "maxItems"]: count } });
  return checksOf(schema).flatMap((check): Check[] => {
    switch (check.check) {
      case "min_length":
        return [least(check.minimum)];
      case "max_length":
        return [most(check.maximum)];
      case "length_equals":
        return [least(check.length), most(check.length)];
      case "greater_than":
        return bound("minimum", check.value, check.inclusive);
      case "less_than":
        return bound("maximum", check.value, check.inclusive);
      case "multiple_of":
        return multipleOf(check.value);
      case "number_format":
        return check.format in INTEGER_RANGES
          ? [{ keywords: { type: "integer", ...INTEGER_RANGES[check.format] } }]
          : [];
      case "string_format":
        return formatCheck(check);
      case "overwrite":
        return [CONVERTS];
      default:
        return [];
    }
  });
}

function pipe(def: Definition): ModelNode {
  const { in: first, out: second } = def;
  const isTransform = (schema: object): boolean => internalsOf(schema).def.type === "transform";
  if (isTransform(first)) return { kind: "converted", inner: second, isOptional: true };
  if (!isTransform(second)) return { kind: "piped", inner: first, next: second, step: def };
  return { kind: "piped", inner: first, next: undefined, step: internalsOf(second).def };
}

function node(schema: object): ModelNode {
  const internals = internalsOf(schema);
  const { def } = internals;
  const stated = internals.toJSONSchema?.();
  if (stated) return leaf(stated);
  switch (def.type) {
    case "string":
    case "number":
    case "boolean":
      return coerced(leaf({ type: def.type }, readChecks(schema)), def.coerce);
    case "date":
    case "bigint":
      return coerced(leaf({}), def.coerce);
    case "null":
      return leaf({ type: "null" });
    case "template_literal":
      return leaf({ type: "string" }, [{ pattern: internals.pattern! }]);
    case "literal":
      return oneOf(def.values);
    case "enum":
      return oneOf(enumValues(def.entries));
    case "object": {
      const isStrict = def.catchall && internalsOf(def.catchall).def.type === "never";
      return { kind: "object", shape: def.shape, rest: isStrict ? false : def.catchall };
    }
    case "record":
      // A loose record passes the members whose keys do not match.
      if (def.mode === "loose") return leaf({ type: "object" });
      return { kind: "record", keys: def.keyType, values: def.valueType };
    case "array":
      return { kind: "array", first: [], rest: def.element, checks: readChecks(schema) };
    case "tuple":
      return { kind: "array", first: def.items, rest: def.rest ?? false, checks: readChecks(schema) };
    case "union":
      return { kind: "union", parts: def.options };
    case "intersection":
      return { kind: "intersection", parts: [def.left, def.right] };
    case "optional":
    case "nullable":
      return { kind: def.type, inner: def.innerType };
    case "nonoptional":
      return { kind: "required", inner: def.innerType };
    case "readonly":
      return { kind: "same", inner: def.innerType };
    case "lazy":
      return { kind: "lazy", inner: internals.innerType ?? def.getter() };
    case "default":
    case "prefault":
      return {
        kind: "default",
        inner: def.innerType,
        isOutput: def.type === "default",
        read: () => def.defaultValue,
      };
    case "catch":
      return { kind: "converted", inner: def.innerType, isOptional: true };
    case "pipe":
      return pipe(def);
    default:
      return ANYTHING;
  }
}

export const ZOD_4: ZodReader = {
  node,
  metadata(schema) {
    const { meta } = schema as { meta?(): Json | undefined };
    const { __zod_globalRegistry: registry } = globalThis as { __zod_globalRegistry?: WeakMap<object, Json> };
    return meta ? meta.call(schema) : registry?.get(schema);
  },
  hasFunction: (schema) =>
    /^(pipe|transform|default|prefault|catch|custom)$/.test(internalsOf(schema).def.type) ||
    checksOf(schema).some(({ check, fn }) => fn !== undefined || /^(custom|overwrite|property)$/.test(check)),
};
