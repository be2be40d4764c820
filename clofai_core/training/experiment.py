"""The one loop: learn each task, test on all of them, store a checkpoint."""

from typing import Any

import numpy as np
import torch

from clofai_core.data.benchmark import Benchmark
from clofai_core.detector.familiarity import Familiarity
from clofai_core.detector.weights import load_weights
from clofai_core.devices import describe_device, prepare_device
from clofai_core.progress import Progress
from clofai_core.runs.events import Event, EventLog
from clofai_core.runs.store import Run
from clofai_core.strategies.registry import declaration_of, strategy_class
from clofai_core.training.calibration import calibrate
from clofai_core.training.checkpoints import load_checkpoint, save_checkpoint
from clofai_core.training.feed import Feed
from clofai_core.training.first_stage import FirstStage
from clofai_core.training.fisher_table import top_parameters
from clofai_core.training.learner import Learner, first_model
from clofai_core.training.measures import auc, recalls
from clofai_core.training.monitor import Monitor
from clofai_core.training.seeds import seeded


class Experiment:
    """Takes a run from its last finished stage to the end of `benchmark`."""

    def __init__(self, run: Run, benchmark: Benchmark, device: torch.device, progress: Progress) -> None:
        self.run, self.benchmark, self.progress = run, benchmark, progress
        self.config = config = run.config
        self.log = EventLog(run.log)
        self.finished = run.stages()
        run.check_unchanged(benchmark)
        prepare_device(device)
        self.model = first_model(config, benchmark.size).to(device)
        self.feed = Feed(benchmark, config, self.model)
        strategy = strategy_class(config.strategy)(config.options)
        self.learner = Learner(model=self.model, config=config, feed=self.feed, strategy=strategy)
        self.familiarity = Familiarity(self.model)
        self.closed_form = declaration_of(config.strategy).closed_form
        self.monitor = Monitor(self.learner, self.log, self.finished, self._heartbeat)

    def carry_out(self, first_stage: FirstStage | None = None) -> None:
        benchmark, done = self.benchmark, len(self.finished)
        earlier = [self._retest(event) for event in self.finished]
        if done:
            load_checkpoint(self.run, done - 1, self.learner, self.familiarity)
        device = describe_device(self.model.device)
        self.log.write("start", stage=done, device=device, data=describe(benchmark), retested=earlier)
        if not done:
            self.progress("Preparing the model", 0)
            with seeded(self.config.seed, 0, "prepare"):
                reals = self.feed.first_reals()
                self.model.prepare(reals)
                self.familiarity.prepare(reals)
        for stage in range(done, len(benchmark.tasks)):
            self._heartbeat(stage, 0)
            self.learner.begin(stage)
            if self.closed_form:
                self.monitor.solving()
            elif first_stage and stage == 0 and not self.learner.strategy.acts_on_first_task:
                first_stage.share(self.run, self.learner, self.monitor, self._learn)
            else:
                self._learn()
            self._finish(stage)

    def _learn(self) -> None:
        with seeded(self.config.seed, self.learner.stage, "training"):
            self.learner.learn([self.monitor])

    def _finish(self, stage: int) -> None:
        learner, monitor = self.learner, self.monitor
        with seeded(self.config.seed, stage, "consolidation"):
            learner.strategy.consolidate(learner)
        logits = self._logits()
        monitor.check_finite(float(sum(z.sum() for z in logits)))
        monitor.probe(logits)
        fisher = [] if self.closed_form else top_parameters(self.model, learner.fisher(), self.config.fisher_top)
        monitor.watch(fisher)
        with seeded(self.config.seed, stage, "calibration"):
            calibration = calibrate(learner, self.familiarity, logits)
        save_checkpoint(self.run, learner, self.familiarity)
        # This event commits the stage: until it is on disk, resuming starts from the stage before.
        self.log.write(
            "stage",
            stage=stage,
            step=monitor.step,
            seconds=monitor.seconds,
            **self._row(logits),
            **calibration,
            bytes_kept=learner.strategy.bytes_kept(learner),
            fisher=fisher,
        )
        self.run.drop_resume_state(stage - 1)

    def _logits(self) -> list[np.ndarray]:
        return [self.model.logits_of(inputs).numpy() for inputs in self.feed.tests]

    def _row(self, logits: list[np.ndarray]) -> dict[str, Any]:
        labels = [task.test.labels for task in self.benchmark.tasks]
        return {**recalls(logits, labels), "auc": list(map(auc, logits, labels))}

    def _retest(self, event: Event) -> dict[str, Any]:
        """A finished stage's row, made anew if tasks have been added since."""
        if len(event["accuracy"]) == len(self.benchmark.tasks):
            return {}
        load_weights(self.model, self.run.weights(event["stage"]))
        return self._row(self._logits())

    def _heartbeat(self, stage: int, share: float) -> None:
        tasks = self.benchmark.tasks
        self.progress(f"Learning {tasks[stage].name}", (stage + share) / len(tasks))


def describe(benchmark: Benchmark) -> dict[str, Any]:
    return {
        "name": benchmark.name,
        "fingerprint": benchmark.fingerprint,
        "size": benchmark.size,
        "fit": benchmark.fit,
        "source_sides": benchmark.source_sides,
        "notes": list(benchmark.notes),
        "skipped": list(benchmark.skipped),
        "tasks": [task.name for task in benchmark.tasks],
        "fingerprints": [task.fingerprint for task in benchmark.tasks],
        "test_counts": [np.bincount(task.test.labels).tolist() for task in benchmark.tasks],
    }
