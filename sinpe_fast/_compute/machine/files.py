"""Write a file so that its name only ever holds a whole one."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from ..._inputs.checks import brief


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


def _open_unnamed(partial: Path) -> BinaryIO | None:
    """Return a file that vanishes with the process, however that ends, if the system has such."""
    if hasattr(os, "O_TMPFILE"):
        with contextlib.suppress(OSError):
            flags = os.O_TMPFILE | os.O_WRONLY
            with os.fdopen(os.open(partial.parent, flags, 0o600), "wb") as trial:
                _give_name(trial, partial)  # some sandboxes allow no links
            partial.unlink()
            return os.fdopen(os.open(partial.parent, flags, 0o666), "wb")
    return None


def _give_name(file: BinaryIO, path: Path) -> None:
    descriptors = os.open("/proc/self/fd", os.O_RDONLY)
    try:  # os.link follows the link in /proc only if it is given src_dir_fd
        os.link(str(file.fileno()), path, src_dir_fd=descriptors)
    finally:
        os.close(descriptors)


def _copy_access(earlier: Path, descriptor: int) -> None:
    """Give a new file an earlier one's owner, group and permissions, as far as is allowed."""
    if not earlier.exists() or not hasattr(os, "fchown"):
        return
    was = earlier.stat()
    for owner in (-1, was.st_uid):
        with contextlib.suppress(OSError):
            os.fchown(descriptor, owner, was.st_gid)
    with contextlib.suppress(OSError, AttributeError):  # without its ACL, a mode grants too much
        acl = "system.posix_acl_access"
        os.setxattr(descriptor, acl, os.getxattr(earlier, acl))
    mode = was.st_mode & 0o777  # new contents never inherit setuid or setgid
    if os.fstat(descriptor).st_gid != was.st_gid:  # another group gets no more than everyone
        mode &= 0o707 | mode << 3
    with contextlib.suppress(OSError):  # not every file system has modes
        os.fchmod(descriptor, mode)


@contextlib.contextmanager
def replacing(path: Any, needed: int = 0) -> Iterator[BinaryIO]:
    """Yield a temporary file beside `path`, and rename it to `path` if all goes well."""
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"path must be a file name, got {brief(path)}")
    name = os.fsdecode(path)
    target = Path(os.path.realpath(name))  # replace the file that a link points to, not the link
    partial = target.parent / f".{target.name[:32]}.{os.urandom(4).hex()}.partial"
    outcome = "nothing was written or replaced"
    try:
        if name.endswith((os.sep, "/")):
            raise OSError(errno.EISDIR, "it names a folder; give a file's name")
        _check(target, needed)
        unnamed = _open_unnamed(partial)
        with unnamed or partial.open("xb") as file:
            _copy_access(target, file.fileno())
            yield file
            file.flush()
            os.fsync(file.fileno())
            if unnamed:
                _give_name(file, partial)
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
