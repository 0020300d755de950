// One schema for three jobs: what `tools/list` shows, what is checked, and the handler's type.

import { encodeSetup, stringify } from "./encode.js";
import { CompileError } from "./errors.js";
import { flatten } from "./flatten.js";
import type { FromSchema } from "./infer.js";
import { entryOf, type Models } from "./models/describe.js";
import type { Json } from "./models/node.js";
import { isStandard, nativeIssues, type StandardSchema, validate } from "./models/standard.js";
import { native } from "./native.js";
import { type Handler, signalOf } from "./protect/messages.js";
import { attach, type ProtectOptions } from "./protect/protect.js";
import type { AnyServer } from "./protect/sdk.js";
import { type CheckedCall, checkedCall, serverCallOf, ToolCall } from "./protect/tool-call.js";
import { requireKeys } from "./setup.js";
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

function jsonSchemaOf(name: string, schema: unknown, side: "input" | "output"): Json {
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
  readonly #models = new Map<string, Models>();

  /** @internal */
  constructor(definitions: Readonly<Record<string, ToolDefinition>>) {
    const tables: [string, object][] = [];
    this.tools = Object.entries(definitions).map(([name, definition]) => {
      requireKeys(`the tool \`${name}\``, definition, DEFINITION_KEYS);
      const { inputSchema, outputSchema, policy, ...shown } = definition;
      const [input, output] = [
        jsonSchemaOf(name, inputSchema, "input"),
        outputSchema && jsonSchemaOf(name, outputSchema, "output"),
      ];
      const tool = {
        name,
        ...shown,
        inputSchema: flatten(input),
        ...(output && { outputSchema: output }),
      } as Tool;
      this.#models.set(name, {
        inputSchema: isStandard(inputSchema) ? inputSchema : input,
        outputSchema: isStandard(outputSchema) ? outputSchema : output,
      });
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
    requireKeys("the handlers", given, [...this.#models.keys()]);
    for (const name of this.#models.keys()) {
      if (typeof given[name] !== "function" || given[name] === ({} as typeof given)[name]) {
        throw new CompileError(`the tool \`${name}\` has no handler`);
      }
    }
    const handle: Handler = async ({ params }, context) => {
      const [name, call] = [params!.name as string, serverCallOf(context)];
      if (!call) throw new Error("middleware has replaced the context of a call");
      const [model, sent] = [this.modelOf(name), params!.arguments ?? {}];
      // A lookup's call is none of the gate's.
      const admitted = call instanceof ToolCall ? call : undefined;
      if (admitted) admitted.wasRejected = true;
      const validation = model ? await validate(model, sent) : { value: sent };
      if (validation.issues && !admitted) return { content: [], isError: true };
      if (validation.issues)
        return JSON.parse(
          native.reportIssues(admitted!.open.number, stringify(sent), nativeIssues(validation.issues)),
        );
      if (admitted) admitted.wasRejected = false;
      return call.run(validation.value, async (args) => {
        const result = await given[name]!(args, {
          ...checkedCall(context),
          signal: signalOf(context)!,
          context,
        });
        return (await this.objectionTo(name, result)) ?? result;
      });
    };
    attach(server, options, this.tables).addTools(this.tools, this.#models, handle);
  }

  /** @internal The JSON of the tools, for the compiler. */
  entries(): string {
    return `[${this.tools.map((tool) => entryOf(tool, this.#models.get(tool.name))).join()}]`;
  }

  /** @internal What must still run on the tool's arguments: its refinements and transforms. */
  modelOf(name: string): StandardSchema | undefined {
    const schema = this.#models.get(name)?.inputSchema;
    return isStandard(schema) ? schema : undefined;
  }

  /** @internal What to send in place of a result that fails its Standard Schema. */
  async objectionTo(name: string, result: unknown): Promise<ErrorResult | undefined> {
    const schema = this.#models.get(name)?.outputSchema;
    const { structuredContent, isError } = Object(result) as Record<string, unknown>;
    if (!isStandard(schema) || isError === true || structuredContent === undefined) return undefined;
    const { issues } = await validate(schema, structuredContent);
    return issues && (JSON.parse(native.refuseResult(name)) as ErrorResult);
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
