// Zod's types, each with values at its edges. A type that a version of zod lacks is left out.

const TEXTS = ["", " ", "a", "ab", "José", "😀", "😀😀", "a\nb", " a ", "ABC", "\u2028", "null", "[1]", "5"];
const NUMBERS = [0, -0, 1, -1, 5, 0.1 + 0.2, 0.3, 1.5, 1e21, 1e-7, 2 ** 53, 2 ** 31, -(2 ** 31), "5", true, null];
const EMAILS = ["a@b.co", "A.B+c@Example.COM", " a@b.co ", "o'neil@b.co", "a@b-.co", `${"a".repeat(70)}@b.co`, `a@${"b".repeat(70)}.co`, "é@b.co", "a@b", "a"];
const URLS = ["https://a.co", "https://a.co/Zürich.txt", "https://a.co/?ids[]=1", "https://a.co/a b", " https://a.co ", "https://bücher.de", "mailto:a@b.co", "a:", "http://a.co/%zz", "HTTP://A.CO", "http://a_b.co", "https://a.co\\b", "a.co"];
const MOMENTS = ["2027-01-05T10:00:00Z", "2027-01-05T10:00Z", "2027-01-05T10:00:00", "2027-01-05T10:00", "2027-01-05T10:00:00.123456789Z", "2027-01-05T10:00:00+02:00", "2027-01-05T10:00:00+0200", "0000-01-01T00:00:00Z", "2027-01-05t10:00:00z", "2027-02-30T10:00:00Z", "2027-01-05"];
const TIMES = ["09:30:00", "09:30", "09:30:00.5", "09:30:00Z", "24:00:00"];
const DURATIONS = ["P1D", "PT1.5S", "PT1,5S", "-P1D", "P1W", "P1Y2D", "PT1H5S", "P"];
const UUIDS = ["3f2b8c1e-7a4d-4e9b-9c55-0d6e1f2a3b4c", "3F2B8C1E-7A4D-4E9B-9C55-0D6E1F2A3B4C", "00000000-0000-0000-0000-000000000000", "3f2b8c1e-7a4d-0e9b-0c55-0d6e1f2a3b4c", "3f2b8c1e"];
const ADDRESSES = ["192.0.2.1", "192.0.2.01", "::1", "::ffff:192.0.2.1", "fe80::1%eth0", "2001:DB8::", "192.0.2.0/24", "::/0", "a.b", "a.b.", "-a"];
const ENCODED = ["", "YQ==", "YQ", "-_8", "+/8=", "YR==", "ff", "a.b.c", "eyJhbGciOiJIUzI1NiJ9.e30.c2ln"];
const ANY = [undefined, null, 0, 1.5, "", "a", "5", "true", true, [], [1], {}];

export function zodTable(z) {
  const [s, n] = [() => z.string(), () => z.number()];
  const tree = z.lazy(() => z.object({ n: n(), kids: z.array(tree).optional() }));
  const json = z.lazy(() => z.union([s(), n(), z.boolean(), z.null(), z.array(json), z.record(s(), json)]));
  const point = z.object({ x: n() });
  const rows = {
    string: [s, TEXTS],
    "min(2)": [() => s().min(2), TEXTS],
    "max(2)": [() => s().max(2), TEXTS],
    "length(2)": [() => s().length(2), TEXTS],
    "min(1).min(3)": [() => s().min(1).min(3), TEXTS],
    "trim().max(1)": [() => s().trim().max(1), TEXTS],
    "min(1).trim()": [() => s().min(1).trim(), TEXTS],
    "toLowerCase().regex()": [() => s().toLowerCase().regex(/^[a-z]+$/), TEXTS],
    "normalize().max(1)": [() => s().normalize().max(1), ["e\u0301", "ab"]],
    "/i": [() => s().regex(/^[a-z]+$/i), TEXTS],
    "/m": [() => s().regex(/^b$/m), TEXTS],
    "/s": [() => s().regex(/^a.b$/s), TEXTS],
    "/u": [() => s().regex(/^\p{L}+$/u), TEXTS],
    "/g": [() => s().regex(/a/g), TEXTS],
    "/y": [() => s().regex(/b/y), [...TEXTS, "ba"]],
    "a pattern that counts": [() => s().regex(/^.{2,3}$/), TEXTS],
    "a pattern of surrogates": [() => s().regex(/^([\uD800-\uDBFF][\uDC00-\uDFFF]|a)+$/), TEXTS],
    "a pattern of all units": [() => s().regex(/^[ -\uFFFF]+$/), TEXTS],
    "loose escapes": [() => s().regex(new RegExp(String.raw`^[\w-.]+\@{\:}$`)), ["a-b@{:}", "a"]],
    "a backreference": [() => s().regex(/^(.)\1$/), ["aa", "ab"]],
    "two patterns": [() => s().regex(/^a/).regex(/B$/i), ["ab", "aB", "b"]],
    startsWith: [() => s().startsWith("a.("), ["a.(b", "ab(", "a.(\n"]],
    endsWith: [() => s().endsWith("$"), ["a\n$", "$", "a"]],
    includes: [() => s().includes("b", { position: 2 }), ["a\nb", "ab"]],
    lowercase: [() => s().lowercase(), TEXTS],
    email: [() => s().email(), EMAILS],
    "trim().email()": [() => s().trim().email(), EMAILS],
    "a Unicode email": [() => z.email({ pattern: z.regexes.unicodeEmail }), EMAILS],
    url: [() => s().url(), URLS],
    "url().max()": [() => s().url().max(12), URLS],
    httpUrl: [() => z.httpUrl(), URLS],
    uuid: [() => s().uuid(), UUIDS],
    guid: [() => z.guid(), UUIDS],
    datetime: [() => s().datetime(), MOMENTS],
    "datetime with an offset": [() => s().datetime({ offset: true }), MOMENTS],
    "a local datetime": [() => s().datetime({ local: true }), MOMENTS],
    date: [() => s().date(), ["2027-01-05", "2028-02-29", "2027-02-29", "0000-01-01", "2027-1-5"]],
    time: [() => s().time(), TIMES],
    duration: [() => s().duration(), DURATIONS],
    ip: [() => s().ip(), ADDRESSES],
    ipv4: [() => (z.ipv4 ? z.ipv4() : s().ip({ version: "v4" })), ADDRESSES],
    ipv6: [() => (z.ipv6 ? z.ipv6() : s().ip({ version: "v6" })), ADDRESSES],
    cidr: [() => (z.cidrv6 ? z.cidrv6() : s().cidr()), ADDRESSES],
    hostname: [() => z.hostname(), ADDRESSES],
    base64: [() => s().base64(), ENCODED],
    base64url: [() => s().base64url(), ENCODED],
    jwt: [() => s().jwt(), ENCODED],
    hex: [() => z.hex(), ENCODED],
    emoji: [() => s().emoji(), TEXTS],
    cuid: [() => s().cuid(), ["cjld2cjxh0000qzrmn831i7rn", "Cjld2cjxh0000qzrmn831i7rn", "c"]],
    ulid: [() => s().ulid(), ["01ARZ3NDEKTSV4RRFFQ69G5FAV", "01arz3ndektsv4rrffq69g5fav", "0"]],
    nanoid: [() => s().nanoid(), ["V1StGXR8_Z5jdHi6B-myT", "a"]],
    templateLiteral: [() => z.templateLiteral([n(), "px"]), ["1px", "1.5px", "px"]],
    stringbool: [() => z.stringbool(), ["yes", "FALSE", "maybe", true]],
    number: [n, NUMBERS],
    int: [() => n().int(), NUMBERS],
    int32: [() => z.int32(), NUMBERS],
    float32: [() => z.float32(), NUMBERS],
    positive: [() => n().positive().lte(5), NUMBERS],
    "multipleOf(0.1)": [() => n().multipleOf(0.1), NUMBERS],
    "multipleOf(5)": [() => n().multipleOf(5), [0, 5, -10, 7, 2.5, 5e15]],
    "max(Infinity)": [() => n().max(Infinity), NUMBERS],
    "coerce.number": [() => z.coerce.number().int().max(5), [...NUMBERS, "", " 3 "]],
    "coerce.string": [() => z.coerce.string(), ANY.slice(1)],
    "coerce.boolean": [() => z.coerce.boolean(), ANY.slice(1)],
    "coerce.date": [() => z.coerce.date(), [...MOMENTS, 0, "soon"]],
    "coerce.bigint": [() => z.coerce.bigint(), [1, "9007199254740993", "x"]],
    boolean: [() => z.boolean(), ANY],
    null: [() => z.null(), ANY],
    any: [() => z.any(), ANY],
    unknown: [() => z.unknown(), ANY],
    literal: [() => z.literal(5), ANY],
    enum: [() => z.enum(["a", "5"]), ANY],
    nativeEnum: [() => z.nativeEnum({ 0: "No", No: 0, A: "a" }), [...ANY, "No"]],
    optional: [() => s().optional(), ANY],
    nullable: [() => s().nullable(), ANY],
    nullish: [() => n().nullish(), ANY],
    default: [() => n().default(3), ANY],
    "a default that its own type refuses": [() => s().min(5).default(""), ANY],
    prefault: [() => s().trim().prefault(" a "), ANY],
    catch: [() => n().max(1).catch(0), ANY],
    "catch of an object": [() => point.catch({ x: 0 }), [...ANY, { x: "a" }, { y: 1 }]],
    preprocess: [() => z.preprocess((value) => (typeof value === "string" ? [value] : (value ?? [])), z.array(s())), ANY],
    transform: [() => s().transform((text) => text.length), ANY],
    "an async transform": [() => s().transform(async (text) => text.length), ANY],
    pipe: [() => s().transform(Number).pipe(n().max(5)), [...ANY, "6"]],
    "trim().pipe(email)": [() => s().trim().pipe(s().email()), EMAILS],
    refine: [() => n().refine((value) => value > 1), ANY],
    brand: [() => s().brand("Id"), ANY],
    readonly: [() => z.array(n()).readonly(), ANY],
    custom: [() => z.custom((value) => Boolean(value)), ANY],
    array: [() => z.array(n()).min(1).max(2), [...ANY, [1, 2], [1, 2, 3], [null]]],
    "array of optionals": [() => z.array(s().optional()), [["a"], [null], []]],
    tuple: [() => z.tuple([s(), n()]), [["a", 1], ["a"], ["a", 1, 2]]],
    "tuple with an optional": [() => z.tuple([s(), n().optional()]), [["a", 1], ["a"], []]],
    "tuple with a rest": [() => z.tuple([s()]).rest(n()), [["a"], ["a", 1, 2], ["a", "b"]]],
    "an empty object": [() => z.object({}), [{}, { a: 1 }, []]],
    strict: [() => point.strict(), [{ x: 1 }, { x: 1, y: 2 }]],
    passthrough: [() => point.passthrough(), [{ x: 1 }, { x: 1, y: 2 }]],
    catchall: [() => point.catchall(s()), [{ x: 1, y: "a" }, { x: 1, y: 2 }]],
    partial: [() => point.partial(), [{}, { x: 1 }, { x: null }]],
    "a model used twice": [() => z.object({ a: point, b: point.describe("B"), c: point }), [{ a: { x: 1 }, b: { x: 2 }, c: { x: 3 } }, { a: { x: 1 } }]],
    record: [() => z.record(s(), n()), [{}, { a: 1, "": 2 }, { a: "b" }]],
    "record of an enum": [() => z.record(z.enum(["a", "b"]), n()), [{ a: 1 }, { a: 1, b: 2 }, { c: 1 }]],
    partialRecord: [() => z.partialRecord(z.enum(["a", "b"]), n()), [{ a: 1 }, {}, { c: 1 }]],
    "record of numbers": [() => z.record(z.coerce.number(), s()), [{ 1: "a" }, { a: "a" }]],
    "record with trimmed keys": [() => z.record(s().trim().max(1), n()), [{ " a ": 1 }, { ab: 1 }]],
    looseRecord: [() => z.looseRecord(s().regex(/^a/), n()), [{ a: 1, b: "x" }, { a: "x" }]],
    union: [() => z.union([s().email(), n().int(), z.array(n())]), [...ANY, "a@b.co"]],
    "union of overlapping objects": [() => z.union([point, point.extend({ y: n() })]), [{ x: 1 }, { x: 1, y: 2 }]],
    discriminatedUnion: [
      () => z.discriminatedUnion("k", [z.object({ k: z.literal("a"), v: s().regex(/x/i) }), z.object({ k: z.enum(["b", "c"]) })]),
      [{ k: "a", v: "X" }, { k: "c" }, { k: "d" }],
    ],
    intersection: [() => z.intersection(point, z.object({ y: n() })), [{ x: 1, y: 2 }, { x: 1 }]],
    "intersection with a record": [() => z.intersection(point, z.record(s(), n())), [{ x: 1, y: 2 }, { y: 1 }]],
    recursion: [() => tree, [{ n: 1, kids: [{ n: 2, kids: [{ n: 3 }] }] }, { n: 1, kids: [{}] }]],
    "any JSON": [() => json, [...ANY, { a: [{ b: null }] }]],
  };
  const made = Object.entries(rows).map(([name, [make, values]]) => {
    try {
      return [{ name, type: make(), values }];
    } catch (error) {
      if (error instanceof TypeError) return [];
      throw error;
    }
  });
  return made.flat();
}
