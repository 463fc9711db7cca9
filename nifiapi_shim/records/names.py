"""The names that NiFi 2.7.0 changed among the record services' properties."""

from collections.abc import Collection

RENAMED = {
    "Skip Header Line": "Treat First Line as Header",
    "Trim double quote": "Trim Double Quote",
    "cache-size": "Cache Size",
    "compression-format": "Compression Format",
    "compression-level": "Compression Level",
    "csv-reader-csv-parser": "CSV Parser",
    "csv-writer": "CSV Writer",
    "csvutils-allow-duplicate-header-names": "Allow Duplicate Header Names",
    "csvutils-character-set": "Character Set",
    "encoder-pool-size": "Encoder Pool Size",
    "ignore-csv-header": "Ignore CSV Header Column Names",
    "output-grouping": "Output Grouping",
    "schema-access-strategy": "Schema Access Strategy",
    "schema-application-strategy": "Schema Application Strategy",
    "schema-branch": "Schema Branch",
    "schema-cache": "Schema Cache",
    "schema-name": "Schema Name",
    "schema-reference-reader": "Schema Reference Reader",
    "schema-registry": "Schema Registry",
    "schema-text": "Schema Text",
    "schema-version": "Schema Version",
    "starting-field-name": "Starting Field Name",
    "starting-field-strategy": "Starting Field Strategy",
    "suppress-nulls": "Suppress Null Values",
}
_OTHER = RENAMED | {new: old for old, new in RENAMED.items()}


def name_among(name: str, known: Collection[str]) -> str:
    """The property's name in a release that has the `known` ones."""
    return _OTHER[name] if name not in known and _OTHER.get(name) in known else name
