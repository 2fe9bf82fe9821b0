"""The mirror's job done by dlt: its REST source, merged on id, through its COPY loader."""

import os
from pathlib import Path

import dlt
from dlt.sources.rest_api import rest_api_source

os.environ |= {
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "DLT_PROJECT_DIR": str(Path(__file__).parent),
    "RUNTIME__LOG_LEVEL": "ERROR",
    "NORMALIZE__DATA_WRITER__DISABLE_COMPRESSION": "true",
    "DATA_WRITER__DISABLE_COMPRESSION": "true",
    "DATA_WRITER__BUFFER_MAX_ITEMS": "20000",
}
client = {
    "base_url": os.environ["GATEWAY_URL"],
    "auth": {"token": os.environ["BO_OIDC_ACCESS_TOKEN"]},
    "paginator": {"type": "cursor", "cursor_path": "next_cursor", "cursor_param": "cursor"},
}
deliveries = {
    "name": "deliveries",
    "primary_key": "id",
    "write_disposition": "merge",
    "endpoint": {
        "path": "/v1/bo/webhooks/whep_A/deliveries",
        "params": {"limit": 50},
        "data_selector": "data",
    },
}
pipeline = dlt.pipeline(
    "peer",
    destination=dlt.destinations.postgres(os.environ["DATABASE_URL"]),
    pipelines_dir=os.environ["WAYBILL_DATA_DIR"],
)
pipeline.run(
    rest_api_source({"client": client, "resources": [deliveries]}), loader_file_format="csv"
)
