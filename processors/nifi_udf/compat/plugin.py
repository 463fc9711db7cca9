"""A pytest plugin that lets tests import scripts written for other products."""

from nifi_udf.scripts import dialects

dialects.install()  # on import, which is before any conftest.py
