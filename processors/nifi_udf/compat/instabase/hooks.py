"""Where Instabase plugs in; `scripts/dialects.py` describes the hooks."""

import functools

from nifi_udf.calling.parameters import Binder, Subject
from nifi_udf.compat.instabase import calls, variables
from nifi_udf.compat.instabase.registry import functions as functions
from nifi_udf.kinds.kind import BoundFunction
from nifi_udf.scripts.catalog import Catalog
from nifi_udf.scripts.properties import FUNCTION


def bind(
    catalog: Catalog, binder: Binder, processor: str, subject: Subject | None
) -> BoundFunction | None:
    binder.variables |= variables.offered(binder.settings, processor)
    if "(" in (wanted := binder.settings[FUNCTION]):
        from nifi_udf.compat.instabase.formula import bind_formula  # lark is slow to import

        function, call = bind_formula(wanted, catalog, binder)
        subject = None
    else:
        function = catalog.choose(wanted, processor)
        subject = subject if calls.takes_content(function, binder) else None
        if not calls.is_instabase_style(function, binder, takes_content=bool(subject)):
            return None
        call = calls.bind(binder, function, subject=subject)
    record = None if subject else functools.partial(variables.input_record, binder.settings)
    return BoundFunction(function, lambda item: calls.with_out_files(call(item)), record)


def requirements(code: bytes | None) -> dict[str, str]:
    converts = code is None or b"conversion_client" in code or b"to_ibocr" in code
    return {"pypdfium2": "pypdfium2>=4.30,<6"} if converts else {}


def processor(function: str) -> str | None:
    return "ReduceUDF" if "INPUT_RECORDS" in function else None
