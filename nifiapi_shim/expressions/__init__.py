"""NiFi's Expression Language."""

from nifiapi_shim.expressions.splitting import contains_expression
from nifiapi_shim.expressions.template import Template, prepare

__all__ = ["Template", "contains_expression", "prepare"]
