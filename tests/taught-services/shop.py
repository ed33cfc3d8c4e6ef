"""A FastAPI service with default operation ids. It checks no rule and no tenant."""

import random
import socket
from datetime import UTC, datetime, timedelta
from typing import Literal

import uvicorn
from fastapi import FastAPI, HTTPException
from pydantic import BaseModel

Status = Literal["shipped", "delivered", "refunded"]


class Tenant(BaseModel):
    id: int
    name: str


class Order(BaseModel):
    id: int
    tenant_id: int
    reference: str
    email: str
    total_cents: int
    status: Status
    placed_at: datetime


class OrderChange(BaseModel):
    status: Status


class NewRefund(BaseModel):
    order_id: int
    amount_cents: int


class Refund(NewRefund):
    id: int
    created_at: datetime


app = FastAPI()
STARTED = datetime.now(UTC)
TENANTS = [Tenant(id=1, name="Alder"), Tenant(id=2, name="Birch")]
orders: dict[int, Order] = {}
refunds: list[Refund] = []


@app.post("/reset")
def reset() -> None:
    chance = random.Random(1)
    refunds.clear()
    for n in range(1, 41):
        order = orders[n] = Order(
            id=n,
            tenant_id=1 + n % 2,
            reference=f"A-{1000 + n}",
            email=f"buyer{n}@mail.example",
            total_cents=chance.randrange(6000, 20000, 50),
            status="refunded" if n % 3 == 0 else "shipped" if n % 7 == 0 else "delivered",
            placed_at=STARTED - timedelta(days=60 - n, minutes=chance.randrange(900)),
        )
        if order.status == "refunded":
            cents = chance.randrange(order.total_cents // 2, order.total_cents)
            at = order.placed_at + timedelta(hours=chance.randrange(50, 400))
            refunds.append(Refund(id=n // 3, order_id=n, amount_cents=cents, created_at=at))


@app.get("/tenants")
def list_tenants() -> list[Tenant]:
    return TENANTS


@app.get("/orders")
def list_orders() -> list[Order]:
    return list(orders.values())


@app.patch("/orders/{order_id}")
def update_order(order_id: int, change: OrderChange) -> Order:
    if order_id not in orders:
        raise HTTPException(404)
    orders[order_id].status = change.status
    return orders[order_id]


@app.get("/refunds")
def read_refunds() -> list[Refund]:
    return refunds


@app.post("/refunds")
def create_refund(new: NewRefund) -> Refund:
    refunds.append(Refund(id=len(refunds) + 1, created_at=datetime.now(UTC), **new.model_dump()))
    return refunds[-1]


reset()
listener = socket.create_server(("127.0.0.1", 0))
print(f"http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
