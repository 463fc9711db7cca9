from nifi_udf.compat.instabase.value import Value

__all__ = ["Value"]
