"""The mirrors of the gateway's action log and request log."""
