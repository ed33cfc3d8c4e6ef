//! The kinds of object: how each is named, filtered, searched and expanded.

pub(super) struct Kind {
    /// Its `object` field.
    pub name: &'static str,
    pub id_prefix: &'static str,
    /// What its events' types begin with, where that is not its name.
    event_prefix: Option<&'static str>,
    /// Indexed fields, as dotted paths. A list parameter filters by the one that ends in its name.
    pub filters: &'static [&'static str],
    /// Fields of the search language, besides `created` and `metadata`.
    pub searchable: &'static [&'static str],
    /// Expandable paths, and what they lead to.
    pub links: &'static [(&'static str, &'static Kind)],
    /// Lists that appear only when expanded: the field, its rows' kind and their URL.
    pub children: &'static [(&'static str, &'static Kind, &'static str)],
    /// Expandable in Stripe, and always empty here.
    pub vacant: &'static [&'static str],
}

impl Kind {
    const fn new(name: &'static str, id_prefix: &'static str) -> Self {
        Self {
            name,
            id_prefix,
            event_prefix: None,
            filters: &[],
            searchable: &[],
            links: &[],
            children: &[],
            vacant: &[],
        }
    }

    pub fn event(&self, what: &str) -> String {
        format!("{}.{what}", self.event_prefix.unwrap_or(self.name))
    }
}

pub(super) static CUSTOMER: Kind = Kind {
    filters: &["email"],
    searchable: &["email", "name", "phone"],
    links: &[("invoice_settings.default_payment_method", &PAYMENT_METHOD)],
    children: &[
        (
            "subscriptions",
            &SUBSCRIPTION,
            "/v1/customers/{}/subscriptions",
        ),
        ("sources", &SOURCE, "/v1/customers/{}/sources"),
        ("tax_ids", &TAX_ID, "/v1/customers/{}/tax_ids"),
    ],
    vacant: &[
        "cash_balance",
        "default_source",
        "discount",
        "invoice_credit_balance",
        "tax",
        "test_clock",
    ],
    ..Kind::new("customer", "cus_")
};

static SOURCE: Kind = Kind::new("source", "src_");
static TAX_ID: Kind = Kind::new("tax_id", "txi_");

pub(super) static CUSTOMER_BALANCE_TRANSACTION: Kind = Kind {
    filters: &["customer", "invoice"],
    links: &[
        ("customer", &CUSTOMER),
        ("invoice", &INVOICE),
        ("credit_note", &CREDIT_NOTE),
    ],
    vacant: &["checkout_session"],
    ..Kind::new("customer_balance_transaction", "cbtxn_")
};

pub(super) static PAYMENT_METHOD: Kind = Kind {
    filters: &["customer", "type"],
    links: &[("customer", &CUSTOMER)],
    ..Kind::new("payment_method", "pm_")
};

pub(super) static PAYMENT_INTENT: Kind = Kind {
    filters: &["customer"],
    searchable: &["amount", "currency", "customer", "status"],
    links: &[
        ("customer", &CUSTOMER),
        ("latest_charge", &CHARGE),
        ("payment_method", &PAYMENT_METHOD),
    ],
    vacant: &["application", "on_behalf_of", "review", "source"],
    ..Kind::new("payment_intent", "pi_")
};

pub(super) static CHARGE: Kind = Kind {
    filters: &["customer", "payment_intent", "transfer_group"],
    searchable: &[
        "amount",
        "currency",
        "customer",
        "status",
        "disputed",
        "refunded",
        "billing_details.address.postal_code",
        "payment_method_details.card.brand",
        "payment_method_details.card.exp_month",
        "payment_method_details.card.exp_year",
        "payment_method_details.card.fingerprint",
        "payment_method_details.card.last4",
    ],
    links: &[
        ("customer", &CUSTOMER),
        ("payment_intent", &PAYMENT_INTENT),
        ("balance_transaction", &BALANCE_TRANSACTION),
    ],
    children: &[("refunds", &REFUND, "/v1/charges/{}/refunds")],
    vacant: &[
        "application",
        "application_fee",
        "failure_balance_transaction",
        "on_behalf_of",
        "review",
        "source_transfer",
        "transfer",
    ],
    ..Kind::new("charge", "ch_")
};

pub(super) static REFUND: Kind = Kind {
    filters: &["charge", "payment_intent"],
    links: &[
        ("charge", &CHARGE),
        ("payment_intent", &PAYMENT_INTENT),
        ("customer", &CUSTOMER),
        ("payment_method", &PAYMENT_METHOD),
        ("balance_transaction", &BALANCE_TRANSACTION),
        ("failure_balance_transaction", &BALANCE_TRANSACTION),
    ],
    vacant: &["source_transfer_reversal", "transfer_reversal"],
    ..Kind::new("refund", "re_")
};

pub(super) static DISPUTE: Kind = Kind {
    event_prefix: Some("charge.dispute"),
    filters: &["charge", "payment_intent"],
    links: &[
        ("charge", &CHARGE),
        ("payment_intent", &PAYMENT_INTENT),
        ("balance_transactions", &BALANCE_TRANSACTION),
    ],
    ..Kind::new("dispute", "du_")
};

pub(super) static ACCOUNT: Kind = Kind::new("account", "acct_");

/// Stored once for each currency, which is its id.
pub(super) static BALANCE: Kind = Kind::new("balance", "");

pub(super) static BALANCE_TRANSACTION: Kind = Kind {
    filters: &["currency", "source", "type"],
    links: &[
        ("source", &CHARGE),
        ("source", &REFUND),
        ("source", &DISPUTE),
    ],
    ..Kind::new("balance_transaction", "txn_")
};

pub(super) static EVENT: Kind = Kind {
    filters: &["type"],
    ..Kind::new("event", "evt_")
};

pub(super) static COUPON: Kind = Kind {
    vacant: &["applies_to", "currency_options"],
    ..Kind::new("coupon", "")
};

pub(super) static DISCOUNT: Kind = Kind {
    event_prefix: Some("customer.discount"),
    links: &[("customer", &CUSTOMER), ("source.coupon", &COUPON)],
    vacant: &["promotion_code"],
    ..Kind::new("discount", "di_")
};

pub(super) static PRODUCT: Kind = Kind {
    filters: &["active", "shippable", "type", "url"],
    searchable: &["active", "description", "name", "shippable", "url"],
    links: &[("default_price", &PRICE)],
    vacant: &["tax_code"],
    ..Kind::new("product", "prod_")
};

pub(super) static PRICE: Kind = Kind {
    filters: &["active", "currency", "lookup_key", "product", "type"],
    searchable: &["active", "currency", "lookup_key", "product", "type"],
    links: &[("product", &PRODUCT)],
    vacant: &["currency_options", "tiers"],
    ..Kind::new("price", "price_")
};

pub(super) static SUBSCRIPTION: Kind = Kind {
    event_prefix: Some("customer.subscription"),
    filters: &[
        "collection_method",
        "customer",
        "status",
        "items.data.price",
    ],
    searchable: &["status", "canceled_at"],
    links: &[
        ("customer", &CUSTOMER),
        ("latest_invoice", &INVOICE),
        ("default_payment_method", &PAYMENT_METHOD),
        ("discounts", &DISCOUNT),
        ("items.data.price", &PRICE),
        ("items.data.plan", &PRICE),
    ],
    vacant: &[
        "application",
        "default_source",
        "items",
        "on_behalf_of",
        "pending_setup_intent",
        "schedule",
        "test_clock",
    ],
    ..Kind::new("subscription", "sub_")
};

pub(super) static INVOICE: Kind = Kind {
    filters: &[
        "collection_method",
        "customer",
        "status",
        "parent.subscription_details.subscription",
    ],
    searchable: &[
        "currency",
        "customer",
        "number",
        "receipt_number",
        "status",
        "subscription",
        "total",
    ],
    links: &[
        ("customer", &CUSTOMER),
        ("default_payment_method", &PAYMENT_METHOD),
        ("discounts", &DISCOUNT),
        ("parent.subscription_details.subscription", &SUBSCRIPTION),
        ("lines.data.pricing.price_details.price", &PRICE),
    ],
    children: &[(
        "payments",
        &INVOICE_PAYMENT,
        "/v1/invoice_payments?invoice={}",
    )],
    vacant: &[
        "account_tax_ids",
        "application",
        "default_source",
        "latest_revision",
        "lines",
        "on_behalf_of",
        "test_clock",
    ],
    ..Kind::new("invoice", "in_")
};

pub(super) static INVOICE_ITEM: Kind = Kind {
    filters: &["customer", "invoice"],
    links: &[("customer", &CUSTOMER), ("invoice", &INVOICE)],
    vacant: &["discounts", "test_clock"],
    ..Kind::new("invoiceitem", "ii_")
};

pub(super) static INVOICE_PAYMENT: Kind = Kind {
    filters: &["invoice", "status", "payment.payment_intent"],
    links: &[
        ("invoice", &INVOICE),
        ("payment.payment_intent", &PAYMENT_INTENT),
    ],
    vacant: &["payment.charge"],
    ..Kind::new("invoice_payment", "inpay_")
};

pub(super) static CREDIT_NOTE: Kind = Kind {
    filters: &["customer", "invoice"],
    links: &[
        ("customer", &CUSTOMER),
        ("invoice", &INVOICE),
        ("refunds.refund", &REFUND),
        (
            "customer_balance_transaction",
            &CUSTOMER_BALANCE_TRANSACTION,
        ),
    ],
    vacant: &["lines"],
    ..Kind::new("credit_note", "cn_")
};

pub(super) static PAYMENT_LINK: Kind = Kind {
    filters: &["active"],
    vacant: &["application", "on_behalf_of"],
    ..Kind::new("payment_link", "plink_")
};

pub(super) static PORTAL_SESSION: Kind = Kind::new("billing_portal.session", "bps_");
