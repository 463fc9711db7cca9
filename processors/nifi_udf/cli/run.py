"""`nifi-udf run`."""

import logging
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import MofNCompleteColumn, Progress

from nifi_udf.cli.files import input_files, write_results
from nifi_udf.cli.summary import LISTED, print_errors, print_results, print_summary
from nifi_udf.cli.terminal import console, say
from nifi_udf.core.errors import ScriptError
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import FAILURE
from nifi_udf.host.inference import infer_processor
from nifi_udf.scripts.properties import FUNCTION, SCRIPT_FILE
from nifiapi_shim import FlowFile, InvalidProcessor, Result, Runner
from nifiapi_shim.java.services import with_services
from nifiapi_shim.merging import merge

PAIR = "NAME=VALUE"
TAKE_A_GROUP = ("ReduceUDF", "PostFlowUDF")
ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".pkg")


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
    properties: Annotated[
        list[str] | None, typer.Option("--property", "-p", metavar=PAIR, help="Set a property.")
    ] = None,
    attributes: Annotated[
        list[str] | None,
        typer.Option("--attribute", "-a", metavar=PAIR, help="Give every input an attribute."),
    ] = None,
    triggers: Annotated[int, typer.Option(min=1, help="How often a source is triggered.")] = 1,
    show: Annotated[bool, typer.Option("--show", help="Print the first results.")] = False,
) -> None:
    """Run a function over files, in the real processor but with no NiFi.

    Exits with 0, with 1 if anything went to failure, or with 2 for a wrong call.
    """
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    settings = {SCRIPT_FILE.name: str(script), **({FUNCTION.name: function} if function else {})}
    if is_file := processor.endswith(".py"):
        settings, inputs = {}, [*filter(None, [script]), *(inputs or [])]
    elif script is None:
        raise ScriptError("Name a script, or a processor's file with --processor")
    settings |= _pairs(properties)
    extra = _pairs(attributes)
    files = list(input_files(inputs or [], out))
    # Which kinds of Isolation are valid depends on the answer.
    name = processor or infer_processor(Settings(settings | {"Isolation": ""}))
    runner = Runner(name, with_services(settings))
    if problems := runner.validate():
        raise InvalidProcessor(problems)
    if not files and runner.takes_input:
        raise ScriptError(
            "There is nothing to run on; name input files, or a folder that holds some"
        )
    out.mkdir(parents=True, exist_ok=True)
    flowfiles = [FlowFile(file, own | extra) for file, own in files]
    is_archive = len(files) == 1 and files[0][0].name.lower().endswith(ARCHIVES)
    if name in TAKE_A_GROUP and not is_archive:
        flowfiles = [merge(flowfiles)]
    for flowfile in flowfiles:
        runner.enqueue(flowfile.data, flowfile.attributes)
    result = _run_with_progress(runner, len(flowfiles), triggers)
    written = write_results(result, out, (file for file, _ in files))
    if name == "TableUDF":
        from nifi_udf.cli.rows import print_rows  # pyarrow is slow to import

        print_rows(written, settings)
    elif show:
        print_results(written)
    print_errors(written)
    repeated = "ERROR" if result[FAILURE] and not is_file else ""  # `print_errors` has shown those
    for bulletin in [each for each in result.bulletins if each.level != repeated][:LISTED]:
        say(" ".join(bulletin), "red", stderr=True)
    print_summary(written, out)
    if result.queued:
        reasons = "\n".join(each.message for each in result.bulletins[:1])
        say(f"{len(result.queued)} not processed. {reasons}", stderr=True)
    raise typer.Exit(1 if result[FAILURE] or result.queued else 0)


def _run_with_progress(runner: Runner, total: int, triggers: int) -> Result:
    screen = console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as bar:
        task = bar.add_task("Running", total=total)
        return runner.run(lambda done: bar.advance(task, done), triggers=triggers)


def _pairs(given: list[str] | None) -> dict[str, str]:
    pairs = {}
    for pair in given or ():
        name, equals, value = pair.partition("=")
        if not (name.strip() and equals):
            raise ScriptError(f"Expected {PAIR}, such as region=eu, but got {pair!r}")
        pairs[name.strip()] = value
    return pairs
