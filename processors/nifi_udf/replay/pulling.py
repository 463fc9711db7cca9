"""Copies a processor's settings, and the FlowFiles that wait behind it, from a running NiFi."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nifi_udf.core.errors import ERROR_ATTRIBUTES, ScriptError
from nifi_udf.core.udf import FAILURE
from nifi_udf.replay.client import TIMEOUT, Client, Refused
from nifi_udf.replay.folder import FLOWFILES, SCRIPT_COPY, Pulled, Saved, Service
from nifi_udf.scripts.properties import SCRIPT
from nifiapi_shim.java.parameters import Parameters
from nifiapi_shim.live import NiFiError, wait_for

Json = dict[str, Any]

# Another service's plain properties, such as a JDBC URL, may hold a password.
_RECORD_SERVICES = ("RecordReaderFactory", "RecordSetWriterFactory")


def pull(
    client: Client, identifier: str, url: str, relationship: str, out: Path
) -> tuple[Pulled, int]:
    """Write the folder `out`, whole or not at all. Also gives the length of the queue."""
    if out.exists() and any(out.iterdir()):
        raise ScriptError(f"{out} isn't empty, and may hold your edits; name a new folder")
    processor = client.get(f"processors/{identifier}")["component"]
    if "." in processor["type"]:
        raise ScriptError(f"{processor['name']} is a Java processor; select a Python one")
    connection = _connection(client, processor, relationship)
    pulled = Pulled(
        url=url,
        processor=processor["type"],
        version=processor["bundle"]["version"],
        relationship=relationship,
    )
    _read_settings(client, processor, pulled)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".nifi-udf.", dir=out.parent) as scratch:
        (draft := Path(scratch, "pulled")).mkdir(mode=0o700)  # it holds production data
        if script := pulled.properties.pop(SCRIPT.name, ""):
            (draft / SCRIPT_COPY).write_bytes(script.encode())
        queued = _save_flowfiles(client, connection, pulled, draft / FLOWFILES)
        if not pulled.flowfiles:
            raise ScriptError(
                f"No FlowFile waits on {relationship!r}; stop what takes them from that queue, "
                "and pull again when one has come"
            )
        pulled.write(draft)
        for entry in list(draft.iterdir()) if out.exists() else ():  # it may be a shell's folder
            entry.rename(out / entry.name)
        if not out.exists():
            draft.rename(out)
    return pulled, queued


def _connection(client: Client, processor: Json, relationship: str) -> Json:
    """The relationship's connection. Several get the same FlowFiles, so we take the fullest."""
    names = sorted(each["name"] for each in processor["relationships"])
    if relationship not in names:
        raise ScriptError(
            f"{processor['name']} has no relationship {relationship!r}; it has: {', '.join(names)}"
        )
    listed = client.get(f"process-groups/{processor['parentGroupId']}/connections")["connections"]
    outgoing = [each for each in listed if each["sourceId"] == processor["id"]]
    found = [
        each
        for each in outgoing
        if relationship in each.get("component", {}).get("selectedRelationships", ())
    ]
    if not found:
        is_hidden = any("component" not in each for each in outgoing)
        raise ScriptError(
            f"You may not view the connections of {processor['name']}; ask for the policy 'view "
            "the component' on what they lead to"
            if is_hidden
            else f"{relationship!r} has no connection, so NiFi keeps no FlowFile from it; "
            "connect it, to a funnel for instance"
        )
    fullest = max(found, key=lambda each: each["status"]["aggregateSnapshot"]["flowFilesQueued"])
    if relationship != FAILURE and len(fullest["component"]["selectedRelationships"]) > 1:
        raise ScriptError(
            f"{relationship!r} shares its queue with other relationships, whose FlowFiles look "
            "the same; give it a connection of its own"
        )
    return dict(fullest["component"])


def _read_settings(client: Client, processor: Json, pulled: Pulled) -> None:
    config = processor["config"]
    for name, value in _changed(config).items():
        descriptor = config["descriptors"][name]
        if descriptor.get("sensitive"):
            pulled.secrets.append(name)
        elif interface := descriptor.get("identifiesControllerService"):
            pulled.services[name] = _service(client, value, interface)
        else:
            pulled.properties[name] = value
    pulled.parameters = _parameters(client, processor, pulled.properties.values())


def _changed(config: Json) -> dict[str, str]:
    """NiFi gives a default as if it had been set, where it would hide an edited script's."""
    return {
        name: value
        for name, value in config["properties"].items()
        if value not in (None, config["descriptors"][name].get("defaultValue"))
    }


def _service(client: Client, identifier: str, interface: str) -> Service:
    if not interface.endswith(_RECORD_SERVICES):
        return Service(type=interface.rpartition(".")[2])
    service = client.get(f"controller-services/{identifier}")["component"]
    plain = {
        k: v for k, v in _changed(service).items() if not service["descriptors"][k]["sensitive"]
    }
    parameters = Parameters(_parameters(client, service, plain.values()))
    return Service(
        type=service["type"].rpartition(".")[2],
        properties={k: parameters.substitute(v, el_supported=False) for k, v in plain.items()},
    )


def _parameters(client: Client, component: Json, values: Iterable[str]) -> dict[str, str]:
    """The plain parameters that the values refer to."""
    names = {name for each in values for name in re.findall(r"#\{\s*'?([^}]*?)'?\s*\}", each)}
    if not names:
        return {}
    group = client.get(f"process-groups/{component['parentGroupId']}")
    if not (context := group.get("parameterContext")):
        return {}
    entity = client.get(f"parameter-contexts/{context['id']}", includeInheritedParameters="true")
    return {
        each["name"]: each.get("value") or ""
        for each in (entry["parameter"] for entry in entity["component"]["parameters"])
        if each["name"] in names and not each["sensitive"]
    }


def _save_flowfiles(client: Client, connection: Json, pulled: Pulled, folder: Path) -> int:
    folder.mkdir()
    queue = f"flowfile-queues/{connection['id']}"
    is_shared = len(connection["selectedRelationships"]) > 1
    listing = _listing(client, queue)
    for each in listing.get("flowFileSummaries") or ():
        path = f"{queue}/flowfiles/{each['uuid']}"
        node = {"clusterNodeId": each["clusterNodeId"]} if each.get("clusterNodeId") else {}
        name = re.sub(r"[^\w.-]", "_", each["filename"], flags=re.ASCII)[-100:]
        file = folder / f"{len(pulled.flowfiles) + 1:03}-{name}"
        try:
            attributes = client.get(path, **node)["flowFile"]["attributes"]
            if is_shared and ERROR_ATTRIBUTES[0] not in attributes:
                continue
            client.download(f"{path}/content", file, **node)
        except Refused as refusal:
            if refusal.status == 404:  # it has left the queue meanwhile
                continue
            raise
        if file.stat().st_size != each["size"]:
            raise ScriptError(f"NiFi sent only a part of {each['filename']!r}; pull again")
        pulled.flowfiles.append(Saved(file=file.name, attributes=dict(sorted(attributes.items()))))
    return int(listing["queueSize"]["objectCount"])


def _listing(client: Client, queue: str) -> Json:
    """The first hundred FlowFiles, which is all that NiFi lists."""
    requests, key = f"{queue}/listing-requests", "listingRequest"
    path = f"{requests}/{client.call('POST', requests)[key]['id']}"
    try:
        wait_for(lambda: client.get(path)[key]["finished"], "NiFi to list the queue", TIMEOUT)
        listing: Json = client.get(path)[key]
    except NiFiError as error:
        raise ScriptError(f"{error}; try again") from None
    finally:
        client.call("DELETE", path)
    if reason := listing.get("failureReason"):
        raise ScriptError(f"NiFi can't list the queue: {reason}")
    return listing
