"""Rebuild the ready detector and its model card from a list of sources.

    python -m scripts.ready CLONES

CLONES holds a git clone of each listed repository, as OWNER/NAME; bare ones will do. An interrupted build goes on
where it stopped.
"""

import argparse
import sys
from pathlib import Path

from clofai_core.errors import ClofaiError
from clofai_core.home import home_folder
from scripts.ready.card import model_card
from scripts.ready.figures import Answers
from scripts.ready.fitting import fit_detector
from scripts.ready.sources import read_sources
from scripts.ready.table import Table, read_table

HERE = Path(__file__).resolve().parent


def build(table: Table, out: Path) -> None:
    """Test the recipe on repositories that it has not seen, and then follow it with all of them."""
    testing = table.each("for_testing")
    tested = Answers.predicted(fit_detector(table.where(~testing))[0], table.where(testing))
    detector, fitted, logits = fit_detector(table)
    detector.record.about = {
        "verdicts": {
            "on": "from repositories that were held out of fitting and tuning to test its recipe",
            "reals": tested.counts("real"),
            "fakes": tested.counts("fake"),
        },
        "held_out_basis": "Images that were kept out of the fit, from repositories that were in it.",
    }
    card = model_card(detector, table.sources, tested, Answers.from_logits(detector, fitted, logits))
    out.mkdir(parents=True, exist_ok=True)
    detector.save(out / "detector.safetensors")
    (out / "README.md").write_text(card, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--sources", type=Path, default=HERE / "sources.json")
    parser.add_argument("--work", type=Path, help="where features are kept; by default, in the home folder")
    parser.add_argument("--out", type=Path, default=HERE.parents[1] / "clofai_core" / "assets" / "ready")
    given = parser.parse_args()
    try:
        work = given.work or home_folder("ready-features")
        work.mkdir(parents=True, exist_ok=True)
        build(read_table(read_sources(given.sources), given.clones, work), given.out)
    except ClofaiError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
