// Points the official Node SDK at the twin that STRIPE_TWIN_URL names, and holds what the tests share.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import Stripe from "stripe";

export { randomUUID as unique } from "node:crypto";

if (!process.env.STRIPE_TWIN_URL) {
  throw new Error("set STRIPE_TWIN_URL to the address of `rigorrun stripe twin`");
}
const twin = new URL(process.env.STRIPE_TWIN_URL);

export const client = (key) =>
  new Stripe(key, { host: twin.hostname, port: twin.port, protocol: "http", telemetry: false });
export const stripe = client("sk_test_node");

export const pay = ({ card = "visa", ...params } = {}, options = undefined) =>
  stripe.paymentIntents.create(
    {
      amount: 3000,
      currency: "usd",
      payment_method: `pm_card_${card}`,
      confirm: true,
      automatic_payment_methods: { enabled: true, allow_redirects: "never" },
      ...params,
    },
    options,
  );

export async function cardholder(params = {}) {
  const card = "pm_card_visa";
  const invoice_settings = { default_payment_method: card };
  return (await stripe.customers.create({ payment_method: card, invoice_settings, ...params })).id;
}

export async function subscribe(customer, params = {}) {
  const price = await stripe.prices.create({
    currency: "usd",
    unit_amount: 2000,
    recurring: { interval: "month" },
    product_data: { name: "Plan" },
  });
  return stripe.subscriptions.create({ customer, items: [{ price: price.id }], ...params });
}

export const all = (listing) => listing.autoPagingToArray({ limit: 10_000 });
export const ids = async (listing) => (await all(listing)).map((row) => row.id);

/** Asserts that `object` has these fields, whatever else it has. */
export function has(object, fields) {
  assert.deepEqual(
    Object.fromEntries(Object.keys(fields).map((name) => [name, object[name]])),
    fields,
  );
}

export async function refused(
  call,
  { status = 400, code, param, type = "invalid_request_error" } = {},
) {
  const error = await call.then(
    () => assert.fail("the call succeeded"),
    (thrown) => thrown,
  );
  has(error, { statusCode: status, rawType: type, code, param });
  return error;
}

export async function eventually(read) {
  for (const deadline = Date.now() + 2000; Date.now() < deadline; await sleep(20)) {
    const value = await read();
    if (value) return value;
  }
  assert.fail("nothing appeared within 2 s");
}

/** For encodings and keys that the SDK never sends. */
export function raw(path, { body, authorization = "Bearer sk_test_raw" }) {
  const headers = { authorization, "content-type": "application/x-www-form-urlencoded" };
  return fetch(new URL(path, twin), { method: "POST", headers, body });
}

/** The events that one write emitted, oldest first. */
export async function eventsOf(written) {
  const { data } = await stripe.events.list({ limit: 100 });
  return data.filter((event) => event.request.id === written.lastResponse.requestId).reverse();
}

export const typesOf = async (written) => (await eventsOf(written)).map((event) => event.type);
