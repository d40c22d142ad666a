"""Tell a lack of memory from other errors."""


def is_out_of_memory(error: BaseException) -> bool:
    """Whether Python, torch's allocator for the CPU, or a GPU has run out of memory."""
    is_of_a_gpu = type(error).__name__ == "OutOfMemoryError"
    return isinstance(error, MemoryError) or is_of_a_gpu or "allocate memory" in str(error)
