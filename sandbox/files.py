from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    """For its owner's eyes alone, and never half written."""
    draft = path.with_suffix(".draft")
    draft.touch(mode=0o600)
    draft.write_bytes(content)
    draft.replace(path)
