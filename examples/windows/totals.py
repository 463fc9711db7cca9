from collections.abc import Iterator

from pydantic import BaseModel

from nifi_udf import Window, reduce_udf


class Order(BaseModel):
    customer: str
    cents: int


@reduce_udf(key=lambda order: order.customer)
def total(orders: Iterator[Order], key: str, window: Window):
    """What one customer spent in one window."""
    return {"customer": key, "from": window.start, "cents": sum(order.cents for order in orders)}
