"""Files that are broken on purpose. They get a server of their own, whose log they fill."""

import pytest

from nifiapi_shim import Runner, discovery
from nifiapi_shim.live import Server

SOUND = """
from nifiapi.flowfilesource import FlowFileSource
from nifiapi.properties import PropertyDependency, PropertyDescriptor
# imports

class NAME(FlowFileSource):
    class Java:
        implements = ["org.apache.nifi.python.processor.FlowFileSource"]

    class ProcessorDetails:
        version = "1"

    # members

    def __init__(self, **kwargs):
        pass

    def create(self, context):
        return None
"""
FIRST = 'A = PropertyDescriptor(name="A", description="a")'
SECOND = '\n    B = PropertyDescriptor(name="B", description="b", dependencies={})'
EDITS = {
    "Sound": ("", ""),
    "NoDetails": ("class ProcessorDetails", "class Details"),
    "SyntaxMistake": ("pass", "pass pass"),
    "ByteOrderMark": ("\nfrom nifiapi.flowfilesource", "\ufefffrom nifiapi.flowfilesource"),
    "Tuple": ('["org.apache.nifi.python.processor.FlowFileSource"]', '("x", "y")'),
    "Misspelt": ("processor.FlowFileSource", "processor.FlowfileSource"),
    "Annotated": ("implements =", "implements: list ="),
    "Decorated": ("# imports\n", "from dataclasses import dataclass\n@dataclass"),
    "NeedsTuple": ('version = "1"', 'dependencies = ("lark",)'),
    "DependsInPlace": ("# members", FIRST + SECOND.format("[PropertyDependency(A)]")),
    "DependsByName": ("# members", FIRST + "; NEEDS = []" + SECOND.format("NEEDS")),
    "ImportsLoose": ("# imports", "import loose"),
    "NoKeywords": (", **kwargs", ""),
    "Abstract": ("def create", "def make"),
    "RaisesOnImport": ("# imports", "1 / 0"),
    "DefinedTwice": ("# imports", SOUND.replace("def create", "def make")),
    "BrokenTheSecondTime": ("return None\n", "return None\n" + SOUND.replace("create", "make")),
    "pack/Helped": ("# imports", "import first"),
    "pack/Relative": ("# imports", "from . import first"),
    "pack/ImportsDeep": ("# imports", "import deep"),
    "pack/deep/Deep": ("", ""),
    "plain/NotInAPackage": ("", ""),
}
OTHERS = {
    "loose.py": "",
    "pack/__init__.py": "",
    "pack/first.py": "import second",
    "pack/second.py": "",
    "pack/deep/__init__.py": "",
}


@pytest.fixture
def files(tmp_path):
    sources = {
        f"{path}.py": SOUND.replace(*edit).replace("NAME", path.rpartition("/")[2])
        for path, edit in EDITS.items()
    }
    for name, source in (sources | OTHERS).items():
        (file := tmp_path / "extensions" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(source)
    return [tmp_path / "extensions" / name for name in sources]


def on_the_shim(file, extensions):
    if file not in discovery.visible_files(extensions) or not discovery.inspect(file).listed:
        return "not listed"
    try:
        return "invalid" if Runner(file).validate() else "valid"
    except Exception:
        return "invalid"


def on_the_server(files, server):
    listed, root = server.api.processor_types(), server.api.root
    for file in files:
        if file.stem not in listed:
            yield "not listed"
            continue
        processor = root.add_processor(file.stem)
        problems = [each for each in processor.validation_errors() if "not connected" not in each]
        yield "invalid" if problems else "valid"


def test_discovery(files, backend, tmp_path, agree):
    extensions = tmp_path / "extensions"
    if backend == "shim":
        verdicts = [on_the_shim(file, extensions) for file in files]
    else:
        with Server(tmp_path / "nifi", [extensions]) as server:
            verdicts = list(on_the_server(files, server))
    agree(dict(zip(EDITS, verdicts, strict=True)))
