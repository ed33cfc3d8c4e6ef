// Keys, encoding, errors, idempotency, expansion, lists and search.

import assert from "node:assert/strict";
import test from "node:test";
import { all, client, has, ids, pay, raw, refused, stripe, unique } from "./support.js";

const { charges, customers, disputes, events, paymentIntents, refunds, subscriptions } = stripe;

test("only test keys open the account", async () => {
  const { id } = await customers.create();
  for (const key of ["sk_test_a", "rk_test_a", "rkcs_test_a"]) {
    has(await client(key).customers.retrieve(id), { id, livemode: false });
  }
  await refused(client("sk_live_a").balance.retrieve(), { status: 401 });
  const statuses = { [`Basic ${btoa("sk_test_a:")}`]: 200, "Basic sk_test_a": 200, "": 401 };
  for (const [authorization, status] of Object.entries(statuses)) {
    has(await raw("/v1/customers", { authorization }), { status });
  }
});

test("response headers", async () => {
  const { headers } = (await stripe.balance.retrieve()).lastResponse;
  has(headers, { "content-type": "application/json", "stripe-version": "2026-12-16.endive" });
  assert.match(headers["request-id"], /^req_/);
});

test("form encodings", async () => {
  const fields = { name: "A B", preferred_locales: ["en", "fr"] };
  has(await customers.create(fields), fields);
  const body = "name=A+B&preferred_locales%5B%5D=en&preferred_locales[]=fr";
  has(await (await raw("/v1/customers", { body })).json(), fields);
});

test("null unsets, and metadata merges", async () => {
  const { id } = await customers.create({ name: "Ann", metadata: { a: "1", b: "2" } });
  const edited = await customers.update(id, { name: null, metadata: { a: null, c: "3" } });
  has(edited, { name: null, metadata: { b: "2", c: "3" } });
  has(await customers.update(id, { metadata: "" }), { metadata: {} });
});

test("metadata limits", async () => {
  const entry = (_, n) => [`k${n}`.padEnd(40, "k"), "v".repeat(500)];
  const fullest = Object.fromEntries(Array.from({ length: 50 }, entry));
  has(await customers.create({ metadata: fullest }), { metadata: fullest });
  const overs = [
    { ...fullest, a: "v" },
    { ["k".repeat(41)]: "v" },
    { k: "v".repeat(501) },
    { "a[b": "v" },
  ];
  for (const metadata of overs)
    await refused(customers.create({ metadata }), { param: "metadata" });
});

const missing = { status: 404, code: "resource_missing", param: "id" };
const notAnInteger = { code: "parameter_invalid_integer", param: "amount" };
const unknown = (param) => ({ code: "parameter_unknown", param });
const fiveLevels = "data.charge.payment_intent.latest_charge.customer";
for (const [name, call, expected] of [
  ["unknown customer", () => customers.retrieve("cus_no"), missing],
  ["unknown subscription", () => subscriptions.retrieve("sub_no"), missing],
  ["refund of an unknown charge", () => refunds.create({ charge: "ch_no" }), missing],
  ["refund of nothing", () => refunds.create({}), {}],
  ["negative refund", () => refunds.create({ amount: -1 }), notAnInteger],
  ["fractional refund", () => refunds.create({ amount: 2.5 }), notAnInteger],
  ["unknown reason", () => refunds.create({ reason: "sad" }), { param: "reason" }],
  ["refunds by customer", () => refunds.list({ customer: "a" }), unknown("customer")],
  ["disputes by customer", () => disputes.list({ customer: "a" }), unknown("customer")],
  ["events by customer", () => events.list({ customer: "a" }), unknown("customer")],
  ["nested parameter", () => customers.create({ address: { x: 1 } }), unknown("address[x]")],
  [
    "no currency",
    () => paymentIntents.create({ amount: 99 }),
    { code: "parameter_missing", param: "currency" },
  ],
  [
    "unknown cursor",
    () => customers.list({ starting_after: "x" }),
    { code: missing.code, param: "starting_after" },
  ],
  ["both cursors", () => customers.list({ starting_after: "x", ending_before: "y" }), {}],
  ["expansion without data.", () => charges.list({ expand: ["customer"] }), {}],
  ["unexpandable field", () => charges.list({ expand: ["data.amount"] }), {}],
  [
    "five levels",
    () => refunds.list({ expand: [fiveLevels] }),
    { code: "property_expansion_max_depth" },
  ],
  ["long idempotency key", () => customers.create({}, { idempotencyKey: "k".repeat(256) }), {}],
]) {
  test(`error: ${name}`, () => refused(call(), expected));
}

test("what the twin lacks is owned up to", async () => {
  for (const error of [
    await refused(stripe.payouts.list(), { status: 404 }),
    await refused(stripe.rawRequest("GET", "/v2/core/events"), { status: 404 }),
    await refused(customers.list({}, { stripeAccount: "acct_other" })),
  ]) {
    assert.match(error.message, /twin lacks/);
  }
});

test("a key replays its first answer, and fits one request", async () => {
  const options = { idempotencyKey: unique() };
  const charge = (await pay()).latest_charge;
  const first = await refunds.create({ charge, amount: 5 }, options);
  const again = await refunds.create({ amount: 5, charge }, options);
  assert.deepEqual(again, first);
  assert.equal(again.lastResponse.headers["idempotent-replayed"], "true");
  assert.deepEqual(await ids(refunds.list({ charge })), [first.id]);
  await refused(refunds.create({ charge, amount: 6 }, options), { type: "idempotency_error" });
  await refused(customers.create({}, options), { type: "idempotency_error" });
});

test("a key keeps a decline but not a validation failure", async () => {
  const options = { idempotencyKey: unique() };
  await refused(pay({ amount: "x" }, options), notAnInteger);
  const declined = { status: 402, code: "card_declined", type: "card_error" };
  const decline = () => refused(pay({ card: "chargeDeclined" }, options), declined);
  assert.equal((await decline()).charge, (await decline()).charge);
});

test("expansion", async () => {
  const customer = (await customers.create()).id;
  const intent = await pay({ customer, expand: ["latest_charge.customer"] });
  assert.equal(intent.latest_charge.customer.id, customer);
  has(intent.latest_charge, { refunds: undefined });
  const refund = await refunds.create({ payment_intent: intent.id });
  const [charge] = await all(charges.list({ customer, expand: ["data.refunds"] }));
  assert.deepEqual(charge.refunds.data, [refund]);
});

test("lists page newest first", async () => {
  const email = `${unique()}@example.com`;
  const made = [];
  while (made.length < 105) made.unshift((await customers.create({ email })).id);
  const page = async (params, expected, has_more) => {
    const list = await customers.list({ email, ...params });
    has(list, { object: "list", url: "/v1/customers", has_more });
    assert.deepEqual(
      list.data.map((row) => row.id),
      expected,
    );
  };
  await page({}, made.slice(0, 10), true);
  await page({ limit: 0 }, made.slice(0, 1), true);
  await page({ limit: 999 }, made.slice(0, 100), true);
  await page({ starting_after: made[94] }, made.slice(95), false);
  await page({ ending_before: made[5], limit: 2 }, made.slice(3, 5), true);
  await page({ email: email.toUpperCase() }, [], false);
  assert.deepEqual(await ids(customers.list({ email })), made);
  assert.deepEqual(
    await ids(customers.list({ email, ending_before: made[104] })),
    made.slice(0, 104).reverse(),
  );
  await customers.del(made[3]);
  await page({ starting_after: made[3], limit: 1 }, [made[4]], true);
});

test("created bounds", async () => {
  const { id, email, created: at } = await customers.create({ email: `${unique()}@example.com` });
  for (const created of [at, { gte: at, lte: at }, { gt: at - 1, lt: at + 1 }]) {
    assert.deepEqual(await ids(customers.list({ email, created })), [id]);
  }
  for (const created of [at - 1, { gt: at }, { lt: at }]) {
    assert.deepEqual(await ids(customers.list({ email, created })), []);
  }
});

test("customer search", async () => {
  const tag = unique();
  const names = ["Ann Lee", "Ann Lee Smith", "Lee O'Ann", null];
  for (const name of names)
    await customers.create({ name, email: `${tag}@example.com`, metadata: { tag } });
  const tagged = `metadata["tag"]:"${tag}"`;
  for (const [query, expected] of [
    [`${tagged} AND name:"ann lee"`, names.slice(0, 2)],
    [`${tagged} name:"Lee Ann"`, []],
    [`${tagged} name~'mit'`, [names[1]]],
    [`${tagged} name:'O\\'Ann'`, [names[2]]],
    [`${tagged} -name:"Ann" created>0`, names.slice(2)],
    [`${tagged} name:null`, [null]],
    [`email:"${tag.toUpperCase()}@example.com" OR phone:"${tag}"`, names],
  ]) {
    const found = await all(customers.search({ query, limit: 1 }));
    assert.deepEqual(found.map((customer) => customer.name).reverse(), expected, query);
  }
  has(await customers.search({ query: tagged }), {
    object: "search_result",
    next_page: null,
    total_count: undefined,
  });
  has(await customers.search({ query: tagged, expand: ["total_count"] }), { total_count: 4 });
});

test("malformed searches", async () => {
  const clause = 'name:"a"';
  const mixed = `${clause} AND ${clause} OR ${clause}`;
  for (const query of [
    "name:Ann",
    'name~"an"',
    `(${clause})`,
    mixed,
    Array(11).fill(clause).join(" "),
  ]) {
    await refused(customers.search({ query }), { param: "query" });
  }
});

test("payment search", async () => {
  const customer = (await customers.create()).id;
  const [none, part, full] = await Promise.all(
    [100, 200, 300].map((amount) => pay({ amount, customer })),
  );
  await refunds.create({ payment_intent: part.id, amount: 1 });
  await refunds.create({ payment_intent: full.id });
  for (const [value, intent] of Object.entries({ null: none, '"false"': part, '"true"': full })) {
    const query = `customer:"${customer}" refunded:${value}`;
    assert.deepEqual(await ids(charges.search({ query })), [intent.latest_charge]);
  }
  const query = `customer:"${customer}" amount<200 currency:"usd" status:"succeeded"`;
  assert.deepEqual(await ids(paymentIntents.search({ query })), [none.id]);
});
