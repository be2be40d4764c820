"""How hard a task is on its own, which orders a benchmark as the paper's Table 1 does."""

from clofai_core.data.benchmark import Benchmark, Task
from clofai_core.devices import computing_on, resolve_device
from clofai_core.runs.config import make_config
from clofai_core.strategies.base import Strategy
from clofai_core.training.feed import Feed
from clofai_core.training.gradient_learner import GradientLearner
from clofai_core.training.learner import first_detector
from clofai_core.training.measures import recalls
from clofai_core.training.seeds import seeded


def isolated_accuracy(task: Task, device: str = "auto") -> float:
    """Test accuracy of the small CNN after learning `task` alone. No run is stored."""
    config = make_config(model="small_cnn", epochs=5, batch_size=32, learning_rate=1e-3, device=device)
    benchmark = Benchmark(task.name, [task])
    with computing_on(target := resolve_device(config.device)), seeded(config.seed, 0, "isolation"):
        model = first_detector(config, benchmark.size).network.to(target)
        feed = Feed(benchmark, config, model)
        learner = GradientLearner(feed=feed, strategy=Strategy({}))
        learner.begin(0)
        learner.learn([])
    return recalls([model.logits_of(feed.tests[0]).numpy()], [task.test.labels])["accuracy"][0]
