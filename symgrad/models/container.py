"""The outside of a model file: safetensors with a version and a checksum."""

import hashlib
import json
import os
from collections.abc import Mapping

import numpy as np
import safetensors
import safetensors.numpy

from symgrad.files import replacing

FORMAT = "symgrad"
VERSION = 2

Path = str | os.PathLike[str]


def write(path: Path, metadata: Mapping[str, str], arrays: Mapping[str, np.ndarray]) -> None:
    # safetensors writes an array's memory as it lies, whatever its strides.
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    metadata = {**metadata, "format": FORMAT, "version": str(VERSION)}
    contents = safetensors.numpy.save(arrays, {**metadata, "sha256": checksum(metadata, arrays)})
    # safetensors orders the metadata by chance, and equal models should be equal files. The data start on 8 bytes.
    end = 8 + int.from_bytes(contents[:8], "little")
    header = json.dumps(json.loads(contents[8:end]), sort_keys=True, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    with replacing(path) as draft:
        draft.write_bytes(len(header).to_bytes(8, "little") + header + memoryview(contents)[end:])


def read(path: Path) -> tuple[dict[str, str], dict[str, np.ndarray]]:
    """The metadata and arrays of a whole, unchanged model file of a version that this code knows."""
    # Python's errors for a missing file or a folder name the path, and those of safetensors do not.
    open(path, "rb").close()
    try:
        with safetensors.safe_open(os.fspath(path), "numpy") as file:
            metadata = dict(file.metadata() or {})
            _check_version(path, metadata)
            names = file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
    except (safetensors.SafetensorError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is damaged, or is not a symgrad model file ({error})") from None
    if metadata.pop("sha256", None) != checksum(metadata, arrays):
        raise ValueError(f"{path} is damaged: its contents do not match its checksum")
    return metadata, arrays


def holds_model(path: Path) -> bool:
    """Whether the file says that it is a model, of any version."""
    try:
        with safetensors.safe_open(os.fspath(path), "numpy") as file:
            return (file.metadata() or {}).get("format") == FORMAT
    except safetensors.SafetensorError:
        return False


def _check_version(path: Path, metadata: Mapping[str, str]) -> None:
    if metadata.get("format") != FORMAT:
        raise ValueError(f"{path} is a safetensors file, but not a symgrad model")
    version = metadata.get("version", "")
    if not (version.isdecimal() and len(version) < 10 and int(version) >= 1):
        raise ValueError(f"{path} is damaged: it has no format version")
    if int(version) > VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this symgrad reads up to {VERSION}: install a newer symgrad"
        )


def checksum(metadata: Mapping[str, str], arrays: Mapping[str, np.ndarray]) -> str:
    layout = {name: [array.dtype.name, array.shape] for name, array in arrays.items()}
    digest = hashlib.sha256(json.dumps([metadata, layout], sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()
