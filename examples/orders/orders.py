"""Splits a web shop's orders into one FlowFile per line, and routes costly lines to review."""

from decimal import Decimal

from pydantic import BaseModel

from nifi_udf import Output, map_udf


class Line(BaseModel):
    sku: str
    quantity: int
    price: Decimal


class Order(BaseModel):
    id: int
    status: str
    lines: list[Line]


@map_udf(relationships=["review"])
def split_order(order: Order, review_above: Decimal = Decimal(500)):
    if order.status == "cancelled":
        return
    for line in order.lines:
        total = line.quantity * line.price
        yield Output(
            line,
            attributes={"order.id": order.id, "total": total},
            filename=f"{order.id}-{line.sku}.json",
            relationship="review" if total > review_above else "success",
        )
