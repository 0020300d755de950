// Remembers what went into a model's transforms. One may give its fields other names, or make an object
// that shows nothing of itself, and the policy can then speak only of the value that went in.

import type { TransformStep } from "./node.js";

const inputs = new WeakMap<object, unknown>();
const recorded = new WeakSet<TransformStep>();

function isPlainObject(value: unknown): value is object {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

/** The transform still runs once for each value, and gives what it gave. */
export function recordInputs(step: TransformStep): void {
  const { transform } = step;
  if (typeof transform !== "function" || recorded.has(step)) return;
  recorded.add(step);
  Reflect.set(step, "transform", function (this: unknown, value: unknown, ...rest: unknown[]): unknown {
    // It may change its input in place, and the input may be what an earlier transform made.
    const input = isPlainObject(value) ? { ...value } : value;
    if (input !== value && inputs.has(value as object)) inputs.set(input as object, inputs.get(value as object));
    const note = (output: unknown): unknown => {
      if (Object(output) === output && output !== input) inputs.set(output as object, input);
      return output;
    };
    const output = transform.call(this, value, ...rest);
    return output instanceof Promise ? output.then(note) : note(output);
  });
}

/** What a transform made `output` of, if one did. */
export function inputOf(output: object): unknown {
  return inputs.get(output);
}
