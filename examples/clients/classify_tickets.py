"""Classifies each line of a file into a typed row, and prints the rows as CSV.

The request id is a digest of the request. So after an interruption, the same command joins the same map.
"""

import csv
import hashlib
import json
import os
import sys
from pathlib import Path

import grpc
from baton.v1.gateway_pb2_grpc import GatewayServiceStub
from baton.v1.map_pb2 import MapRequest, StreamMapResultsRequest

SCHEMA = {
    "type": "object",
    "properties": {"team": {"enum": ["billing", "bugs", "sales"]}, "urgent": {"type": "boolean"}},
    "required": ["team", "urgent"],
    "additionalProperties": False,
}


def main() -> None:
    address = os.environ.get("BATON_GATEWAY", "127.0.0.1:18789")
    token = os.environ.get("BATON_GATEWAY_TOKEN") or Path("~/.baton/gateway.token").expanduser().read_text().strip()
    auth = (("authorization", f"Bearer {token}"),)
    lines = Path(sys.argv[1]).read_text(encoding="utf-8-sig").splitlines()

    request = MapRequest(
        task="Classify this support ticket:\n{item}",
        items=[line for line in lines if line.strip()],
        output_schema=json.dumps(SCHEMA),
        timeout_seconds=0,
    )
    request.tools.deny.append("*")
    request.request_id = hashlib.sha256(request.SerializeToString()).hexdigest()

    rows = csv.DictWriter(sys.stdout, ["ticket", "team", "urgent", "error"], lineterminator="\n")
    rows.writeheader()
    with grpc.insecure_channel(address) as channel:
        baton = GatewayServiceStub(channel)
        run_id = baton.Map(request, metadata=auth).run_id
        for ended in baton.StreamMapResults(StreamMapResultsRequest(run_id=run_id), metadata=auth):
            result = ended.result
            rows.writerow({"ticket": result.item, "error": result.error, **json.loads(result.structured or "{}")})


if __name__ == "__main__":
    main()
