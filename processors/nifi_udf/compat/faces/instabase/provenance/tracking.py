from nifi_udf.scripts.tracking import Value

__all__ = ["Value"]
