"""Adds each event's customer from a database, and notes the event there."""

from nifi_udf import Database, Output, map_udf, resource

CUSTOMERS = [(1, "Harbour Bakery", "gold"), (2, "Station Garage", "silver")]


@resource
def sample_tables(crm: Database):
    """Only so that the example needs no setting up."""
    crm.execute("create table if not exists customers (id integer primary key, name, tier)")
    crm.execute("create table if not exists visits (event text, customer integer)")
    crm.execute_many("insert or ignore into customers values (?, ?, ?)", CUSTOMERS)


@map_udf(relationships=["unknown"])
def enrich(event: dict, crm: Database, sample_tables):
    """
    Args:
        crm: The database that has the customers.
    """
    customer = crm.query_one("select name, tier from customers where id = ?", event["customer"])
    if customer is None:
        return Output(relationship="unknown")
    crm.execute("insert into visits values (?, ?)", event["id"], event["customer"])
    return event | customer
