#!/bin/sh
# Packs the processors and their dependencies into NIFI_HOME/lib, for this machine's python3.
# Usage: install.sh NIFI_HOME [PACKAGE...]
set -eu
project=$(dirname "$0")/..
lock=$project/requirements.lock
nar=${1:?Name the folder that NiFi is installed in}/lib/nifi-udf.nar
shift

tools=$(mktemp -d)
trap 'rm -rf "$tools"' EXIT
python3 -m venv "$tools"
"$tools/bin/pip" install --quiet --no-compile --constraint "$lock" "$project"

for package; do
  shift
  set -- "$@" --requirement "$package"
done
# With uv inside, the property Requirements works too.
"$tools/bin/nifi-udf" nar --out "$nar" --constraints "$lock" --requirement uv "$@"
