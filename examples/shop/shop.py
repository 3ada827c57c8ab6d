"""A shop that sends webhooks to its customers. docs/sending.md explains it.

python3 shop.py sign-up CUSTOMER
python3 shop.py pay CUSTOMER CENTS
python3 shop.py portal CUSTOMER
"""

import json
import os
import sys
from typing import Any
from urllib.parse import quote
from urllib.request import Request, urlopen

import psycopg


def call_hookpost(method: str, customer: str, path: str, fields: dict[str, Any]) -> Any:
    app = f"{os.environ['HOOKPOST_URL']}/api/open/console/v1/apps/{quote(customer, safe='')}"
    headers = {"Authorization": f"Bearer {os.environ['SHOP_TOKEN']}", "X-Open-Tenant-Id": "default"}
    request = Request(app + path, json.dumps(fields).encode(), headers, method=method)
    with urlopen(request, timeout=10) as response:
        return json.load(response)


def sign_up(customer: str) -> None:
    """Gives the customer an app. It is safe to repeat."""
    call_hookpost("PUT", customer, "", {"name": customer})


def pay(customer: str, cents: int) -> None:
    """Saves an order and its event in one transaction, so that neither exists without the other."""
    with psycopg.connect(os.environ["DATABASE_URL"]) as database:
        ((order_id,),) = database.execute(
            "INSERT INTO orders (customer, cents) VALUES (%s, %s) RETURNING id", [customer, cents]
        )
        database.execute(
            "INSERT INTO hookpost_outbox (app_id, event_type, resource_id, data)"
            " VALUES (%s, 'order.paid', %s, %s)",
            [customer, str(order_id), json.dumps({"orderId": order_id, "cents": cents})],
        )


def portal_url(customer: str) -> str:
    """Returns a link that lets its holder manage the customer's webhooks for an hour."""
    return str(call_hookpost("POST", customer, "/portal-links", {})["url"])


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["sign-up", customer]:
            sign_up(customer)
        case ["pay", customer, cents]:
            pay(customer, int(cents))
        case ["portal", customer]:
            print(portal_url(customer))
        case _:
            sys.exit(__doc__)
