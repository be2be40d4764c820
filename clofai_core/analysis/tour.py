"""The guided tour. Every figure in its sentences is read from the recorded runs."""

from dataclasses import dataclass, replace

from clofai_core.analysis.history import History, Overview, overview
from clofai_core.analysis.tables import fisher_table
from clofai_core.runs.recorded import recorded_runs


@dataclass(frozen=True)
class Step:
    title: str
    text: str  # Markdown
    run: Overview
    shows_weights: bool = False


def _recorded(strategy: str, **options: float) -> Overview:
    """The first seed's run."""
    matches = [
        run
        for run in recorded_runs()
        if run.config.strategy == strategy and options.items() <= run.config.flat().items()
    ]
    return overview(min(matches, key=lambda run: run.config.seed), steps=True)


def tour_steps() -> list[Step]:
    naive = _recorded("naive")
    ewc, replay = _recorded("ewc", ewc_lambda=1e4), _recorded("replay", memory_per_task=256)
    first_task = [event for event in naive.run.events() if event["stage"] == 0]
    matrix = 100 * naive.history.matrix
    lost = int((matrix.diagonal() - matrix[-1]).argmax())
    drift = fisher_table(naive.history, 0).head(10)["Change %"].abs().max()

    def change(run: Overview, metric: str) -> str:
        return f"**{100 * naive.history.metrics[metric]:.1f}** to **{100 * run.history.metrics[metric]:.1f}**"

    return [
        Step(
            "Learn",
            f"A small network learns to tell real photos from one generator's images, and gets "
            f"**{matrix[0, 0]:.0f}%** right. It is also tested on the generators still to come, in brackets, "
            f"where it averages **{matrix[0, 1:].mean():.0f}%**. Guessing would get 50%.",
            replace(naive, history=History.of(first_task)),
        ),
        Step(
            "Forget",
            "Now it learns the other generators in turn, seeing only the newest one's images. Read down the "
            f"column of {naive.history.tasks[lost]}: **{matrix[lost, lost]:.0f}%** when just learned, "
            f"**{matrix[-1, lost]:.0f}%** at the end. That is catastrophic forgetting.",
            naive,
        ),
        Step(
            "See what moved",
            "Fisher information measures how much a task depends on each weight. These ten mattered most to "
            f"the first task, and later training moved them by up to **{drift:.0f}%**. Nothing held them in place.",
            naive,
            shows_weights=True,
        ),
        Step(
            "Stiffen",
            "EWC ties each weight to its old value, the important ones hardest. With λ = 10,000, forgetting goes "
            f"from {change(ewc, 'forgetting')} points. The price is plasticity: accuracy on each new task goes "
            f"from {change(ewc, 'plasticity')}%.",
            ewc,
        ),
        Step(
            "Replay",
            "Replay keeps 256 images of each task and mixes them into later training. Forgetting goes from "
            f"{change(replay, 'forgetting')} points and average accuracy from {change(replay, 'accuracy')}%. "
            "The price is storing old images.",
            replay,
        ),
    ]
