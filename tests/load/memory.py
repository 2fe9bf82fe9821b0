import resource

MEGABYTE = 1024 * 1024


def cap(megabytes):
    """For `preexec_fn`. Past it, the child gets a MemoryError."""
    limit = megabytes * MEGABYTE
    return lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
