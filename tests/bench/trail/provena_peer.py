"""Fills or verifies a Provena trail: provena_peer.py fill|verify FILE RECORDS."""

import sys
import time
from datetime import UTC, datetime

from provena import ContextTrail, ProvenanceMetadata


def fill(path: str, records: int) -> None:
    """Prints appends a second, with Provena's quickest settings."""
    trail = ContextTrail(storage_path=path, buffered=True, buffer_size=500, temporal_detection=False)
    provenance = ProvenanceMetadata(source_url="https://wiki.example.com/pages/1", created_at=datetime.now(UTC))
    started = time.perf_counter()
    for number in range(records):
        trail.log(f"{number:1024}", "retriever", "handbook", provenance=provenance, metadata={"run_id": "run-1"})
    trail.close()
    print(round(records / (time.perf_counter() - started)))


def verify(path: str, records: int) -> None:
    verdict = ContextTrail(storage_path=path).verify_chain()
    if not verdict.intact or verdict.total_records != records:
        sys.exit(f"expected {records} intact records: {verdict}")


if __name__ == "__main__":
    {"fill": fill, "verify": verify}[sys.argv[1]](sys.argv[2], int(sys.argv[3]))
