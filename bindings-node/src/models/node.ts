// One part of a zod model, in terms that both versions of zod share.

export type Json = Record<string, unknown>;

/** What one check asks of a value. */
export type Check =
  /** Keywords that say the same as the check, or less. */
  | { readonly keywords: Json }
  | { readonly pattern: RegExp }
  /** A format by its name in zod, with zod's pattern for it where that can be had. */
  | { readonly format: string; readonly pattern?: RegExp | undefined }
  /** A least length in UTF-16 units. */
  | { readonly leastUnits: number }
  /** It changes the value, so that the checks after it are not about what was sent. */
  | { readonly converts: true };

export type ModelNode =
  /** A scalar, or a value of which JSON Schema can say nothing. */
  | { readonly kind: "leaf"; readonly checks: readonly Check[]; readonly isOptional?: boolean }
  | { readonly kind: "object"; readonly shape: Readonly<Record<string, object>>; readonly rest: Rest }
  | { readonly kind: "record"; readonly keys: object | undefined; readonly values: object }
  | {
      readonly kind: "array";
      readonly first: readonly object[];
      readonly rest: Rest;
      readonly checks: readonly Check[];
    }
  | { readonly kind: "union" | "intersection"; readonly parts: readonly object[] }
  | { readonly kind: "optional" | "required" | "nullable" | "same" | "lazy"; readonly inner: object }
  /** `isOutput`: the default is handed on as it is, and does not pass through `inner`. */
  | { readonly kind: "default"; readonly inner: object; readonly isOutput: boolean; read(): unknown }
  /** Something runs before `inner`, or after it has failed, so that anything may be sent. */
  | { readonly kind: "converted"; readonly inner: object; readonly isOptional: boolean }
  /** What `inner` gives is transformed by the function in `step`, or goes on to `next`, or both. */
  | {
      readonly kind: "piped";
      readonly inner: object;
      readonly next: object | undefined;
      readonly step?: TransformStep;
    };

/** The part of zod's definition from which it takes a transform's function, each time that it runs. */
export interface TransformStep {
  transform?: (value: unknown, ...rest: unknown[]) => unknown;
}

/** The schema of further members or items; false if there may be none, undefined if they are dropped. */
export type Rest = object | false | undefined;

/** Reads the schemas of one version of zod. */
export interface ZodReader {
  node(schema: object): ModelNode;
  /** Its description, and any keywords that its author has added. */
  metadata(schema: object): Json | undefined;
  /** Whether this very part runs a function of the application's. */
  hasFunction(schema: object): boolean;
}

export const ANYTHING: ModelNode = { kind: "leaf", checks: [], isOptional: true };
export const CONVERTS: Check = { converts: true };

export function leaf(keywords: Json, checks: readonly Check[] = []): ModelNode {
  return { kind: "leaf", checks: [{ keywords }, ...checks] };
}

export function coerced(node: ModelNode, coerces: unknown): ModelNode {
  return coerces && node.kind === "leaf" ? { kind: "leaf", checks: [CONVERTS] } : node;
}

/** One of `values`. Those that JSON cannot hold are never sent. */
export function oneOf(values: readonly unknown[]): ModelNode {
  const sent = values.filter((value) => value === null || /^(string|number|boolean)$/.test(typeof value));
  const types = new Set(sent.map((value) => (value === null ? "null" : typeof value)));
  const type = types.size === 1 ? { type: [...types][0] } : {};
  const keywords = sent.length === 1 ? { const: sent[0] } : sent.length > 0 ? { enum: sent } : {};
  return {
    kind: "leaf",
    checks: [{ keywords: { ...type, ...keywords } }],
    isOptional: values.includes(undefined),
  };
}

/** The values of a TypeScript enum, which also maps each number back to its name. */
export function enumValues(entries: Readonly<Record<string, unknown>>): unknown[] {
  const numbers = new Set(Object.values(entries).filter((value) => typeof value === "number"));
  return Object.entries(entries).flatMap(([name, value]) => (numbers.has(Number(name)) ? [] : [value]));
}

export function bound(side: "minimum" | "maximum", value: unknown, isInclusive: boolean): Check[] {
  const exclusive = side === "minimum" ? "exclusiveMinimum" : "exclusiveMaximum";
  return Number.isFinite(value) ? [{ keywords: { [isInclusive ? side : exclusive]: value } }] : [];
}

/** Zod forgives rounding in a fractional step, as in 0.1 + 0.2, so that is left to it. */
export function multipleOf(step: unknown): Check[] {
  return Number.isSafeInteger(step) && step !== 0
    ? [{ keywords: { multipleOf: Math.abs(step as number) } }]
    : [];
}

/** Text that holds `part`, between the anchors `before` and `after`. */
export function containing(before: "^" | "", part: string, after: "$" | ""): Check[] {
  if (!part.isWellFormed()) return [];
  return [{ pattern: new RegExp(before + part.replaceAll(/[\\^$.*+?()[\]{}|]/g, "\\$&") + after) }];
}
