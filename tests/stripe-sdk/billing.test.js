// Customers' balances, coupons, subscriptions, invoices and credit notes.

import assert from "node:assert/strict";
import test from "node:test";
import {
  all,
  cardholder,
  has,
  ids,
  pay,
  refused,
  stripe,
  subscribe,
  typesOf,
  unique,
} from "./support.js";

const { coupons, creditNotes, customers, invoices, prices, products, subscriptions } = stripe;
const missing = { status: 404, code: "resource_missing", param: "id" };

async function openInvoice(customer) {
  const { id } = await invoices.create({ customer });
  await stripe.invoiceItems.create({ customer, invoice: id, amount: 5000, currency: "usd" });
  return invoices.finalizeInvoice(id);
}

test("deleting a customer", async () => {
  const email = `${unique()}@example.com`;
  const id = await cardholder({ email });
  const [subscription, intent] = [await subscribe(id), await pay({ customer: id })];
  const remains = { id, object: "customer", deleted: true };
  const deleted = await customers.del(id);
  assert.deepEqual([deleted, await customers.retrieve(id)], [remains, remains]);
  assert.deepEqual(await typesOf(deleted), ["customer.subscription.deleted", "customer.deleted"]);
  has(await stripe.paymentIntents.retrieve(intent.id, { expand: ["customer"] }), {
    customer: remains,
  });
  has(await subscriptions.retrieve(subscription.id), { status: "canceled" });
  assert.deepEqual(await ids(customers.list({ email })), []);
  await refused(customers.update(id, { name: "A" }), { ...missing, status: 400 });
});

test("a credit pays part of the next invoice", async () => {
  const customer = await cardholder();
  const credit = await customers.createBalanceTransaction(customer, {
    amount: -500,
    currency: "usd",
  });
  assert.deepEqual(await typesOf(credit), ["customer.updated"]);
  has(await customers.retrieveBalanceTransaction(customer, credit.id), { ending_balance: -500 });
  const invoice = await openInvoice(customer);
  has(invoice, { total: 5000, amount_due: 4500 });
  const [applied] = await all(customers.listBalanceTransactions(customer, { invoice: invoice.id }));
  has(applied, { amount: 500 });
  has(await invoices.voidInvoice(invoice.id), { status: "void" });
  has(await customers.retrieve(customer), { balance: -500 });
});

test("coupons", async () => {
  const { id, created } = await coupons.create({ id: `sorry ${unique()}`, percent_off: 25 });
  assert.ok((await ids(coupons.list({ created: { gte: created } }))).includes(id));
  const subscription = await subscribe(await cardholder());
  const discounted = await subscriptions.update(subscription.id, { discounts: [{ coupon: id }] });
  assert.deepEqual(await typesOf(discounted), [
    "customer.discount.created",
    "customer.subscription.updated",
  ]);
  has(await coupons.del(id), { id, deleted: true });
  await refused(coupons.retrieve(id), missing);
});

test("a subscription from start to cancellation", async () => {
  const customer = await cardholder();
  const made = await subscribe(customer);
  const [item] = made.items.data;
  has(made, { status: "active", current_period_end: undefined });
  assert.ok(item.current_period_end > item.current_period_start);
  assert.deepEqual(await ids(subscriptions.list({ price: item.price.id })), [made.id]);
  assert.ok((await ids(subscriptions.search({ query: 'status:"active"' }))).includes(made.id));
  has(await subscriptions.update(made.id, { cancel_at_period_end: true }), {
    cancel_at: item.current_period_end,
  });
  const canceled = await subscriptions.cancel(made.id, {
    cancellation_details: { comment: "too dear" },
  });
  has(canceled.cancellation_details, { comment: "too dear" });
  assert.deepEqual(await ids(subscriptions.list({ customer })), []);
  assert.deepEqual(await ids(subscriptions.list({ customer, status: "all" })), [made.id]);
  await refused(subscriptions.cancel(made.id), missing);
});

test("an invoice links through parent and payments", async () => {
  const { id: subscription, latest_invoice } = await subscribe(await cardholder());
  const invoice = await invoices.retrieve(latest_invoice, {
    expand: ["payments.data.payment.payment_intent"],
  });
  has(invoice, { charge: undefined, payment_intent: undefined, subscription: undefined });
  has(invoice.parent.subscription_details, { subscription });
  has(invoice.payments.data[0].payment.payment_intent, { amount_received: 2000 });
  assert.deepEqual(await ids(invoices.list({ subscription, status: "paid" })), [invoice.id]);
  assert.deepEqual(
    await ids(invoices.search({ query: `subscription:"${subscription}" total>1999` })),
    [invoice.id],
  );
});

test("products and prices", async () => {
  const { id: product, name } = await products.create({ name: unique() });
  const price = await prices.create({ product, currency: "eur", unit_amount: 900 });
  assert.deepEqual(await ids(products.search({ query: `name:"${name}"` })), [product]);
  assert.deepEqual(await ids(prices.search({ query: `product:"${product}"` })), [price.id]);
  assert.deepEqual(await ids(prices.list({ product, active: true })), [price.id]);
});

test("a credit note refunds and credits", async () => {
  const customer = await cardholder();
  const invoice = (await invoices.pay((await openInvoice(customer)).id)).id;
  await refused(creditNotes.create({ invoice, amount: 100 }));
  const note = await creditNotes.create({
    invoice,
    amount: 900,
    refund_amount: 600,
    credit_amount: 300,
  });
  has(await stripe.refunds.retrieve(note.refunds[0].refund), { amount: 600 });
  has(await customers.retrieve(customer), { balance: -300 });
  assert.deepEqual(await ids(creditNotes.list({ customer, invoice })), [note.id]);
});

test("a credit note lowers an open invoice until voided", async () => {
  const invoice = (await openInvoice(await cardholder())).id;
  const note = await creditNotes.create({ invoice, amount: 1000 });
  has(await invoices.retrieve(invoice), { amount_due: 4000 });
  has(await creditNotes.voidCreditNote(note.id), { status: "void" });
  has(await invoices.retrieve(invoice), { amount_due: 5000 });
});
