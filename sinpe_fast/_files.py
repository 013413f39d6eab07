"""Write a file so that its name only ever holds a whole one."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO


def _check(target: Path, needed: int) -> None:
    if not target.parent.is_dir():
        raise OSError(errno.ENOENT, f"the folder {target.parent} does not exist; create it first")
    if target.exists() and not target.is_file():
        code = errno.EISDIR if target.is_dir() else errno.EINVAL
        raise OSError(code, "it is not a regular file; give a file's name")
    if target.exists() and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, "it is read-only; choose another name")
    disk = shutil.disk_usage(target.parent)
    if disk.total and needed > disk.free:  # some network and FUSE disks report no size
        raise OSError(errno.ENOSPC, f"it needs {needed} bytes, and the disk has {disk.free} free")


@contextlib.contextmanager
def replacing(path: Any, needed: int = 0) -> Iterator[BinaryIO]:
    """Yield a temporary file beside `path`, and rename it to `path` if all goes well."""
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"path must be a file name, got {path!r}")
    name = os.fsdecode(path)
    target = Path(os.path.realpath(name))  # a link stays a link
    partial = target.parent / f".{target.name[:32]}.{os.urandom(4).hex()}.partial"
    outcome = "nothing was written or replaced"
    try:
        if name.endswith((os.sep, "/")):
            raise OSError(errno.EISDIR, "it names a folder; give a file's name")
        _check(target, needed)
        with partial.open("xb") as file:
            if target.exists():
                with contextlib.suppress(OSError):  # not every file system has modes
                    shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        message = f"cannot write {name}: {error.strerror or error} ({outcome})"
        raise OSError(error.errno or errno.EIO, message) from error
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(outcome)
        raise
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
