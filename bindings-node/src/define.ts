// One schema for three jobs: what `tools/list` shows, what is checked, and the handler's type.

import { refusalOf } from "./call.js";
import { encodeSetup } from "./encode.js";
import { CompileError } from "./errors.js";
import type { FromSchema } from "./infer.js";
import { type CheckedCall, checkedCall, passageOf } from "./protect/passage.js";
import { attach, type ProtectOptions } from "./protect/protect.js";
import { type AnyServer, type Handler, signalOf } from "./protect/sdk.js";
import { requireKeys } from "./setup.js";
import { isStandard, refuseIssues, type StandardSchema } from "./standard.js";
import type { Arguments, ErrorResult, Tool } from "./types.js";

/** A JSON Schema. The member that it lacks keeps out libraries that cannot give a JSON Schema. */
export type JsonSchema = { readonly [keyword: string]: unknown; readonly "~standard"?: undefined };

export interface ToolDefinition {
  description: string;
  inputSchema: StandardSchema | JsonSchema;
  outputSchema?: StandardSchema | JsonSchema;
  /** What would stand under `[tools.NAME]` in `argwall.toml`. */
  policy?: Readonly<Record<string, unknown>>;
  title?: string;
  annotations?: Readonly<Record<string, unknown>>;
  icons?: readonly object[];
  _meta?: Readonly<Record<string, unknown>>;
}

const DEFINITION_KEYS = [
  "description",
  "inputSchema",
  "outputSchema",
  "policy",
  "title",
  "annotations",
  "icons",
  "_meta",
] satisfies (keyof ToolDefinition)[];

/** The type of the arguments that a schema hands on. */
export type ArgumentsOf<Schema> = Schema extends { "~standard": { types?: infer Types } }
  ? NonNullable<Types> extends { output: infer Output }
    ? Output
    : unknown
  : unknown extends FromSchema<Schema>
    ? Arguments
    : FromSchema<Schema>;

/** A tool result, or else a request for input or a task handle. */
export type ToolResult =
  | {
      content: readonly { type: string; [member: string]: unknown }[];
      structuredContent?: unknown;
      isError?: boolean | undefined;
      _meta?: object | undefined;
    }
  | { resultType: string };

export interface HandlerCall extends CheckedCall {
  /** Aborted if the client cancels the call. */
  readonly signal: AbortSignal;
  /** What the SDK gives its own handlers as their second argument. */
  readonly context: any;
}

/** One handler for each tool. */
export type Handlers<Tools> = {
  readonly [Name in keyof Tools]: (args: Tools[Name], call: HandlerCall) => ToolResult | Promise<ToolResult>;
};

function jsonSchemaOf(name: string, schema: unknown, side: "input" | "output"): object {
  const what = `the ${side}Schema of \`${name}\``;
  if (isStandard(schema) && !schema["~standard"].jsonSchema) {
    throw new CompileError(`${what} cannot give a JSON Schema; with zod, use version 4.2 or later`);
  }
  let json: unknown;
  try {
    json = isStandard(schema) ? schema["~standard"].jsonSchema[side]({ target: "draft-2020-12" }) : schema;
  } catch (cause) {
    throw new CompileError(`${what} has no JSON Schema: ${String(cause)}`, { cause });
  }
  const copy = JSON.parse(encodeSetup(what, json)) as { type?: unknown } | null;
  if (typeof copy !== "object" || Array.isArray(copy) || !copy || (copy.type ?? "object") !== "object") {
    throw new CompileError(`${what} must describe an object`);
  }
  return { type: "object", ...copy };
}

/** Tools from `defineTools`. `serve` puts them on a server, and `new Guard` checks calls to them. */
export class ToolSet<Tools> {
  /** The tools as `tools/list` shows them, before the policy adds to them. */
  readonly tools: readonly Tool[];
  /** @internal The JSON of their policy tables. */
  readonly tables: string;
  /** Only a type, for `Handlers<typeof tools.Arguments>`: each tool's arguments, by its name. */
  declare readonly Arguments: Tools;
  readonly #definitions: ReadonlyMap<string, ToolDefinition>;

  /** @internal */
  constructor(definitions: Readonly<Record<string, ToolDefinition>>) {
    this.#definitions = new Map(Object.entries(definitions));
    const tables: [string, object][] = [];
    this.tools = [...this.#definitions].map(([name, definition]) => {
      requireKeys(`the tool \`${name}\``, definition, DEFINITION_KEYS);
      const { inputSchema, outputSchema, policy, ...shown } = definition;
      const tool = { name, ...shown, inputSchema: jsonSchemaOf(name, inputSchema, "input") } as Tool;
      if (outputSchema) tool.outputSchema = jsonSchemaOf(name, outputSchema, "output");
      // A library fills in its own defaults, which may be new for each call.
      tables.push([name, isStandard(inputSchema) ? { ...policy } : { fill_defaults: true, ...policy }]);
      return tool;
    });
    this.tables = encodeSetup("the tools' policy", Object.fromEntries(tables));
  }

  /**
   * Adds the tools to a server that is not yet connected, and protects it. Tools that it already
   * has stay, and are guarded too.
   * @throws {CompileError}
   */
  serve<Given extends Handlers<Tools>>(
    server: AnyServer,
    handlers: Given & Record<Exclude<keyof Given, keyof Tools>, never>,
    options: ProtectOptions = {},
  ): void {
    const given = handlers as unknown as Handlers<Record<string, unknown>>;
    requireKeys("the handlers", given, [...this.#definitions.keys()]);
    for (const name of this.#definitions.keys()) {
      if (typeof given[name] !== "function" || given[name] === ({} as typeof given)[name]) {
        throw new CompileError(`the tool \`${name}\` has no handler`);
      }
    }
    const call: Handler = async ({ params }, context) => {
      const [name, passage] = [params!.name as string, passageOf(context)];
      let args = params!.arguments;
      if (passage) passage.stage = "validating";
      const validation = await this.validator(name)?.validate(args);
      if (validation?.issues) return refusalOf(refuseIssues(name, validation.issues)).result;
      if (validation) args = validation.value;
      const signal = signalOf(context)!;
      if (passage) passage.stage = "started";
      const result = await given[name]!(args, { ...checkedCall(context), signal, context });
      return (await this.objectionTo(name, result)) ?? result;
    };
    attach(server, options, this.tables).addTools(this.tools, call);
  }

  /** @internal What must still run on the tool's arguments: its refinements and transforms. */
  validator(name: string): StandardSchema["~standard"] | undefined {
    const schema = this.#definitions.get(name)?.inputSchema;
    return isStandard(schema) ? schema["~standard"] : undefined;
  }

  /** @internal What to send in place of a result that fails its Standard Schema. */
  async objectionTo(name: string, result: unknown): Promise<ErrorResult | undefined> {
    const schema = this.#definitions.get(name)?.outputSchema;
    const { structuredContent, isError } = Object(result) as Record<string, unknown>;
    if (!isStandard(schema) || isError === true || structuredContent === undefined) return undefined;
    const { issues } = await schema["~standard"].validate(structuredContent);
    return issues && refusalOf(refuseIssues(name, issues, true)).result;
  }
}

/**
 * Defines tools by name, each with a JSON Schema or a Standard Schema such as zod's.
 * @throws {CompileError}
 */
export function defineTools<const Definitions extends Readonly<Record<string, ToolDefinition>>>(
  definitions: Definitions,
): ToolSet<{ -readonly [Name in keyof Definitions]: ArgumentsOf<Definitions[Name]["inputSchema"]> }> {
  return new ToolSet(definitions);
}
