// The parts of Standard Schema (https://standardschema.dev) that argwall uses.

import { native, type Outcome } from "./native.js";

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

export function isStandard(schema: unknown): schema is StandardSchema {
  return Object(schema) === schema && "~standard" in (schema as object);
}

/** The refusal of arguments, or of a result, in which the library found `issues`. */
export function refuseIssues(tool: string, issues: readonly Issue[], isResult = false): Outcome {
  const plain = issues.map(({ message, path = [] }) => ({
    message: String(message),
    path: Array.from(path, (step) => {
      const key = typeof step === "object" ? step.key : step;
      return typeof key === "number" ? key : String(key);
    }),
  }));
  return native.refuseIssues(tool, plain, isResult);
}
