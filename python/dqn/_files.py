"""Writing the files that users ask for."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from dqn.errors import InputError


@contextlib.contextmanager
def staged(out: Path, *suffixes: str) -> Iterator[Path]:
    """Gives a path in a scratch folder. If all goes well, that file takes the place of `out`."""
    if out.suffix.lower() not in suffixes:
        raise InputError(f"{out} must end in {' or '.join(suffixes)}")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        if out.is_dir():
            raise IsADirectoryError("it is a folder")
        scratch = tempfile.TemporaryDirectory(prefix=".dqn-", dir=out.parent.absolute())
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror or error}") from None
    with scratch as folder:
        path = Path(folder, "out" + out.suffix.lower())
        yield path
        path.replace(out)
