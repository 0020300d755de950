// The types that JSON Schemas give, seen from CommonJS.

import type { FromSchema } from "argwall";

type Same<A, B> = [A, B] extends [B, A] ? (unknown extends A ? (unknown extends B ? true : false) : true) : false;
type Holds<Claim extends true> = Claim;
type Gives<Schema, Type> = Same<FromSchema<Schema>, Type>;

type Tagged<Tag> = { type: "object"; properties: { tag: { const: Tag } }; required: ["tag"] };
type Tree = { type: "object"; properties: { name: { type: "string" }; kids: { type: "array"; items: { $ref: "#" } } } };

export type Claims = [
  Holds<Gives<{ type: ["string", "null"] }, string | null>>,
  Holds<Gives<{ type: "integer"; nullable: true }, number | null>>,
  Holds<Gives<{ type: "string"; enum: ["a", "b"] }, "a" | "b">>,
  Holds<Gives<{ type: "array"; items: { type: "boolean" } }, boolean[]>>,
  Holds<Gives<{ type: "object"; additionalProperties: { type: "number" } }, Record<string, number>>>,
  Holds<Gives<{ type: "object"; properties: { a: { type: "string"; default: null } } }, { a?: string }>>,
  Holds<Gives<{ type: "object"; properties: { a: { type: "boolean"; default: false } } }, { a: boolean }>>,
  Holds<Gives<{ type: "object"; oneOf: [Tagged<1>, Tagged<2>] }, { tag: 1 } | { tag: 2 }>>,
  Holds<Gives<{ allOf: [Tagged<1>, { type: "object"; properties: { b: { type: "null" } } }] }, { tag: 1; b?: null }>>,
  Holds<Gives<{ $ref: "#/$defs/id"; $defs: { id: { type: "string" } } }, string>>,
  Holds<Same<NonNullable<FromSchema<Tree>["kids"]>[number]["name"], string | undefined>>,
  Holds<Gives<{ minimum: 1 }, unknown>>,
  // @ts-expect-error: the claims can fail
  Holds<Gives<{ type: "string" }, number>>,
];
