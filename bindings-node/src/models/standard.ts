// The parts of Standard Schema (https://standardschema.dev) that argwall uses. A tool's "model" is
// such a schema: it validates the arguments, and may convert them.

import type { Issue as NativeIssue } from "../native.js";

export interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

export type Validation<Output = unknown> =
  { readonly value: Output; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

type Converter = (options: { readonly target: "draft-2020-12" }) => Record<string, unknown>;

/** A schema that can both validate and give its JSON Schema, as those of zod 4.2 and later do. */
export interface StandardSchema<Output = unknown> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Validation<Output> | Promise<Validation<Output>>;
    readonly jsonSchema: { readonly input: Converter; readonly output: Converter };
    readonly types?: { readonly output: Output } | undefined;
  };
}

type ZodResult = { success: true; data: unknown } | { success: false; error: { issues: Issue[] } };

interface ZodMethods {
  safeParse?(value: unknown): ZodResult;
  safeParseAsync?(value: unknown): Promise<ZodResult>;
}

export function isStandard(schema: unknown): schema is StandardSchema {
  return Object(schema) === schema && "~standard" in (schema as object);
}

function fromZod(result: ZodResult): Validation {
  return result.success ? { value: result.data } : { issues: result.error.issues };
}

/**
 * Runs a model once. Zod's own `~standard.validate` tries it without waiting, and starts again if a
 * step throws or is async, so that the earlier steps run twice.
 */
export function validate(model: StandardSchema, value: unknown): Validation | Promise<Validation> {
  return (model as ZodMethods).safeParseAsync?.(value).then(fromZod) ?? model["~standard"].validate(value);
}

/** `validate`, for a method that cannot wait. It gives a promise only if the model is async. */
export function validateNow(model: StandardSchema, value: unknown): Validation | Promise<unknown> {
  const zod = model as ZodMethods;
  try {
    return zod.safeParse ? fromZod(zod.safeParse(value)) : model["~standard"].validate(value);
  } catch (error) {
    if (/during synchronous parse/.test(String(error))) return Promise.resolve();
    throw error;
  }
}

export function nativeIssues(issues: readonly Issue[]): NativeIssue[] {
  return issues.map(({ message, path = [] }) => ({
    message: String(message),
    path: Array.from(path, (step) => {
      const key = typeof step === "object" ? step.key : step;
      return typeof key === "number" ? key : String(key);
    }),
  }));
}
