"""A job's output folder: `job.json`, its records, and `batch.ibflowresults`."""

import json
import posixpath
import re
from typing import Any

from nifi_udf.core.errors import ContentError
from nifi_udf.core.files import Location
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.status import ERROR, FILTERED, HELD, OK
from nifi_udf.kinds.jobs.job import Job, fingerprint

FORMAT_VERSION = 1
JOB_JSON = "job.json"
RESULTS = "batch.ibflowresults"
SUBFOLDERS = {OK: "records", HELD: "held", ERROR: "failed", FILTERED: "filtered"}
MAX_NAME_BYTES = 200

Json = dict[str, Any]


def folder_of_job(parent: str, job_id: str) -> str:
    """The path of a job's folder. An id that could lead elsewhere raises ContentError."""
    if not re.fullmatch(r"\w[\w .+=@-]{0,127}", job_id):
        raise ContentError(
            f"job.id names a folder, so it must start with a letter or digit and go on with up to "
            f"127 of those, spaces and . _ - + = @; it is {job_id[:200]!r}"
        )
    return posixpath.join(parent, job_id)


class JobFolder:
    """Reads and writes one job's files, on a disk or in an object store."""

    def __init__(self, path: str) -> None:
        self.root = Location(path)

    def load(self, name: str) -> Json:
        """One of our JSON files; empty if there is none."""
        if not (file := self.root / name).exists():
            return {}
        try:
            found = FlowFile(file.read()).json()
        except ContentError as error:
            raise ContentError(f"{file.name} is damaged: {error}") from None
        if not isinstance(found, dict) or found.get("format_version") != FORMAT_VERSION:
            raise ContentError(
                f"{file.name} doesn't have format_version {FORMAT_VERSION}; finish the job with "
                "the release that began it, or use another job.id"
            )
        return found

    def save(self, name: str, fields: Json) -> bytes:
        """Write one of our JSON files, and give its content."""
        versioned = {"format_version": FORMAT_VERSION, **fields}
        content = json.dumps(versioned, indent=2, ensure_ascii=False).encode()
        (self.root / name).write(content)
        return content

    def job(self) -> Job | None:
        """The job that was started here, if one was."""
        attributes = self.load(JOB_JSON).get("attributes")
        return Job.named_by(attributes) if attributes else None

    def records(self) -> list[tuple[str, Json]]:
        """The records in the results, each with the name of the file that it came from."""
        results = self.load(RESULTS).get("results", {})
        return [(name, record) for name, each in results.items() for record in each["records"]]

    def store(self, source: str, member: FlowFile, status: str) -> Location:
        """Write a record's file, unless it is there: a repeat must not undo a correction."""
        plain = re.sub(r"[/\\\x00-\x1f\x7f]", "_", member.filename)
        short = plain.encode()[-MAX_NAME_BYTES:].decode(errors="ignore")
        file = self.root / f"{SUBFOLDERS[status]}/{fingerprint(source, member)}-{short}"
        if not file.exists():
            file.write(member.open())
        return file

    def file_of(self, record: Json) -> Location:
        """A record's file: in this folder, even if the folder has moved since."""
        name = posixpath.basename(record["ibocr_full_path"])
        return self.root / f"{SUBFOLDERS[record['status']]}/{name}"

    def refuse_renamed(self) -> None:
        """Raise if a held file seems renamed, since one that is gone counts as dropped."""
        held = self.root / SUBFOLDERS[HELD]
        present = set(held.walk()) if held.exists() else set()
        records = (record for _, record in self.records() if record["status"] == HELD)
        known = {posixpath.basename(record["ibocr_full_path"]) for record in records}
        strays = [name for name in present - known if not name.endswith("~")]  # editors' backups
        if strays and (gone := known - present):
            raise ContentError(
                f"{held.name} lacks {min(gone)!r} but has {min(strays)!r}, which was never held; "
                "give a corrected file its old name, and move other files away"
            )

    def clear_results(self) -> None:
        for name in (RESULTS, *SUBFOLDERS.values()):
            if (each := self.root / name).exists():
                each.remove()
