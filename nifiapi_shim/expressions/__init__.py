"""NiFi's Expression Language."""

from nifiapi_shim.expressions.template import Template, contains_expression, prepare

__all__ = ["Template", "contains_expression", "prepare"]
