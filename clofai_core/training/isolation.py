"""How hard a task is on its own, which orders a benchmark as the paper's Table 1 does."""

from clofai_core.data.benchmark import Benchmark, Task
from clofai_core.devices import resolve_device
from clofai_core.runs.config import build_model, make_config
from clofai_core.strategies.base import Strategy
from clofai_core.training.feed import Feed
from clofai_core.training.learner import Learner
from clofai_core.training.measures import recalls
from clofai_core.training.seeds import seeded


def isolated_accuracy(task: Task, device: str = "auto") -> float:
    """Test accuracy of the small CNN after learning `task` alone. No run is stored."""
    config = make_config(model="small_cnn", epochs=5, batch_size=32, learning_rate=1e-3, device=device)
    benchmark = Benchmark(task.name, [task])
    with seeded(config.seed, 0, "isolation"):
        model = build_model(config, benchmark.size)
        feed = Feed(benchmark, config, model.to(resolve_device(config.device)))
        learner = Learner(model=model, config=config, feed=feed, strategy=Strategy({}))
        learner.begin(0)
        learner.learn([])
    return recalls([model.logits_of(feed.tests[0]).numpy()], [task.test.labels])["accuracy"][0]
