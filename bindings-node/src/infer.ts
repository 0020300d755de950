// The TypeScript type of the values that a JSON Schema literal admits. A keyword that is not
// understood here only makes the type wider than the check.

type Flat<T> = { [Key in keyof T]: T[Key] } & {};

/** Each `$ref` that is followed adds one; recursive schemas end in `unknown`. */
type Hops = readonly unknown[];
type MostHops = 6;

type RequiredKeys<S> = S extends { required: readonly (infer Key extends string)[] }
  ? string extends Key
    ? never
    : Key
  : never;

/** A default is filled in unless it is null. */
type FilledKeys<Properties> = {
  [Key in keyof Properties]: Properties[Key] extends { default: {} } ? Key : never;
}[keyof Properties];

type Members<Properties, Present, Root, H extends Hops> = {
  -readonly [Key in keyof Properties as Key extends Present ? Key : never]: Of<Properties[Key], Root, H>;
} & {
  -readonly [Key in keyof Properties as Key extends Present ? never : Key]?: Of<Properties[Key], Root, H>;
};

type Others<S> = S extends { patternProperties: object } | { additionalProperties: true | object }
  ? Record<string, unknown>
  : unknown;

type ObjectOf<S, Root, H extends Hops> = S extends { properties: infer Properties }
  ? Flat<Members<Properties, RequiredKeys<S> | FilledKeys<Properties>, Root, H> & Others<S>>
  : S extends { patternProperties: object }
    ? Record<string, unknown>
    : S extends { additionalProperties: infer Rest }
      ? Record<string, Of<Rest, Root, H>>
      : S extends { anyOf: unknown } | { oneOf: unknown } | { allOf: unknown } | { $ref: unknown }
        ? object
        : Record<string, unknown>;

type ArrayOf<S, Root, H extends Hops> = S extends { prefixItems: unknown } | { items: readonly unknown[] }
  ? unknown[]
  : S extends { items: infer Item }
    ? Of<Item, Root, H>[]
    : unknown[];

type Named<Name, S, Root, H extends Hops> = Name extends "object"
  ? ObjectOf<S, Root, H>
  : Name extends "array"
    ? ArrayOf<S, Root, H>
    : Name extends keyof Scalars
      ? Scalars[Name]
      : unknown;

interface Scalars {
  string: string;
  integer: number;
  number: number;
  boolean: boolean;
  null: null;
}

type Own<S, Root, H extends Hops> = S extends { const: infer Value }
  ? Value
  : S extends { enum: readonly (infer Value)[] }
    ? Value
    : S extends { type: infer Names }
      ? Named<Names extends readonly (infer Name)[] ? Name : Names, S, Root, H>
      : unknown;

type Some<S, Keyword extends string, Root, H extends Hops> =
  S extends Record<Keyword, readonly (infer Branch)[]> ? Of<Branch, Root, H> : unknown;

type Every<Branches, Root, H extends Hops> = Branches extends readonly [infer First, ...infer Rest]
  ? Of<First, Root, H> & Every<Rest, Root, H>
  : unknown;

type At<S, Pointer> = Pointer extends `/${infer Key}/${infer Rest}`
  ? At<At<S, `/${Key}`>, `/${Rest}`>
  : Pointer extends `/${infer Key extends keyof S & string}`
    ? S[Key]
    : Pointer extends ""
      ? S
      : true;

type Referred<S, Root, H extends Hops> = S extends { $ref: `#${infer Pointer}` }
  ? H["length"] extends MostHops
    ? unknown
    : Of<At<Root, Pointer>, Root, [...H, 0]>
  : unknown;

type Of<S, Root, H extends Hops> = S extends false
  ? never
  : | (Own<S, Root, H> &
        Some<S, "anyOf", Root, H> &
        Some<S, "oneOf", Root, H> &
        (S extends { allOf: infer Branches } ? Every<Branches, Root, H> : unknown) &
        Referred<S, Root, H>)
    | (S extends { nullable: true } ? null : never);

/** The type of the values that the JSON Schema `S` admits, with its defaults filled in. */
export type FromSchema<S> = Of<S, S, []>;
