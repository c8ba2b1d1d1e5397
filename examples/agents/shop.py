"""What the three examples share: a shop's tools, and the plan that a model wrote for them."""

from pydantic import BaseModel

TASK = "Refund the damaged orders, and tell the office."
PLAN = """
orders -> all
set damaged = [order for order in all if order.state == "damaged"]
mail to="office@example.com" text="Refunding ${len(damaged)} orders"
each order in damaged { refund id=order.id amount=order.total }
return sum([order.total for order in damaged])
"""


class Order(BaseModel):
    id: str
    state: str
    total: float


def orders() -> list[Order]:
    """The orders of this week."""
    return [
        Order(id="A1", state="damaged", total=19.9),
        Order(id="A2", state="delivered", total=250),
        Order(id="A3", state="damaged", total=5.2),
    ]


def mail(to: str, text: str) -> None:
    """Send a mail."""
    print(f"mail to {to}: {text}")


def refund(id: str, amount: float) -> None:
    """Pay an order back."""
    print(f"refunded {amount} for {id}")


def ask(name: str, arguments: object) -> bool:
    """A real program would ask a person, perhaps days later and in another process."""
    print(f"may I call {name} with {arguments}? yes")
    return True
