"""Reading pickled arrays without running what a pickle may ask to run."""

import pickle
from typing import IO, Any

import numpy as np


def _dtype(name: str, *_: object) -> np.dtype:
    dtype = np.dtype(name)
    if dtype.kind not in "buifSU":
        raise pickle.UnpicklingError(f"it holds an array of {dtype}, which is not admitted")
    return dtype.newbyteorder("=")  # a copy, since the pickle goes on to set its state


def _from_buffer(content: bytes, dtype: np.dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    return np.frombuffer(content, dtype).reshape(shape, order=order)


# Stand-ins for the names in NumPy's pickles, which can do less than the real ones.
ADMITTED: dict[tuple[str, str], object] = {
    ("numpy", "ndarray"): None,  # only ever an argument of _reconstruct
    ("numpy", "dtype"): _dtype,
    ("numpy._core.multiarray", "_reconstruct"): lambda *_: np.empty(0, np.int8),
    ("numpy._core.multiarray", "scalar"): lambda dtype, content: np.frombuffer(content, dtype)[0],
    ("numpy._core.numeric", "_frombuffer"): _from_buffer,
    ("_codecs", "encode"): lambda text, _: text.encode("latin1"),  # bytes, in protocol 2
}


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = (module.replace("numpy.core", "numpy._core"), name)
        if key not in ADMITTED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}; only arrays are admitted")
        return ADMITTED[key]


def load_arrays(stream: IO[bytes]) -> dict[str, Any]:
    """A pickled dict of arrays and plain values, written by Python 2 or 3."""
    content = _ArrayUnpickler(stream, encoding="bytes").load()
    if not isinstance(content, dict):
        raise ValueError(f"it holds a {type(content).__name__}, not a dict of arrays")
    return {key.decode() if isinstance(key, bytes) else key: v for key, v in content.items()}
