"""From a source's files to a listing of its images."""

from collections.abc import Sequence

from clofai_core.data.files import File, in_natural_order
from clofai_core.data.layouts import read_layout
from clofai_core.data.listing import Listing
from clofai_core.data.parquet import read_parquet
from clofai_core.progress import Progress, silent


def read_listing(
    files: Sequence[File], name: str, layout: str = "", split_seed: int = 0, progress: Progress = silent
) -> Listing:
    files = in_natural_order(files)
    tables = [file for file in files if file.suffix == ".parquet"]
    return read_parquet(tables) if tables else read_layout(files, name)
