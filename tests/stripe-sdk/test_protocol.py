"""Keys, encoding, errors, idempotency, expansion, lists and search."""

import base64

import pytest
import stripe
from support import ids, pay, raw, refused, unique


@pytest.mark.parametrize(
    ("authorization", "status"),
    [
        ("Bearer sk_test_a", 200),
        ("Bearer rk_test_a", 200),
        ("Bearer rkcs_test_a", 200),
        ("Basic " + base64.b64encode(b"sk_test_a:").decode(), 200),
        ("Basic sk_test_a", 200),
        ("Bearer sk_live_a", 401),
        ("Bearer pk_test_a", 401),
        (None, 401),
    ],
)
def test_only_test_keys_open_the_account(authorization, status):
    assert raw("GET", "/v1/balance", authorization=authorization).status_code == status


def test_a_live_key_is_an_authentication_error():
    refused(lambda: stripe.Balance.retrieve(api_key="sk_live_a"), 401)


def test_the_client_class_and_response_headers():
    client = stripe.StripeClient("sk_test_other", base_addresses={"api": stripe.api_base})
    customer = client.v1.customers.retrieve(stripe.Customer.create().id)
    headers = customer.last_response.headers
    assert customer.livemode is False
    assert headers["Content-Type"] == "application/json"
    assert headers["Request-Id"].startswith("req_")
    assert headers["Stripe-Version"] == stripe.api_version


@pytest.mark.parametrize(
    "body",
    [
        "name=A+B&preferred_locales[]=en&preferred_locales[]=fr&metadata[0]=v",
        "name=A%20B&preferred_locales%5B1%5D=fr&preferred_locales%5B0%5D=en&metadata%5B0%5D=v",
    ],
)
def test_form_encodings(body):
    made = raw("POST", "/v1/customers", body).json()
    assert (made["name"], made["preferred_locales"]) == ("A B", ["en", "fr"])
    assert made["metadata"] == {"0": "v"}


@pytest.mark.parametrize(
    ("body", "status"),
    [
        pytest.param("shipping" + "[a]" * 64 + "=x", 200, id="deepest"),
        pytest.param("shipping" + "[a]" * 65 + "=x", 400, id="too deep"),
        pytest.param("preferred_locales[4294967295]=x", 400, id="index"),
        pytest.param("name=a&name[b]=c", 400, id="value and hash"),
        pytest.param("balance=99999999999999999999", 400, id="integer"),
        pytest.param(b"\xff%zz]=[", 400, id="bytes"),
        pytest.param("name=" + "x" * 2**20, 413, id="size"),
    ],
)
def test_input_is_bounded(body, status):
    assert raw("POST", "/v1/customers", body).status_code == status


def test_an_empty_value_unsets_and_metadata_merges():
    made = stripe.Customer.create(name="Ann", phone="1", metadata={"a": "1", "b": "2"})
    edited = stripe.Customer.modify(made.id, name="", phone=None, metadata={"a": "", "c": "3"})
    assert (edited.name, edited.phone) == (None, "1")
    assert edited.metadata.to_dict() == {"b": "2", "c": "3"}
    assert stripe.Customer.modify(made.id, metadata="").metadata.to_dict() == {}


def test_metadata_limits():
    fullest = {f"{n:040}": "v" * 500 for n in range(50)}
    assert stripe.Customer.create(metadata=fullest).metadata.to_dict() == fullest
    for over in [
        {**fullest, "a": "v"},
        {"k" * 41: "v"},
        {"k": "v" * 501},
        {"a[b": "v"},
    ]:
        refused(lambda over=over: stripe.Customer.create(metadata=over), param="metadata")


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: stripe.Customer.retrieve("cus_no"), (404, "resource_missing", "id")),
        (
            lambda: stripe.Subscription.retrieve("sub_no"),
            (404, "resource_missing", "id"),
        ),
        (lambda: stripe.Refund.create(charge="ch_no"), (404, "resource_missing", "id")),
        (stripe.Refund.create, (400,)),
        (
            lambda: stripe.Refund.create(amount=-1),
            (400, "parameter_invalid_integer", "amount"),
        ),
        (
            lambda: stripe.Refund.create(amount=2.5),
            (400, "parameter_invalid_integer", "amount"),
        ),
        (lambda: stripe.Refund.create(reason="sad"), (400, None, "reason")),
        (
            lambda: stripe.Refund.list(customer="cus_a"),
            (400, "parameter_unknown", "customer"),
        ),
        (
            lambda: stripe.Dispute.list(customer="cus_a"),
            (400, "parameter_unknown", "customer"),
        ),
        (
            lambda: stripe.Event.list(customer="cus_a"),
            (400, "parameter_unknown", "customer"),
        ),
        (
            lambda: stripe.Customer.create(address={"x": 1}),
            (400, "parameter_unknown", "address[x]"),
        ),
        (
            lambda: stripe.PaymentIntent.create(amount=99),
            (400, "parameter_missing", "currency"),
        ),
        (
            lambda: stripe.Customer.list(starting_after="x"),
            (400, "resource_missing", "starting_after"),
        ),
        (lambda: stripe.Customer.list(starting_after="x", ending_before="y"), (400,)),
        (lambda: stripe.Charge.list(expand=["customer"]), (400,)),
        (lambda: stripe.Charge.list(expand=["data.amount"]), (400,)),
        (
            lambda: stripe.Refund.list(
                expand=["data.charge.payment_intent.latest_charge.customer"]
            ),
            (400, "property_expansion_max_depth"),
        ),
    ],
)
def test_errors(call, expected):
    refused(call, *expected)


def test_what_the_twin_lacks_is_owned_up_to():
    for error in [
        refused(lambda: stripe.Payout.create(amount=100, currency="usd"), 404),
        refused(stripe.Invoice.create_preview, 404),
        refused(lambda: stripe.Customer.create(test_clock="clock_a"), param="test_clock"),
        refused(lambda: stripe.Customer.list(stripe_account="acct_other")),
        refused(lambda: stripe.Customer.create(coupon="a", stripe_version="2023-08-16")),
    ]:
        assert "twin lacks" in error["message"]


def test_a_key_replays_its_first_answer_and_fits_one_request():
    key, charge = unique(), pay().latest_charge
    first, again = (
        stripe.Refund.create(charge=charge, amount=5, idempotency_key=key) for _ in "12"
    )
    assert again.last_response.body == first.last_response.body
    assert again.last_response.headers["Idempotent-Replayed"] == "true"
    assert ids(stripe.Refund.list(charge=charge)) == [first.id]
    kind = "idempotency_error"
    refused(
        lambda: stripe.Refund.create(charge=charge, amount=6, idempotency_key=key),
        kind=kind,
    )
    refused(lambda: stripe.Customer.create(idempotency_key=key), kind=kind)
    refused(lambda: stripe.Customer.create(idempotency_key="k" * 256))
    assert stripe.Charge.retrieve(charge, idempotency_key=key).amount_refunded == 5


def test_a_key_keeps_a_decline_but_not_a_validation_failure():
    key = unique()
    refused(
        lambda: pay("x", idempotency_key=key),
        400,
        "parameter_invalid_integer",
        "amount",
    )

    def decline():
        return pay(card="chargeDeclined", idempotency_key=key)

    first, again = (refused(decline, 402, "card_declined", kind="card_error") for _ in "12")
    assert first == again


def test_expansion():
    customer = stripe.Customer.create().id
    intent = pay(customer=customer, expand=["latest_charge.customer"])
    assert intent.latest_charge.customer.id == customer
    assert "refunds" not in intent.latest_charge
    refused(lambda: stripe.Refund.create(payment_intent=intent.id, expand=["amount"]))
    refund = stripe.Refund.create(payment_intent=intent.id)
    [charge] = stripe.Charge.list(customer=customer, expand=["data.refunds", "data.customer"]).data
    assert (ids(charge.refunds), charge.customer.id) == ([refund.id], customer)


def test_lists_page_newest_first():
    email = f"{unique()}@example.com"
    made = [stripe.Customer.create(email=email).id for _ in range(105)][::-1]

    def page(**params):
        listing = stripe.Customer.list(email=email, **params)
        assert (listing.object, listing.url) == ("list", "/v1/customers")
        return [row.id for row in listing.data], listing.has_more

    assert page() == (made[:10], True)
    assert page(limit=0) == (made[:1], True)
    assert page(limit=999) == (made[:100], True)
    assert page(starting_after=made[94]) == (made[95:], False)
    assert page(ending_before=made[5], limit=2) == (made[3:5], True)
    assert ids(stripe.Customer.list(email=email)) == made
    assert ids(stripe.Customer.list(email=email, ending_before=made[-1])) == made[-2::-1]
    assert ids(stripe.Customer.list(email=email.upper())) == []
    stripe.Customer.delete(made[3])
    assert page(starting_after=made[3], limit=1) == (made[4:5], True)


def test_created_bounds():
    made = stripe.Customer.create(email=f"{unique()}@example.com")
    at = made.created
    for created in [at, {"gte": at, "lte": at}, {"gt": at - 1, "lt": at + 1}]:
        assert ids(stripe.Customer.list(email=made.email, created=created)) == [made.id]
    for created in [at - 1, {"gt": at}, {"lt": at}, {"gt": at, "lt": at}]:
        assert ids(stripe.Customer.list(email=made.email, created=created)) == []


def test_customer_search():
    tag = unique()
    names = ["Ann Lee", "Ann Lee Smith", "Lee O'Ann", None]
    made = [stripe.Customer.create(name=name, metadata={"tag": tag}) for name in names]
    stripe.Customer.modify(made[0].id, email=f"{tag}@example.com")
    tagged = f'metadata["tag"]:"{tag}"'
    for query, expected in {
        tagged: names,
        f'{tagged} AND name:"ann lee"': names[:2],
        f'{tagged} name:"Lee Ann"': [],
        f"{tagged} name~'mit'": names[1:2],
        f"{tagged} name:'O\\'Ann'": names[2:3],
        f'{tagged} -name:"Ann" created>0': names[2:],
        f"{tagged} name:null": [None],
        f'email:"{tag.upper()}@example.com" OR phone:"{tag}"': names[:1],
    }.items():
        found = stripe.Customer.search(query=query, limit=1).auto_paging_iter()
        assert [customer.name for customer in found] == expected[::-1], query
    result = stripe.Customer.search(query=tagged)
    assert (result.object, result.next_page) == ("search_result", None)
    assert "total_count" not in result
    assert stripe.Customer.search(query=tagged, expand=["total_count"]).total_count == 4


@pytest.mark.parametrize(
    "query",
    [
        "name:Ann",
        'name~"an"',
        'name>"a"',
        'colour:"red"',
        '(name:"a")',
        'name:"a',
        'name:"a" AND name:"b" OR name:"c"',
        " ".join(['name:"a"'] * 11),
    ],
)
def test_malformed_searches(query):
    refused(lambda: stripe.Customer.search(query=query), param="query")


def test_payment_search():
    customer = stripe.Customer.create().id
    none, part, full = (pay(amount, customer=customer) for amount in (100, 200, 300))
    stripe.Refund.create(payment_intent=part.id, amount=1)
    stripe.Refund.create(payment_intent=full.id)
    for clause, intent in {
        "refunded:null": none,
        'refunded:"false"': part,
        'refunded:"true"': full,
        'amount>=300 disputed:"false" payment_method_details.card.last4:"4242"': full,
    }.items():
        found = stripe.Charge.search(query=f'customer:"{customer}" {clause}')
        assert ids(found) == [intent.latest_charge]
    query = f'customer:"{customer}" amount<200 currency:"usd" status:"succeeded"'
    assert ids(stripe.PaymentIntent.search(query=query)) == [none.id]
