"""What pyproject.toml says: the one source of the version and of the dependencies' bounds."""

import re
import sys
from itertools import chain
from pathlib import Path

if sys.version_info >= (3, 11):
    from tomllib import loads as parse_toml
else:
    from tomli import loads as parse_toml

ROOT = Path(__file__).resolve().parents[2]
_PROJECT = parse_toml((ROOT / "pyproject.toml").read_text())["project"]

VERSION: str = _PROJECT["version"]
REQUIREMENTS: dict[str, str] = {
    re.split(r"[^\w.-]", each)[0]: each
    for each in chain(*_PROJECT["optional-dependencies"].values(), _PROJECT["dependencies"])
}
