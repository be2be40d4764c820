"""Record the demo sweeps that the Tour, Trade-off and Why EWC fails pages show at first launch.

    python scripts/record_sweeps.py

Runs that are already in the store are reused. Only events and diagnoses are kept, never weights.
"""

import shutil

from clofai_core import api
from clofai_core.analysis.dials import dials_of
from clofai_core.cli.terminal import working
from clofai_core.runs.recorded import RECORDED
from clofai_core.runs.store import find_run

SEEDS = 3
DIAGNOSED = (("naive", None), ("ewc", 1e4))


def main() -> None:
    results = []
    with working() as progress:
        for strategy in ("ewc", "replay"):
            dial = dials_of(strategy)[0]
            results += api.sweep("demo", strategy=strategy, grid={dial.key: dial.dial}, seeds=SEEDS, progress=progress)
        results += api.sweep("demo", grid={"strategy": ["naive", "cumulative"]}, seeds=SEEDS, progress=progress)
        if failed := [result["error"] for result in results if "error" in result]:
            raise SystemExit(failed[0])
        shutil.rmtree(RECORDED, ignore_errors=True)
        for result in results:
            run, config = find_run(result["run"]), result["config"]
            dial_value = config.get("ewc_lambda", config.get("memory_per_task"))
            name = config["strategy"] + ("" if dial_value is None else f"-{dial_value:g}")
            if config["seed"] == results[0]["config"]["seed"] and (config["strategy"], dial_value) in DIAGNOSED:
                api.diagnose(run, progress)
            weights = shutil.ignore_patterns("*.safetensors", "label.json", "robustness.json")
            shutil.copytree(run.folder, RECORDED / f"recorded-{name}-seed{config['seed']}", ignore=weights)


if __name__ == "__main__":
    main()
