// The checks of one string, number or array, as JSON Schema that refuses nothing which zod accepts.

import type { Check, Json } from "./node.js";

/** Formats that accept all that zod's of the same name do. */
const SAME_FORMATS: Record<string, string> = { uuid: "uuid", guid: "uuid", date: "date", ipv4: "ipv4" };

/**
 * Formats that zod reads more loosely than their standards. Messages name them all the same, and a
 * pattern that all such values match stands in where zod's own cannot be had.
 */
const LOOSER_FORMATS: Record<string, [format: string, pattern: RegExp]> = {
  email: ["email", /^[^@]+@[^@]+\.[^@]+$/],
  datetime: ["date-time", /^\d{4}-\d\d-\d\dT\d\d:\d\d/],
  url: ["uri", /:/],
};

/** Formats for which zod's pattern is the whole check. For the others it is only a sketch. */
const PATTERN_FORMATS = /^(time|duration|lowercase|uppercase|hostname|cuid2?|ulid|xid|ksuid|nanoid|e164)$/;

/** A character that counts as two UTF-16 units. */
const WIDE_CHARACTER = String.raw`[\u{10000}-\u{10FFFF}]`;

/** Leaves a text with a wide character to the model. */
function unlessWide(keywords: Json): Json {
  return { if: { pattern: WIDE_CHARACTER }, else: keywords };
}

function patternKeywords({ source, flags }: RegExp): Json {
  return flags === "" ? { pattern: source } : { pattern: source, "x-argwall-flags": flags };
}

/** Without the flag `u`, a pattern sees a wide character as two halves. Few can tell: those that name or count them. */
function seesHalves({ source, flags }: RegExp): boolean {
  const namesHalves = /\\u[d-f]|[\uD800-\uFFFF]/i;
  const countsHalves = /((?<!\\)\.|\\[SWD]|\[\^[^\]]*\]|\\[SWD][^\][]*\])\{([2-9]|\d\d)/;
  return !/[uv]/.test(flags) && (namesHalves.test(source) || countsHalves.test(source));
}

function keywordsOfOne(check: Exclude<Check, { converts: true }>): Json {
  if ("keywords" in check) return check.keywords;
  if ("leastUnits" in check) {
    const length = { minLength: check.leastUnits };
    return check.leastUnits < 2 ? length : unlessWide(length);
  }
  if (!("format" in check)) {
    return seesHalves(check.pattern)
      ? unlessWide(patternKeywords(check.pattern))
      : patternKeywords(check.pattern);
  }
  if (Object.hasOwn(SAME_FORMATS, check.format)) return { format: SAME_FORMATS[check.format] };
  if (Object.hasOwn(LOOSER_FORMATS, check.format)) {
    const [format, pattern] = LOOSER_FORMATS[check.format]!;
    return { "x-argwall-format": format, ...patternKeywords(check.pattern ?? pattern) };
  }
  return check.pattern && PATTERN_FORMATS.test(check.format) ? patternKeywords(check.pattern) : {};
}

export function keywordsOf(checks: readonly Check[]): Json {
  const [keywords, others]: [Json, Json[]] = [{}, []];
  for (const check of checks) {
    if ("converts" in check) break;
    const added = keywordsOfOne(check);
    const isRepeated = (name: string): boolean =>
      name in keywords && name !== "type" && !/^(min|max)/.test(name);
    if (Object.keys(added).some(isRepeated)) {
      others.push(added);
      continue;
    }
    for (const [name, value] of Object.entries(added)) {
      const tighter = name.startsWith("min") ? Math.max : Math.min;
      const isBound = name in keywords && name !== "type";
      if (value !== undefined)
        keywords[name] = isBound ? tighter(keywords[name] as number, value as number) : value;
    }
  }
  return others.length > 0 ? { ...keywords, allOf: others } : keywords;
}
