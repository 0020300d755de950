// The billing tools. Each schema is listed, checked, and gives its handler's argument type.

import { defineTools } from "argwall";
import { z } from "zod";

const CustomerId = z.uuid().brand<"CustomerId">();
const InvoiceId = z
  .string()
  .regex(/^inv_[a-z0-9]{8}$/)
  .describe("An id from create_invoice, such as inv_7k2m9q4x.")
  .brand<"InvoiceId">();

export type CustomerId = z.output<typeof CustomerId>;
export type InvoiceId = z.output<typeof InvoiceId>;

const LineItem = z.object({
  description: z.string().min(1).max(200),
  quantity: z.int().min(1),
  unitPriceCents: z.int().min(0),
});

/** Another tenant's customer reads exactly like one that does not exist. */
const customer = { by: "customerId", visible: "customer.tenantId == caller.tenant" };

export const tools = defineTools({
  create_invoice: {
    description: "Bills a customer.",
    inputSchema: z.object({
      customerId: CustomerId,
      amountCents: z.int().min(1).max(10_000_000),
      currency: z.enum(["USD", "INR", "EUR"]),
      dueDate: z.iso.datetime({ offset: true }).transform((text) => new Date(text)),
      lineItems: z.array(LineItem).min(1).max(50),
    }),
    outputSchema: z.object({ invoiceId: z.string() }),
    policy: {
      scopes: ["invoice:write"],
      rate: "10/min",
      idempotency: { key: "idempotencyKey", ttl: "24h" },
      fields: { amountCents: { hint: "If you meant a refund, use refund_invoice." } },
      lookups: { customer },
      rules: [
        {
          check: "args.lineItems.map(i, i.quantity * i.unitPriceCents).sum() == args.amountCents",
          field: "amountCents",
          message: "must equal the sum of the line items",
        },
        {
          check: "args.currency == customer.currency",
          field: "currency",
          message: "must be the customer's billing currency",
        },
      ],
    },
  },
  refund_invoice: {
    description: "Refunds part or all of an invoice.",
    inputSchema: z.object({ invoiceId: InvoiceId, amountCents: z.int().min(1) }),
    policy: {
      scopes: ["invoice:write"],
      idempotency: { key: "idempotencyKey" },
      lookups: { invoice: { by: "invoiceId", visible: "invoice.tenantId == caller.tenant" } },
      rules: [
        {
          check: "args.amountCents <= 50000 || 'refund:large' in caller.scopes",
          message: "refunds above 50000 cents need the refund:large scope",
          deny: true,
        },
      ],
    },
  },
  list_invoices: {
    description: "Lists a customer's invoices, the newest first.",
    // Plain JSON Schema serves as well as zod.
    inputSchema: {
      type: "object",
      properties: {
        customerId: { type: "string", format: "uuid" },
        limit: { type: "integer", minimum: 1, maximum: 100, default: 20 },
      },
      required: ["customerId"],
    },
    annotations: { readOnlyHint: true },
    policy: { scopes: ["customer:read"], lookups: { customer } },
  },
});
