"""Points the official Python SDK at the twin that STRIPE_TWIN_URL names."""

import os

import pytest
import stripe


def pytest_configure() -> None:
    url = os.environ.get("STRIPE_TWIN_URL")
    if not url:
        raise pytest.UsageError("set STRIPE_TWIN_URL to the address of `rigorrun stripe twin`")
    stripe.api_base = url.rstrip("/")
    stripe.api_key = "sk_test_python"
    stripe.enable_telemetry = False
