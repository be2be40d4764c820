"""The observer that makes a detector of a trained network: it calibrates it, and notes what it has seen.

All of that is fitted on training images. The test images serve only to report how well it went.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor

from clofai_core.data.benchmark import FAKE, REAL
from clofai_core.data.edits import edited
from clofai_core.detector.calibration import UNLIMITED, fit_calibration
from clofai_core.detector.detector import Detector, Predictions
from clofai_core.training.features import chunks
from clofai_core.training.learner import TaskLearner
from clofai_core.training.measures import calibration_error
from clofai_core.training.seeds import balanced_sample, seeded

FAMILIAR_IMAGES = 2000  # of a task, from which novelty learns what is familiar
HELD_OUT_IMAGES = 64  # of each task's test images, whose features travel with the detector
FALSE_FAKES = 0.05  # of edited reals that may be called fake
EDITED_IMAGES = 100
BINS = 20


class Calibrator:
    def __init__(self, learner: TaskLearner, detector: Detector) -> None:
        self.learner, self.detector, self.feed = learner, detector, learner.feed

    def after_stage(self, tests: Sequence[Predictions]) -> dict[str, Any]:
        stage = self.learner.stage
        with seeded(self.feed.config.seed, stage, "calibration"):
            self._note_task(stage)
            self._calibrate(stage)
        self._hold_out(tests[: stage + 1])
        return self._report(tests[: stage + 1])

    def _note_task(self, stage: int) -> None:
        feed, rows = self.feed, self.feed.trained(stage)
        task = feed.benchmark.tasks[stage]
        sides = replace(feed.benchmark, tasks=[task]).source_sides
        self.detector.note_source(task.name, *feed.sample(stage, rows, FAMILIAR_IMAGES, "familiar"), sides)
        for part in chunks(task.train, len(rows), 2**24):
            self.detector.note_training_images(task.train.take(rows[part]))

    def _calibrate(self, stage: int) -> None:
        """On held-back images; where there are none, on a sample of those trained on."""
        detector, feed, network = self.detector, self.feed, self.detector.network
        unseen = len(feed.held_back(stage)) > 0
        among, count = (feed.held_back(stage), 2000) if unseen else (feed.trained(stage), 256)
        images, lesson = feed.sample(stage, among, count, "calibration")
        answers = detector.predict(images, inputs=lesson.features if network.frozen else images)
        rows = detector.held_back
        if not network.frozen:  # earlier tasks' features are out of date, and their images are gone
            rows.clear()
        rows.add(answers.features, lesson.labels, stage, lesson.degraded, answers.tile_novelty())
        logits = network.logits_of_features(rows.features.float())
        columns = logits.numpy(), rows.labels.numpy(), rows.degraded.numpy(), rows.novelty.numpy()
        fitted = fit_calibration(*columns, least_limits=detector.novelty.least_limits, unseen=unseen)
        detector.record.calibration = fitted
        if detector.novelty.fears_edits:
            limit = min(fitted.fake_novelty_limit, self._limit_from_edits(images[lesson.labels == REAL]))
            detector.record.calibration = msgspec.structs.replace(fitted, fake_novelty_limit=round(limit, 4))

    def _limit_from_edits(self, reals: Tensor) -> float:
        """The novelty under which few reals are called fake after any one kind of edit."""
        calibration, limits = self.detector.record.calibration, [UNLIMITED]
        for images in edited(reals[:EDITED_IMAGES].numpy(), int(torch.randint(2**31, ()))):
            answers = self.detector.predict(torch.from_numpy(images))
            accused = calibration.p_fake(answers.logits) >= calibration.fake_from
            novelty = np.where(accused, answers.tile_novelty().nan_to_num(UNLIMITED).numpy(), UNLIMITED)
            limits.append(float(np.sort(novelty)[int(FALSE_FAKES * len(novelty))]))
        return min(limits)

    def _hold_out(self, tests: Sequence[Predictions]) -> None:
        rows = self.detector.held_out
        rows.clear()
        for stage, (task, answers) in enumerate(zip(self.feed.benchmark.tasks, tests, strict=False)):
            index = balanced_sample(task.test.labels, HELD_OUT_IMAGES, 0)
            labels, nothing = torch.from_numpy(task.test.labels[index]), torch.zeros(len(index))
            rows.add(answers.features[index], labels, stage, nothing, nothing)

    def _report(self, tests: Sequence[Predictions]) -> dict[str, Any]:
        calibration = self.detector.record.calibration
        labels = [task.test.labels for task in self.feed.benchmark.tasks[: len(tests)]]
        p_fake, truth = calibration.p_fake(np.concatenate([test.logits for test in tests])), np.concatenate(labels)
        report = {
            "slope": calibration.slope,
            "novelty_limits": {"real": calibration.novelty_limit, "fake": calibration.fake_novelty_limit},
            "calibration_error": calibration_error(p_fake, truth),
            "histogram": [np.histogram(p_fake[truth == kind], BINS, (0, 1))[0].tolist() for kind in (REAL, FAKE)],
        }
        named = [(n, kind) for test, kind in zip(tests, labels, strict=True) if (n := test.generators()) is not None]
        if named:
            report["confusion"] = [np.bincount(n[kind == FAKE], minlength=len(tests)).tolist() for n, kind in named]
        return report
