"""A store in a directory, for the workers of one machine."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from .._plumbing import clock
from .._plumbing.errors import PolicyError, log
from .._plumbing.files import create, replace_whole
from . import _stores
from ._snapshot import FORMAT_VERSION
from ._stores import Held, Store, Stored


class DirectoryStore(Store):
    """Its files take the directory's owner and permissions, so that root's `build` does not shut the workers out."""

    def __init__(self, directory: "os.PathLike[str]") -> None:
        self._directory = Path(directory).absolute()
        if self._directory.exists() and not self._directory.is_dir():
            raise PolicyError(f"store: {self._directory} is a file; give a directory")

    def _access(self) -> os.stat_result:
        for folder in reversed([self._directory, *self._directory.parents]):
            if not folder.exists():
                folder.mkdir(exist_ok=True)
                with suppress(OSError, AttributeError):  # Only root may, and Windows has no owners.
                    parent = folder.parent.stat()
                    os.chown(folder, parent.st_uid, parent.st_gid, follow_symlinks=False)
        return self._directory.stat()

    def _put(self, path: Path, data: bytes) -> None:
        replace_whole([(path, data, self._access())])

    def _ensure(self, path: Path) -> Path:
        if path.exists() and not os.access(path, os.W_OK):
            path.unlink(missing_ok=True)  # Another user has left it.
        with suppress(FileExistsError):
            create(path, self._access()).close()
        return path

    def __str__(self) -> str:
        return str(self._directory)

    def _snapshot(self, key: str) -> Path:
        return self._directory / f"sitemap-{key}.v{FORMAT_VERSION}.zip"

    def _refresh_mark(self, source: str) -> Path:
        return self._directory / (f"refreshed-{source}.v1" if source else "refreshed.v1")

    def read(self, key: str, known_stamp: object = None) -> Stored:
        with suppress(FileNotFoundError), open(self._snapshot(key), "rb") as file:
            status = os.fstat(file.fileno())
            stamp = status.st_ino, status.st_mtime_ns, status.st_size
            return Stored(stamp, None if stamp == known_stamp else file.read())
        return Stored()

    def write(self, key: str, data: bytes) -> None:
        self._put(self._snapshot(key), data)

    def note_latest(self, site: str, key: str) -> None:
        self._put(self._directory / f"latest-{site}.v1", key.encode())

    def latest(self, site: str) -> str | None:
        with suppress(FileNotFoundError):
            return (self._directory / f"latest-{site}.v1").read_text("ascii", "replace")
        return None

    def note_refresh(self, source: str, when: float) -> float:
        # Only a file's owner may set its time, so the mark is made anew.
        mark = self._refresh_mark(source)
        fresh = self._ensure(mark.with_name(f".{mark.name}.{token_hex(4)}.partial"))
        os.utime(fresh, (when, when))
        stored = _modified(fresh)
        os.replace(fresh, mark)
        return stored

    def refreshed(self, sources: Iterable[str]) -> dict[str, float]:
        return {source: _modified(self._refresh_mark(source)) for source in sources}

    def put_unsent(self, key: str, name: str, batch: bytes | None) -> None:
        if batch is None:
            (self._directory / f"unsent-{key}-{name}.v1.gz").unlink(missing_ok=True)
        else:
            self._put(self._directory / f"unsent-{key}-{name}.v1.gz", batch)

    def list_unsent(self, key: str) -> list[str]:
        paths = self._directory.glob(f"unsent-{key}-*.v1.gz")
        return sorted(path.name.removeprefix(f"unsent-{key}-").removesuffix(".v1.gz") for path in paths)

    def get_unsent(self, key: str, name: str) -> bytes:
        return (self._directory / f"unsent-{key}-{name}.v1.gz").read_bytes()

    def _try_lock(self, key: str, waiting_since: float) -> Held | None:
        from filelock import FileLock, Timeout

        path = self._ensure(self._directory / f"sitemap-{key}.lock")
        lock = FileLock(path, mode=self._access().st_mode & 0o666, thread_local=False)
        # Its time is the holder's last sign of life. Those who wait would change that of the lock's own file.
        mark = self._directory / f"alive-{key}.v1"

        def show_life() -> None:
            with suppress(OSError):
                self._ensure(mark).touch()

        def release() -> None:
            with suppress(OSError):
                mark.unlink()
            lock.release()

        try:
            lock.acquire(blocking=False)
        except Timeout:
            # A process that is frozen as a whole can neither show life nor let go.
            if clock.now() - max(_modified(mark), waiting_since) < _stores.HANG_SECONDS:
                return None
            log.warning(
                "The process that holds %s has made no progress for %g s. Going on without it.",
                lock.lock_file,
                _stores.HANG_SECONDS,
            )
            return Held()
        show_life()
        return Held(show_life, release)


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return 0
