// Payments, refunds, disputes, the balance, and their events.

import assert from "node:assert/strict";
import test from "node:test";
import {
  all,
  eventsOf,
  eventually,
  has,
  ids,
  pay,
  refused,
  stripe,
  typesOf,
  unique,
} from "./support.js";

const { charges, customers, disputes, events, paymentIntents, refunds } = stripe;

const disputeOf = ({ id }) =>
  eventually(async () => (await disputes.list({ payment_intent: id })).data[0]);

test("a payment makes a charge", async () => {
  const customer = (await customers.create()).id;
  const metadata = { order_ref: "A-1" };
  const intent = await pay({ customer, metadata });
  has(intent, { status: "succeeded", invoice: undefined });
  assert.deepEqual(await typesOf(intent), [
    "payment_intent.created",
    "charge.succeeded",
    "payment_intent.succeeded",
  ]);
  const [charge] = await all(charges.list({ payment_intent: intent.id }));
  has(charge, { id: intent.latest_charge, amount: 3000, customer, metadata, invoice: undefined });
  assert.deepEqual(await ids(paymentIntents.list({ customer })), [intent.id]);
  const [event] = await eventsOf(await charges.update(charge.id, { metadata: { order_ref: "B" } }));
  assert.deepEqual(event.data.previous_attributes, { metadata });
});

test("payments that are refused", async () => {
  const order = { amount: 50, currency: "usd", payment_method: "pm_card_visa" };
  await refused(pay({ amount: 49 }), { code: "amount_too_small", param: "amount" });
  await refused(paymentIntents.create({ ...order, confirm: true }));
  const typed = { ...order, payment_method_types: ["card"] };
  const param = "payment_method_types";
  await refused(paymentIntents.create(typed), { code: `${param}_no_longer_supported`, param });
  const older = await paymentIntents.create(typed, { apiVersion: "2025-03-31.basil" });
  has(await paymentIntents.confirm(older.id), { status: "succeeded" });
});

test("capture and cancel", async () => {
  const [first, second] = [
    await pay({ capture_method: "manual" }),
    await pay({ capture_method: "manual" }),
  ];
  await refused(refunds.create({ charge: first.latest_charge }));
  has(await paymentIntents.capture(first.id, { amount_to_capture: 1000 }), {
    amount_received: 1000,
  });
  has(await paymentIntents.cancel(second.id), { status: "canceled" });
});

test("a declined payment cannot be refunded", async () => {
  const declined = { status: 402, code: "card_declined", type: "card_error" };
  const { charge } = await refused(pay({ card: "chargeDeclined" }), declined);
  await refused(refunds.create({ charge }));
});

test("refunds add up to the charge", async () => {
  const charge = (await pay()).latest_charge;
  const refund = (amount) => refunds.create({ charge, amount, reason: "duplicate" });
  const over = async (amount) => (await refused(refund(amount), { param: "amount" })).message;
  const [first, second] = [await refund(1000), await refund(1000)];
  has(first, { status: "succeeded", reason: "duplicate" });
  has(await charges.retrieve(charge), { amount_refunded: 2000, refunded: false });
  assert.match(
    await over(3000),
    /\(\$30\.00\) is greater than unrefunded amount on charge \(\$10\.00\)/,
  );
  assert.match(await over(3001), /\(\$30\.01\) is greater than charge amount \(\$30\.00\)/);
  const rest = await refund(undefined);
  has(await charges.retrieve(charge), { amount_refunded: 3000, refunded: true });
  await refused(refund(1), { code: "charge_already_refunded" });
  assert.deepEqual(await ids(refunds.list({ charge, limit: 1 })), [rest.id, second.id, first.id]);
  has(await refunds.list({ charge }), { count: 3 });
  has(await refunds.update(rest.id, { metadata: { a: "b" } }), { metadata: { a: "b" } });
  await refused(refunds.cancel(rest.id));
});

for (const [currency, shown] of Object.entries({
  jpy: "¥3,000",
  huf: "30.00 HUF",
  kwd: "3.000 KWD",
})) {
  test(`minor units of ${currency}`, async () => {
    const payment_intent = (await pay({ currency })).id;
    const { message } = await refused(refunds.create({ payment_intent, amount: 3010 }), {
      param: "amount",
    });
    assert.ok(message.includes(`(${shown})`), message);
  });
}

test("legacy refund routes", async () => {
  const path = `/v1/charges/${(await pay()).latest_charge}`;
  has(await stripe.rawRequest("POST", `${path}/refunds`, { amount: 100 }), {
    object: "refund",
    amount: 100,
  });
  has(await stripe.rawRequest("POST", `${path}/refund`, { amount: 200 }), {
    object: "charge",
    amount_refunded: 300,
  });
});

for (const [card, first, last] of [
  ["pendingRefund", "pending", "succeeded"],
  ["refundFail", "succeeded", "failed"],
]) {
  test(`a refund to ${card} changes later`, async () => {
    const { id, status } = await refunds.create({ payment_intent: (await pay({ card })).id });
    assert.equal(status, first);
    await eventually(async () => (await refunds.retrieve(id)).status === last);
  });
}

for (const [card, reason] of [
  ["createDispute", "fraudulent"],
  ["createDisputeProductNotReceived", "product_not_received"],
]) {
  test(`${card} blocks refunds`, async () => {
    const uncaptured = await pay({ card, capture_method: "manual" });
    const dispute = await disputeOf(await pay({ card }));
    assert.match(dispute.id, /^du_/);
    has(dispute, { reason, status: "needs_response", is_charge_refundable: false });
    await refused(refunds.create({ charge: dispute.charge }), { code: "charge_disputed" });
    assert.deepEqual(await ids(disputes.list({ charge: uncaptured.latest_charge })), []);
    has(await disputes.close(dispute.id), { status: "lost" });
  });
}

test("an inquiry is still refundable", async () => {
  const { charge, status } = await disputeOf(await pay({ card: "createDisputeInquiry" }));
  assert.equal(status, "warning_needs_response");
  has(await refunds.create({ charge }), { status: "succeeded" });
});

for (const [words, end] of Object.entries({ winning_evidence: "won", losing_evidence: "lost" })) {
  test(`${words} settles a dispute`, async () => {
    const { id, charge } = await disputeOf(await pay({ card: "createDispute" }));
    const evidence = { uncategorized_text: words };
    has(await disputes.update(id, { evidence, submit: false }), { status: "needs_response" });
    has(await disputes.update(id, { evidence }), { status: "under_review" });
    await eventually(async () => (await disputes.retrieve(id)).status === end);
    if (end === "won") has(await refunds.create({ charge }), { amount: 3000 });
    else await refused(refunds.create({ charge }), { code: "charge_disputed" });
  });
}

test("a refund lowers the balance", async () => {
  const kronor = async () =>
    (await stripe.balance.retrieve()).available.find((f) => f.currency === "sek").amount;
  const payment_intent = (await pay({ currency: "sek" })).id;
  const before = await kronor();
  await refunds.create({ payment_intent, amount: 700 });
  assert.equal(await kronor(), before - 700);
});

test("events of a refund", async () => {
  const idempotencyKey = unique();
  const refund = await refunds.create(
    { payment_intent: (await pay()).id, amount: 100 },
    { idempotencyKey },
  );
  const types = ["refund.created", "charge.refunded", "refund.updated", "charge.refund.updated"];
  assert.deepEqual(await typesOf(refund), types);
  const [created, refunded, updated, legacy] = await eventsOf(refund);
  assert.equal(created.request.idempotency_key, idempotencyKey);
  assert.deepEqual(refunded.data.previous_attributes, { amount_refunded: 0 });
  assert.deepEqual(await events.retrieve(created.id, {}, { apiVersion: "2020-08-27" }), created);
  const since = (params) => ids(events.list({ ending_before: created.id, limit: 1, ...params }));
  assert.deepEqual(await since({ type: "charge.*" }), [refunded.id, legacy.id]);
  const recent = { gte: refund.created };
  assert.deepEqual(await since({ types: types.slice(1, 3), created: recent }), [
    refunded.id,
    updated.id,
  ]);
  await refused(events.list({ types: Array(21).fill("a") }), { param: "types" });
});
