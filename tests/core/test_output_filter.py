"""Each test runs a process of its own, as the filter takes over its descriptors for good."""

import subprocess
import sys

START = """
import ctypes, os, psutil
from nifi_udf.core.masked_output import mask_file_descriptors, masked_output

libc = ctypes.PyDLL(None)  # which holds the GIL
mask_file_descriptors()
"""


def output_of(code):
    command = [sys.executable, "-E", "-c", START + code]  # -E, against PYTHONUNBUFFERED
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=60).stdout


def test_pieces_floods_and_a_late_flush():
    code = """
with masked_output(["first-secret", "20"]):
    for letter in b"a first-secret\\n":
        os.write(1, bytes([letter]))
    libc.dprintf(2, b"%s", b"b first-secret\\n" * 50_000)
    os.write(1, b"PY4JLOG 20 name:20 \\xff\\n")
    libc.printf(b"c first-secret")
for number in range(100):
    with masked_output([f"{number}{number}x"]):
        os.write(1, f"d {number}{number}x\\n".encode())
"""
    lines = output_of(code).splitlines()
    assert sorted(lines) == [
        "PY4JLOG 20 name:******** \ufffd",
        "a ********",
        *["b ********"] * 50_000,
        "c ********",
        *["d ********"] * 100,
    ]


def test_the_last_words_of_a_crash_get_out():
    code = """
with masked_output(["first-secret"]):
    os.write(2, b"fatal: first-secret")
    os.kill(os.getpid(), 9)
"""
    assert output_of(code) == "fatal: ********"


def test_a_killed_filter_is_replaced():
    code = """
with masked_output(["first-secret"]):
    (child,) = psutil.Process().children()
    child.kill()
    child.wait()
    with masked_output(["other-value"]):
        os.write(1, b"first-secret, other-value\\n" * 50_000)
"""
    assert output_of(code).splitlines() == ["********, ********"] * 50_000


def test_with_no_secret_there_is_no_filter():
    assert output_of("with masked_output(['']): print(psutil.Process().children())") == "[]\n"
