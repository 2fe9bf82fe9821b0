from pathlib import Path


def write_private_file(path: Path, content: bytes) -> None:
    """Writes a file atomically, readable only by its owner."""
    draft = path.with_suffix(".draft")
    draft.touch(mode=0o600)
    draft.write_bytes(content)
    draft.replace(path)
