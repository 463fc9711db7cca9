"""`nifi-udf run`."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from rich.progress import MofNCompleteColumn, Progress

from nifi_udf.cli.files import input_files, unpacked, write_results
from nifi_udf.cli.packages import missing_packages
from nifi_udf.cli.summary import LISTED, print_errors, print_results, print_summary
from nifi_udf.cli.terminal import console, say, warn
from nifi_udf.core.errors import ScriptError
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import FAILURE
from nifi_udf.host.inference import infer_processor
from nifi_udf.kinds.reduce.windows import WINDOW
from nifi_udf.replay.running import end_windows
from nifi_udf.scripts.properties import FUNCTION, SCRIPT_FILE
from nifiapi_shim import FlowFile, InvalidProcessor, Result, Runner
from nifiapi_shim.java.parameters import Parameters
from nifiapi_shim.java.services import with_services
from nifiapi_shim.loading import find_file
from nifiapi_shim.merging import merge
from nifiapi_shim.settings import texts

PAIR = "NAME=VALUE"
TAKE_A_GROUP = ("ReduceUDF", "PostFlowUDF")
ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".pkg")

Properties = Annotated[
    list[str] | None, typer.Option("--property", "-p", metavar=PAIR, help="Set a property.")
]
Show = Annotated[bool, typer.Option("--show", help="Print the first results.")]


def run(
    script: Annotated[
        Path | None, typer.Argument(exists=True, help="A Python file or a package folder.")
    ] = None,
    inputs: Annotated[
        list[Path] | None, typer.Argument(exists=True, help="Files, or folders of files.")
    ] = None,
    *,
    out: Annotated[Path, typer.Option(file_okay=False, help="Gets <relationship>/<filename>.")],
    function: Annotated[str, typer.Option(help="A name or a formula.")] = "",
    processor: Annotated[
        str,
        typer.Option(
            help="By default, inferred from the function. Or any processor's .py file, in place "
            "of SCRIPT."
        ),
    ] = "",
    properties: Properties = None,
    attributes: Annotated[
        list[str] | None,
        typer.Option("--attribute", "-a", metavar=PAIR, help="Give every input an attribute."),
    ] = None,
    triggers: Annotated[int, typer.Option(min=1, help="How often a source is triggered.")] = 1,
    show: Show = False,
) -> None:
    """Run a function over files, in the real processor but with no NiFi.

    Exits with 0, with 1 if anything went to failure, or with 2 for a wrong call.
    """
    settings = {SCRIPT_FILE.name: str(script), **({FUNCTION.name: function} if function else {})}
    if processor.endswith(".py"):
        settings, inputs = {}, [*filter(None, [script]), *(inputs or [])]
    elif script is None:
        raise ScriptError("Name a script, or a processor's file with --processor")
    settings |= pairs(properties)
    extra = pairs(attributes)
    files = list(input_files(inputs or [], out))
    # Which kinds of Isolation are valid depends on the answer.
    name = processor or infer_processor(Settings(settings | {"Isolation": ""}))
    runner = checked(Runner(name, with_services(settings)), name)
    if not files and runner.takes_input:
        raise ScriptError(
            "There is nothing to run on; name input files, or a folder that holds some"
        )
    flowfiles = [FlowFile(file, own) for file, own in files]
    takes_merged = name in TAKE_A_GROUP and not settings.get(WINDOW.name)
    if not takes_merged and name != "TableUDF":  # which read a package's members themselves
        flowfiles = [member for each in flowfiles for member in unpacked(each)]
    for flowfile in flowfiles:
        flowfile.attributes |= extra
    is_archive = len(files) == 1 and files[0][0].name.lower().endswith(ARCHIVES)
    if takes_merged and not is_archive:
        flowfiles = [merge(flowfiles)]
    for flowfile in flowfiles:
        runner.enqueue(flowfile.data, flowfile.attributes)
    end_windows(runner)
    paths = [file for file, _ in files]
    run_and_report(runner, name, paths, len(flowfiles), out, show=show, triggers=triggers)


def checked(runner: Runner, name: str) -> Runner:
    """The runner, if it is valid. Warns of packages that NiFi would lack."""
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    if problems := runner.validate():
        raise InvalidProcessor(problems)
    values = _texts(runner)
    if missing := " ".join(missing_packages(find_file(name), values)):
        place = "ProcessorDetails.dependencies" if name.endswith(".py") else "Requirements"
        warn(f"NiFi won't have what the script imports from: {missing}. Add that to {place}")
    return runner


def run_and_report(
    runner: Runner,
    name: str,
    inputs: Sequence[Path],
    total: int,
    out: Path | None,
    *,
    show: bool,
    triggers: int = 1,
    bar: bool = True,
) -> NoReturn:
    """Run, write the results if there is an `out`, sum them up, and exit."""
    if out:
        out.mkdir(parents=True, exist_ok=True)
    result = _run_with_progress(runner, total, triggers) if bar else runner.run()
    written = write_results(result, out, inputs)
    if name == "TableUDF":
        from nifi_udf.cli.rows import print_rows  # pyarrow is slow to import

        print_rows(written, _texts(runner))
    elif show:
        print_results(written)
    print_errors(written, () if out else inputs)
    are_shown = result[FAILURE] and not name.endswith(".py")  # by `print_errors`
    repeated = "ERROR" if are_shown else ""
    for bulletin in [each for each in result.bulletins if each.level != repeated][:LISTED]:
        say(" ".join(bulletin), "red", stderr=True)
    print_summary(written, out)
    if result.queued:
        reasons = "\n".join(each.message for each in result.bulletins[:1])
        say(f"{len(result.queued)} not processed. {reasons}", stderr=True)
    raise typer.Exit(1 if result[FAILURE] or result.queued else 0)


def _texts(runner: Runner) -> dict[str, str]:
    parameters = Parameters(texts(runner.parameters))
    given = texts(runner.properties)
    return {name: parameters.substitute(text, el_supported=False) for name, text in given.items()}


def _run_with_progress(runner: Runner, total: int, triggers: int) -> Result:
    screen = console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as bar:
        task = bar.add_task("Running", total=total)
        return runner.run(lambda done: bar.advance(task, done), triggers=triggers)


def pairs(given: list[str] | None) -> dict[str, str]:
    found = {}
    for pair in given or ():
        name, equals, value = pair.partition("=")
        if not (name.strip() and equals):
            raise ScriptError(f"Expected {PAIR}, such as region=eu, but got {pair!r}")
        found[name.strip()] = value
    return found
