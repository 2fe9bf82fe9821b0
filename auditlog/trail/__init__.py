"""The audit trail: its hash chain, its signed checkpoints and their verification."""
