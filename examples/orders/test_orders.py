from pathlib import Path

from nifiapi_shim import Runner

HERE = Path(__file__).parent


def test_costly_lines_go_to_review():
    runner = Runner("MapUDF", {"Script File": HERE / "orders.py", "review_above": "100"})
    runner.enqueue(HERE / "samples/order-1041.json")
    result = runner.run()
    assert [each.json()["sku"] for each in result["success"]] == ["FLT-200"]
    assert [each.attributes["total"] for each in result["review"]] == ["129.00"]


def test_an_order_without_prices_fails_unchanged():
    runner = Runner("MapUDF", {"Script File": HERE / "orders.py"})
    runner.enqueue(order := '{"id": 1, "status": "paid", "lines": [{"sku": "A", "quantity": 1}]}')
    (failed,) = runner.run()["failure"]
    assert failed.text == order
    assert "lines.0.price: Field required" in failed.attributes["udf.error.message"]
