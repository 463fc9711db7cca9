"""Runs the scripts of Instabase Flow. `ocr`, `provenance` and `udf_utils` are what they import."""
