from pathlib import Path

ROOT = Path(__file__).parents[2]
EXTENSIONS = [ROOT / "processors"]
SINGLE, CLUSTER = ROOT / ".nifi-faults/single", ROOT / ".nifi-faults/cluster"
CONTENT = "repositories/content"
# Provenance plays no part in delivery, and indexing it would take most of the soak's time.
SETTINGS = {
    "nifi.provenance.repository.implementation": (
        "org.apache.nifi.provenance.VolatileProvenanceRepository"
    ),
    "nifi.provenance.repository.buffer.size": "1000",
}
