"""Lays out the folder in which a server keeps everything that changes."""

import logging
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path

from uv import find_uv_bin

from nifiapi_shim import discovery
from nifiapi_shim.live.errors import SetupError

IN_WHEEL = Path(__file__).with_name("conf")
CONF = IN_WHEEL if IN_WHEEL.is_dir() else Path(__file__).parents[2] / "nifi-conf"
# A processor may sit in a project's root, beside a virtual environment and this work folder.
UNWANTED = shutil.ignore_patterns("__pycache__", "venv", ".*")
INSTALLED = "dependency-download.complete"  # NiFi's mark in a type's environment

logger = logging.getLogger(__name__)


def forget_flow(work_dir: Path) -> None:
    """Drop the flow, its data and the log. What is slow to build, under `work`, stays."""
    for name in ("flow", "repositories", "logs", "tmp"):
        shutil.rmtree(work_dir / name, ignore_errors=True)


def install_nifi(work_dir: Path, home: Path) -> None:
    for name in ("flow", "logs", "tmp", "extensions", "work/java-tmp"):
        (work_dir / name).mkdir(parents=True, exist_ok=True)
    (work_dir / "lib").unlink(missing_ok=True)
    (work_dir / "lib").symlink_to(home / "lib")
    # Copied, not linked: Python writes bytecode beside its sources.
    for name in ("python/framework", "python/api"):
        _replace_folder(home / name, work_dir / name)


def write_conf(work_dir: Path, settings: Mapping[str, str]) -> None:
    key_file = work_dir / "flow/sensitive.key"
    if not key_file.exists():
        key_file.touch(mode=0o600)
        key_file.write_text(secrets.token_hex())
    settings = {"nifi.sensitive.props.key": key_file.read_text(), **settings}

    _replace_folder(CONF, work_dir / "conf")
    properties = work_dir / "conf/nifi.properties"
    properties.chmod(0o600)
    # NiFi refuses a name that has two values.
    lines = properties.read_text().splitlines()
    kept = [line for line in lines if line.partition("=")[0] not in settings]
    added = [f"{name}={value}" for name, value in settings.items()]
    properties.write_text("\n".join([*kept, "", "# Added at start", *added, ""]))


def install_extensions(
    work_dir: Path, folders: Iterable[Path], python: Path
) -> dict[Path, list[str]]:
    """Copy each package whole. Of any other folder copy the contents, or NiFi would miss them.

    Gives each processor type's Python environment, with pip's arguments for its dependencies.
    """
    target = work_dir / "python/extensions"
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    for folder in folders:
        if not folder.is_dir():
            raise SetupError(f"There is no extensions folder {folder}.")
        if (folder / "__init__.py").exists():
            shutil.copytree(folder, _unused(target / folder.name), ignore=UNWANTED)
            continue
        for entry in folder.iterdir():
            if (target / entry.name).exists():
                raise SetupError(f"Two extensions folders hold {entry.name}: rename {entry}.")
        shutil.copytree(folder, target, ignore=UNWANTED, dirs_exist_ok=True)
    wanted = {}
    for file in discovery.visible_files(target):
        for listing in discovery.inspect(file).listed:
            environment = work_dir / "work/python/extensions" / listing.name / listing.version
            _provide_environment(listing, environment, python)
            listed = file.with_name("requirements.txt")
            wanted[environment] = [*listing.dependencies, *[f"-r{listed}"] * listed.exists()]
    return wanted


def install_dependencies(wanted: Mapping[Path, list[str]], python: Path, scratch: Path) -> None:
    """Fetch all types' packages once, and give each type its own by hard link.

    NiFi would run pip for all types at once. It still does for any that this fails to serve, and
    then shows the cause.
    """
    wanted = {k: v for k, v in wanted.items() if v and not (k / INSTALLED).exists()}
    if not wanted:
        return
    logger.info("Installing the processors' packages. This happens once.")
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        everything = sorted({each for arguments in wanted.values() for each in arguments})
        # With pip, as uv doesn't read its settings.
        pip = [sys.executable, "-m", "pip", f"--python={python}", "wheel", "--quiet"]
        if subprocess.run([*pip, f"--wheel-dir={folder}", *everything]).returncode:
            return
        install = [find_uv_bin(), "pip", "install", "--quiet", f"--python={python}", "--no-index"]
        install += [f"--find-links={folder}", f"--cache-dir={folder}/cache", "--link-mode=hardlink"]
        for environment, arguments in wanted.items():
            if not subprocess.run([*install, f"--target={environment}", *arguments]).returncode:
                (environment / INSTALLED).touch()


def installed_types(environments: Iterable[Path]) -> set[str]:
    return {each.parent.name for each in environments if (each / INSTALLED).exists()}


def _provide_environment(listing: discovery.Listing, environment: Path, python: Path) -> None:
    """NiFi builds a type's environment once, and doesn't notice when its dependencies change.

    It also spends seconds on installing pip there. We link to the pip that we have.
    """
    requirements = listing.file.with_name("requirements.txt")
    needs = [*listing.dependencies, *([requirements.read_text()] if requirements.exists() else [])]
    pip = find_spec("pip")
    pip_folder = Path(pip.origin).parent if pip and pip.origin else None
    stamp, wanted = environment / "built-for.txt", repr([python, pip_folder, needs])
    if stamp.exists() and stamp.read_text() == wanted:
        return
    shutil.rmtree(environment, ignore_errors=True)
    environment.mkdir(parents=True)
    if pip_folder or not needs:
        subprocess.run([python, "-m", "venv", "--without-pip", environment], check=True)
        if pip_folder:
            (next(environment.glob("lib/*/site-packages")) / "pip").symlink_to(pip_folder)
        (environment / "env-creation-complete.txt").touch()
    stamp.write_text(wanted)


def _unused(path: Path) -> Path:
    return _unused(path.with_name(f"{path.name}_")) if path.exists() else path


def _replace_folder(source: Path, target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(source, target, ignore=UNWANTED)
