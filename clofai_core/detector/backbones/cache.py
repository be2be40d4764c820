"""A frozen backbone's features, computed once for an image and kept on disk for all runs.

SQLite makes it safe under a kill and under several writers. Past the limit, the oldest features go first. A cache
that cannot be read or written is only slower.
"""

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

import numpy as np

from clofai_core.home import home_folder

LIMIT = 4 * 10**9  # bytes


class FeatureCache:
    """`identity` names the backbone and whatever else decides its features. A key is a digest of an image's pixels."""

    def __init__(self, identity: str, width: int) -> None:
        self.prefix, self.width = hashlib.sha256(identity.encode()).digest()[:12], width

    def read(self, keys: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
        """float32 [N, D], and the rows that are still to be computed."""
        features, found = np.zeros((len(keys), self.width), np.float32), np.zeros(len(keys), bool)
        with _transaction() as database:
            for row, key in enumerate(keys):
                stored = database.execute("SELECT value FROM features WHERE key = ?", [self.prefix + key]).fetchone()
                if stored and len(stored[0]) == features[row].nbytes:
                    features[row], found[row] = np.frombuffer(stored[0], np.float32), True
        return features, np.flatnonzero(~found)

    def write(self, keys: Sequence[bytes], features: np.ndarray) -> None:
        rows = ((self.prefix + key, row.tobytes()) for key, row in zip(keys, features, strict=True))
        with _transaction() as database:
            database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)
            oldest = "DELETE FROM features WHERE rowid IN (SELECT rowid FROM features ORDER BY rowid LIMIT 64)"
            while database.execute(_USED).fetchone()[0] > LIMIT and database.execute(oldest).rowcount:
                pass


_USED = (
    "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)


@contextmanager
def _transaction() -> Iterator[sqlite3.Connection]:
    path = home_folder("features") / "features.sqlite"
    with closing(sqlite3.connect(path, timeout=30)) as database:
        with suppress(sqlite3.DatabaseError):  # the block's own statements then fail in the same way
            database.execute("CREATE TABLE IF NOT EXISTS features (key BLOB UNIQUE, value BLOB)")
        try:
            with database:
                yield database
        except sqlite3.OperationalError:  # full, read-only, or locked for too long
            pass
        except sqlite3.DatabaseError:  # damaged
            database.close()
            path.unlink(missing_ok=True)
