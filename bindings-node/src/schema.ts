import { type Encoded, encode, encodeSetup, encodeText, isValidText } from "./encode.js";
import { UndecidedError } from "./errors.js";
import { compile, type Handle, native } from "./native.js";
import { requireKeys } from "./setup.js";

export interface SchemaOptions {
  /** The URI of the metaschema, for a schema with no `$schema`; by default 2020-12. */
  dialect?: string | undefined;
  /** Whether `format` is asserted; by default it is not. */
  formats?: boolean | undefined;
  /** Other documents that a `$ref` may name, by URI. Nothing is fetched. */
  resources?: Readonly<Record<string, unknown>> | ReadonlyMap<string, unknown> | undefined;
}

/** One plain JSON Schema: nothing is closed or repaired. */
export class Schema {
  readonly #compiled: Handle;

  /** @throws {CompileError} */
  constructor(schema: object | boolean, options: SchemaOptions = {}) {
    requireKeys("the options", options, ["dialect", "formats", "resources"]);
    const { dialect, formats = false, resources = {} } = options;
    const entries = resources instanceof Map ? [...resources] : Object.entries(resources);
    const source = {
      schema: encodeSetup("the schema", schema),
      dialect: dialect ?? undefined,
      formats,
      resources: entries.map(([uri, document]): [string, string] => [uri, encodeSetup(uri, document)]),
    };
    this.#compiled = compile((owner) => native.compileSchema(owner, source));
  }

  /** @throws {UndecidedError} if the value is not JSON, or is over a limit. */
  isValid(value: unknown): boolean {
    return this.#decide(encode(value, this.#compiled));
  }

  /** @throws {UndecidedError} if the text is malformed, or is over a limit. */
  isValidJson(json: Uint8Array | string): boolean {
    return isValidText(this.#compiled.id, 0, json) ?? this.#decide(encodeText(json));
  }

  #decide({ bytes, length, fault }: Encoded): boolean {
    const isValid = native.isValid(this.#compiled.id, 0, bytes, length);
    if (isValid !== undefined) return isValid;
    throw new UndecidedError(...native.undecided(this.#compiled.id, bytes.subarray(0, length), fault));
  }
}
