"""The file of a saved model: a zip of JSON and arrays, as docs/saving.md describes it."""

import hashlib
import io
import json
import math
import os
import shutil
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from kertile._io.record import FORMAT, RecordError, check_format

_MANIFEST, _MODEL = "manifest.json", "model.json"
# What zipfile, json and NumPy raise for bytes that make no sense.
_DAMAGE = (
    zipfile.BadZipFile,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a new file, which takes the place of `path` only once it is whole and on the disk."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: its folder does not exist.")
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.chmod(0o600)  # Windows deletes no file that is read-only.
        draft.unlink(missing_ok=True)


def write_archive(path: str | os.PathLike[str], record: Any) -> None:
    """The same record always gives the same bytes."""
    digests: dict[str, str] = {}
    with _replacing(Path(path).resolve()) as file, zipfile.ZipFile(file, "w") as archive:

        def add(name: str, content: bytes) -> None:
            digests[name] = hashlib.sha256(content).hexdigest()
            member = zipfile.ZipInfo(name)
            member.create_system = 3  # Unix, on Windows too.
            archive.writestr(member, content)

        def plain(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: plain(part) for name, part in value.items()}
            if isinstance(value, list):
                return [plain(part) for part in value]
            if isinstance(value, float) and not math.isfinite(value):
                return {"$float": str(value)}
            if isinstance(value, np.ndarray):
                np.save(buffer := io.BytesIO(), value, allow_pickle=False)
                add(name := f"arrays/{len(digests)}.npy", buffer.getvalue())
                return {"$array": name}
            return value

        add(_MODEL, json.dumps(plain(record), indent=1, allow_nan=False).encode())
        add(_MANIFEST, json.dumps({"format": FORMAT, "sha256": digests}, indent=1).encode())


def _parse_array(content: bytes) -> NDArray[Any]:
    """`np.load` would first allocate whatever size the header claims."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biuf":
        raise RecordError(f"an array holds {dtype}, not numbers")
    values = np.frombuffer(content, dtype, offset=stream.tell())
    return values.reshape(shape, order="F" if is_fortran else "C").copy(order="K")


def _open(file: BinaryIO) -> zipfile.ZipFile:
    """Members are stored as they are, so reading them all takes no more memory than the file."""
    archive = zipfile.ZipFile(file)
    members = archive.infolist()
    if _MANIFEST not in archive.namelist():
        raise RecordError(f"it has no {_MANIFEST}")
    if any(member.compress_type != zipfile.ZIP_STORED for member in members):
        raise RecordError("it has been compressed, and could unpack to any size")
    if sum(max(m.file_size, m.compress_size) for m in members) > os.fstat(file.fileno()).st_size:
        raise RecordError("its members claim to be larger than the file")
    return archive


def _read_record(archive: zipfile.ZipFile, manifest: dict[str, Any]) -> Any:
    unread = dict(manifest["sha256"])
    if manifest["format"] != FORMAT or sorted(archive.namelist()) != sorted([*unread, _MANIFEST]):
        raise RecordError("it does not match its manifest")

    def read(name: str) -> bytes:
        content = archive.read(name)
        if hashlib.sha256(content).hexdigest() != unread.pop(name, None):
            raise RecordError(f"{name} does not match its checksum")
        return content

    def resolve(entry: dict[str, Any]) -> Any:
        if "$array" in entry:
            return _parse_array(read(entry["$array"]))
        return float(entry["$float"]) if "$float" in entry else entry

    return json.loads(read(_MODEL), object_hook=resolve)


@contextmanager
def _blaming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise ValueError(
            f"{os.fspath(path)} is not a model as kertile's save wrote it: {error}. It may have "
            "been cut off or altered. If it is a pickle that you trust, load it with pickle."
        ) from error


def read_archive(path: str | os.PathLike[str], build: Callable[[Any], Any]) -> Any:
    """Return `build(record)`. Whatever is wrong with the file's contents is a ValueError."""
    with Path(path).open("rb") as file:
        with _blaming(path):
            archive = _open(file)
            manifest = json.loads(archive.read(_MANIFEST))
            number = int(manifest["format"])
        check_format(number)
        with _blaming(path):
            return build(_read_record(archive, manifest))
