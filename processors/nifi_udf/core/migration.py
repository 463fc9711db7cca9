"""Brings what release 0.1 stored into the state folder.

A copy is made under another name, synced and then renamed, so a kill at any point leaves either the
old data or the new, and the next attempt finishes the work.
"""

import contextlib
import fcntl
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

LAYOUT = "1"
BUSY_SECONDS = 30


def copy_state(old: Path, new: Path) -> bool:
    """Make the folder `new`, once, with the stores and scripts in `old`. Gives whether any were.

    `old` stays as it is, since another NiFi of the same user may be using it.
    """
    if (done := new / "layout").exists():
        return False
    new.mkdir(mode=0o700, parents=True, exist_ok=True)
    new.chmod(0o700)
    with _locked(new):
        names = [] if done.exists() else ["stores", "scripts"]
        names = [name for name in names if (old / name).is_dir() and not (new / name).exists()]
        for name in names:
            _copy_whole(old / name, new / name, _copy_state_file)
        done.write_text(LAYOUT)
        _sync(done)
    return bool(names)


def move_folder(old: Path, new: Path, copy_file: Callable[[str, str], object]) -> None:
    """Move `old`, which may be on another disk, and leave a link for paths that still name it.

    It does nothing once `new` exists, or if `old` is missing or another user's.
    """
    copied, retired = new.with_name(f".{new.name}.copied"), old.with_name(f"{old.name}.moved")
    # In the order in which a move makes them, so that one under way is not missed.
    if not (_is_ours(old) and not new.exists()) and not (copied.exists() or _is_ours(retired)):
        return
    new.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _locked(new.parent):
        if _is_ours(old) and not (new.exists() or copied.exists()):
            _copy_whole(old, copied, copy_file)
        if copied.exists():
            if not old.is_symlink():  # else it leads to the copy of another NiFi with this flow
                if old.exists():
                    _rename(old, retired)
                old.symlink_to(new)
            _rename(copied, new)
        shutil.rmtree(retired, ignore_errors=True)


def _is_ours(folder: Path) -> bool:
    try:
        return folder.is_dir() and folder.lstat().st_uid == os.getuid()
    except FileNotFoundError:  # another process has just moved it
        return False


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keep out the processors that start at the same time. A kill releases the lock."""
    with (folder / ".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _copy_whole(source: Path, target: Path, copy_file: Callable[[str, str], object]) -> None:
    draft = target.with_name(f"{target.name}.part")
    shutil.rmtree(draft, ignore_errors=True)
    shutil.copytree(source, draft, symlinks=True, copy_function=copy_file)
    draft.chmod(0o700)
    for each in (*draft.rglob("*"), draft):
        if not each.is_symlink():
            _sync(each)
    _rename(draft, target)


def _copy_state_file(source: str, target: str) -> None:
    """Copy a file. SQLite copies a database itself, with its write-ahead log, even one in use."""
    if source.endswith((".sqlite-wal", ".sqlite-shm", ".sqlite-journal")):
        return
    if source.endswith(".sqlite"):
        try:
            with (
                contextlib.closing(sqlite3.connect(source, BUSY_SECONDS)) as database,
                contextlib.closing(sqlite3.connect(target)) as copy,
            ):
                database.backup(copy)
            return
        except sqlite3.OperationalError as error:
            raise OSError(error) from None
        except sqlite3.DatabaseError:
            pass  # a damaged store is copied as it is, and stops only its own processor
    shutil.copy2(source, target)


def _rename(source: Path, target: Path) -> None:
    source.rename(target)
    _sync(target.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
