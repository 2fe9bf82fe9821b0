"""The checks behind `waybill doctor`: our installation, and what we assume about the gateway."""
