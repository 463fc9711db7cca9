"""Steps that price an order. Each can be a processor, and pipeline.json runs them all in one."""

from typing import Annotated, Literal

from pydantic import BaseModel

from nifi_udf import (
    PipelineStepResponse,
    StepParameter,
    branch_results,
    step_function,
    step_object,
)

CONTENT = StepParameter(content=True)


class Line(BaseModel):
    sku: str
    quantity: int
    cents: int


class Order(BaseModel):
    id: int
    lines: list[Line]


@step_object
class Orders:
    @step_function("0b1f6a52-7c0e-4d39-9a41-6e2d8f3c5b70", type="branch")
    @branch_results("true", "false")
    @staticmethod
    def is_large(order: Annotated[Order, CONTENT], threshold: int = 10) -> bool:
        """Tells large orders from small ones.

        Args:
            threshold: The number of items from which an order is large.
        """
        return sum(line.quantity for line in order.lines) >= threshold

    @step_function("5d83c0e4-2a96-4f17-b8d5-91c7a04e6f23", type="fork")
    @staticmethod
    def each_line(order: Annotated[Order, CONTENT]) -> list[Line]:
        """Splits an order into its lines."""
        return order.lines

    @step_function("a94e7d18-63b5-42c0-8f7a-d20b5c19e486")
    @staticmethod
    def price_line(line: Annotated[Line, CONTENT], discount: int = 0) -> int:
        """Gives a line's price in cents.

        Args:
            discount: In percent.
        """
        return line.quantity * line.cents * (100 - discount) // 100

    @step_function("e6027b39-f8d1-4a5c-a3e9-47b8c6d1025f", type="join")
    @staticmethod
    def add_up(prices: list[int], currency: Literal["EUR", "USD"] = "EUR") -> PipelineStepResponse:
        """Adds the lines' prices up to an invoice.

        Args:
            currency: What the prices are in.
        """
        invoice = {"prices": prices, "total": sum(prices), "currency": currency}
        return PipelineStepResponse(invoice, {"invoice.total": sum(prices)})
