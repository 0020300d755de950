// Whole programs: the type tests, the examples of the guide, and the billing server.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { documentedExamples, ROOT, run, temporaryFolder, textOf, TSC } from "./support/common.mjs";
import { SDKS, session } from "./support/sdks.mjs";

test("each expected compile error occurs, and no other", async () => {
  const { stdout } = await run(process.execPath, [TSC, "-p", "bindings-node/test/types"]);
  assert.equal(stdout, "");
});

test("the examples of the guide, and of the released one, print what they say, with code generation off", async (t) => {
  // Inside the package, so that `argwall` and the SDKs resolve.
  mkdirSync(join(ROOT, "target"), { recursive: true });
  const folder = temporaryFolder(t, join(ROOT, "target"));
  const [current, released] = [
    documentedExamples(),
    documentedExamples("bindings-node/test/support/released-examples.md"),
  ];
  assert.ok(current.length >= 3 && released.length === 3);
  const examples = [
    ...new Map([...current, ...released].map((example) => [JSON.stringify(example), example])).values(),
  ];
  for (const [index, { language, code, output }] of examples.entries()) {
    const file = join(folder, `${index}.m${language}`);
    writeFileSync(file, code);
    const options = [
      "--strict",
      "--skipLibCheck",
      "--module",
      "node16",
      "--types",
      "node",
      "--rootDir",
      folder,
    ];
    if (language === "ts") await run(process.execPath, [TSC, ...options, file]);
    const { stdout } = await run(process.execPath, [
      "--disallow-code-generation-from-strings",
      join(folder, `${index}.mjs`),
    ]);
    assert.equal(stdout, output);
  }
});

test("the billing server", async (t) => {
  const [sdk, program] = [SDKS[1], join(ROOT, "examples/node/dist/server.js")];
  const transport = new sdk.Stdio({
    command: process.execPath,
    args: [program, temporaryFolder(t)],
    stderr: "ignore",
  });
  const { call } = await session(t, sdk, transport);
  const customerId = "5d0c7e1a-93b4-4f62-8a17-c2e9b04d6f35";
  const invoice = {
    customerId,
    amountCents: 3000,
    currency: "USD",
    dueDate: "2027-03-01T00:00:00Z",
    lineItems: [{ description: "Hosting", quantity: 2, unitPriceCents: 1500 }],
    idempotencyKey: "k1",
  };
  assert.match(textOf(await call("create_invoice", { ...invoice, amountCents: -500 })), /use refund_invoice/);
  assert.match(textOf(await call("create_invoice", { ...invoice, currency: "EUR" })), /billing currency/);
  const { invoiceId } = (await call("create_invoice", invoice)).structuredContent;
  assert.equal((await call("create_invoice", invoice)).structuredContent.invoiceId, invoiceId);
  const refund = async (amountCents) =>
    textOf(await call("refund_invoice", { invoiceId, amountCents, idempotencyKey: "k2" }));
  assert.match(await refund(3001), /more than is left/);
  assert.equal(await refund(1000), "Refunded 1000 cents.");
  const invoices = JSON.parse(textOf(await call("list_invoices", { customerId })));
  assert.deepEqual(
    invoices.map(({ id, refundedCents }) => [id, refundedCents]),
    [[invoiceId, 1000]],
  );
  assert.match(
    textOf(await call("list_invoices", { customerId: "b7e41f08-2c6d-4a93-9e50-61d8f3a7c2b4" })),
    /^Not found/,
  );
});
