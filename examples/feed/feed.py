import pandas as pd

from nifi_udf import Output, udtf


@udtf(relationships=["rejected", "report"])
def clean(sales: pd.DataFrame):
    faults = [(sales.amount.isna(), "no amount"), (sales.duplicated("sale"), "sent twice")]
    reason = pd.Series("", sales.index).case_when(faults)
    good, bad = sales[reason == ""], sales.assign(reason=reason)[reason != ""]
    yield Output(good, filename="sales.parquet")
    yield Output(bad, filename="rejected.csv", relationship="rejected")
    totals = good.groupby(["day", "shop"]).amount.sum().round(2)
    yield Output(totals, filename="report.xlsx", relationship="report")
