"""Ways of looking at a benchmark."""

import random

import numpy as np
import streamlit as st

from clofai_core import api
from clofai_core.analysis import pictures
from clofai_core.data.benchmark import CLASSES, Benchmark, Task
from clofai_core.data.health import all_clear, count_images
from widgets import state, work
from widgets.chart import chart
from widgets.frame import table_downloads, text

MOST_TASKS_SHOWN = 12
MOST_PROBLEMS_SHOWN = 20


def first_look(benchmark: Benchmark) -> None:
    sheets = [("Real photos", benchmark.tasks[0], 0), *((f"Fakes of {t.name}", t, 1) for t in benchmark.tasks)]
    for column, (caption, task, label) in zip(st.columns(len(sheets)), sheets, strict=True):
        column.image(pictures.contact_sheet(pictures.sample(task.train, label, 12), 3, 4), text(caption))


def samples(benchmark: Benchmark) -> None:
    import pandas as pd  # the first page, which uses this module too, need not wait for it

    st.dataframe(counts := pd.DataFrame(count_images(benchmark)).set_index("task"))
    table_downloads(counts, "counts")
    tasks = benchmark.tasks if len(benchmark.tasks) <= MOST_TASKS_SHOWN else [_task_picker(benchmark)]
    for task in tasks:
        for label, column in enumerate(st.columns(2, gap="medium")):
            column.markdown(f"**{text(task.name)}**, {CLASSES[label]}")
            column.image(pictures.contact_sheet(pictures.sample(task.train, label, 16)), width="stretch")


def spectra(benchmark: Benchmark) -> None:
    drawn = pictures.spectra(_task_picker(benchmark).train)
    for column, (title, figure) in zip(st.columns(3), drawn.items(), strict=True):
        with column:
            st.subheader(title, anchor=False)
            chart(figure, title.replace(" ", "-").lower())
    st.caption(
        "Coarse patterns lie in the middle and fine ones at the rim. In the difference, orange is detail that "
        "the fakes lack, and blue spots are patterns that their generator adds."
    )


def guessing_game(benchmark: Benchmark) -> None:
    task = _task_picker(benchmark)
    game = st.session_state.setdefault(f"game-{task.fingerprint}", {"seed": random.random(), "rounds": []})
    rounds, split = game["rounds"], task.test
    draw = random.Random(game["seed"] + len(rounds))
    label = draw.randrange(2)
    pixels = split.images[draw.choice(np.flatnonzero(split.labels == label).tolist())]
    picture, answers = st.columns([1, 2])
    picture.image(pictures.enlarged(pixels, 288))
    with answers:
        st.subheader("Real or fake?", anchor=False)
        with st.container(horizontal=True):
            for guess, kind in enumerate(CLASSES):
                st.button(kind.capitalize(), on_click=rounds.append, args=((guess == label, label),))
        if rounds:
            right, was = rounds[-1]
            (st.success if right else st.error)(f"{'Right' if right else 'Wrong'}: that one was {CLASSES[was]}.")
            st.metric("Your score", f"{sum(right for right, _ in rounds)} of {len(rounds)}")


def health(benchmark: Benchmark) -> None:
    of = benchmark.name, benchmark.fingerprint, [task.name for task in benchmark.tasks]
    problems = work.needed("health", of, lambda progress: api.data_problems(benchmark, progress))
    if problems is None:
        return
    for problem in problems[:MOST_PROBLEMS_SHOWN]:
        st.warning(text(problem), icon=":material/warning:")
    if rest := problems[MOST_PROBLEMS_SHOWN:]:
        st.dataframe({f"{len(rest):,} more": rest})
    if not problems:
        st.success(text(all_clear(benchmark)))


def _task_picker(benchmark: Benchmark) -> Task:
    tasks = {task.name: task for task in benchmark.tasks}
    return tasks[state.select("Task", "task", list(tasks), width=300)]
