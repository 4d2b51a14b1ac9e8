"""The experiments of `dualnet bench quality`. Each returns its figures by name."""

import functools
import logging
import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch

from dualnet.errors import SetupError
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import Hardware
from dualnet_bench.pictures import Picture, frames, noise, of_classes
from dualnet_bench.quality import guessing, labelling
from dualnet_bench.quality.examiner import Answer, Examiner, accuracy, balanced_accuracy
from dualnet_bench.quality.metrics import auroc, calibration_error
from dualnet_bench.quality.results import Figures
from dualnet_bench.quality.simulation import Simulation
from dualnet_bench.quality.teacher_cache import TeacherCache
from dualnet_fast.classifier import Classifier

TASKS = 5
IMBALANCE = 100
NOISE_IMAGES = 100
STRANGERS_PER_SAMPLE = 3
"""In the run with no labels, so that most of what the slow learner draws is foreign."""

log = logging.getLogger(__name__)


class Data(NamedTuple):
    train: list[Picture]
    spare: list[Picture]
    """Further training images, for a class that is to be common."""
    test: list[Picture]
    others: dict[str, list[Picture]]
    """Images of other data sets, by name."""


class Run(NamedTuple):
    simulation: Simulation
    answers: list[Answer]
    """To the test images, at the end."""
    on_the_way: Figures


@dataclass
class Cases:
    """All with one seed, which decides the order of the classes and which samples are few."""

    data: Data
    recipe: Recipe
    hardware: Hardware
    steps: int
    few: int
    examiner: Examiner
    teacher: TeacherCache

    def __post_init__(self) -> None:
        chance = random.Random(self.recipe.seed)
        self._train = chance.sample(self.data.train, len(self.data.train))
        self._classes = sorted({str(picture.label) for picture in self._train})
        chance.shuffle(self._classes)
        size = max(2, math.ceil(len(self._classes) / TASKS))
        self._tasks = [self._classes[at : at + size] for at in range(0, len(self._classes), size)]
        self._few = [
            picture
            for label in self._classes
            for picture in of_classes(self._train, [label])[: self.few]
        ]

    def backbone(self) -> Figures:
        """The read-out before any training, which is a quick way to compare backbones."""
        simulation, start = Simulation(self.recipe, self.hardware), time.perf_counter()
        simulation.teach(self._train)
        simulation.fast.refit()
        milliseconds = 1000 * (time.perf_counter() - start) / len(self._train)
        answers = self.examiner.ask(simulation.fast.model, self.data.test)
        return {"accuracy": accuracy(answers), "milliseconds": milliseconds}

    def all_labels(self) -> Figures:
        simulation, answers, on_the_way = self._with_all_labels
        figures = on_the_way | {
            "peer": self.examiner.peer_accuracy(self.data.train, self.data.test),
            "consolidated": accuracy(answers),
            "promotions": simulation.promotions,
            "ece": _calibration_error(answers),
            "known_called_unknown": _called_unknown(answers),
        }
        for name, pictures in self.data.others.items():
            strangers = self.examiner.ask(simulation.fast.model, pictures)
            figures[f"auroc/{name}"] = _auroc(answers, strangers)
            figures[f"called_unknown/{name}"] = _called_unknown(strangers)
        return figures

    def few_labels(self) -> Figures:
        without = self._stream(self._few, self._tasks, slow_learning=False)
        rehearsing = self._stream(self._few, self._tasks, slow_learning=False, always_rehearse=True)
        return {
            "peer": self.examiner.peer_accuracy(self._few, self.data.test),
            "slow_off": accuracy(without.answers),
            "slow_off_rehearsing": accuracy(rehearsing.answers),
            "slow_on": accuracy(self._with_few_labels.answers),
            "promotions": self._with_few_labels.simulation.promotions,
        }

    def guesses(self) -> Figures:
        if not self.recipe.has_teacher:
            raise SetupError("The case `guesses` needs a teacher. Set DUALNET_TEACHER.")
        classes, half = self._classes, self._classes[: max(2, len(self._classes) // 2)]
        rest = [each for each in self._train if each not in self._few]
        others = [each for pictures in self.data.others.values() for each in pictures[::2]]
        pools = {
            "even": (classes, rest),
            "skewed": (classes, guessing.skewed(rest, classes)),
            "half": (half, rest),
            "foreign": (classes, others + noise(NOISE_IMAGES, self.recipe.image_size)),
        }
        figures = Figures()
        for name, (known, pool) in pools.items():
            labeled, pool = of_classes(self._few, known), guessing.bounded(pool)
            plain, served = self._read_out(labeled).model, self.examiner.untrained_features(pool)
            guided = guessing.with_guesses(plain, labeled, pool, served, self.teacher)
            for kind, model in {"without": plain, "with": guided}.items():
                answers = self.examiner.ask(model, of_classes(self.data.test, known))
                figures[f"{name}/{kind}"] = accuracy(answers)
                figures[f"{name}/ece_{kind}"] = _calibration_error(answers)
        return figures

    def forgetting(self) -> Figures:
        runs = {
            "in_turn": self._with_all_labels,
            "at_once": self._stream(self._train, [self._classes]),
        }
        return _compare(
            runs,
            lambda answers: accuracy([each for each in answers if each.truth in self._tasks[0]]),
        )

    def imbalance(self) -> Figures:
        """The common class's own images run out, and near-identical frames make up the rest."""
        label, count = self._classes[0], IMBALANCE * self.few
        common = of_classes(self._train + self.data.spare, [label])[:count]
        common += frames(common[0], count - len(common))
        flooded = self._stream(common + of_classes(self._few, self._classes[1:]), self._tasks)
        return _compare({"balanced": self._with_few_labels, "flooded": flooded}, balanced_accuracy)

    def no_labels(self) -> Figures:
        simulation, before, _ = self._with_all_labels
        del self._with_all_labels  # It is about to change.
        promotions = simulation.serving.promotions
        others = [picture for pictures in self.data.others.values() for picture in pictures]
        pool = others + noise(max(len(others), NOISE_IMAGES), self.recipe.image_size)
        count = STRANGERS_PER_SAMPLE * len(self._train)
        simulation.store(
            [pool[at % len(pool)]._replace(id=f"stranger-{at}") for at in range(count)]
        )
        simulation.run(2 * self.steps)
        simulation.finish()
        return {
            "before": accuracy(before),
            "after": accuracy(self.examiner.ask(simulation.fast.model, self.data.test)),
            "promotions": simulation.serving.promotions - promotions,
            "restarts": simulation.fast.learner.restarts,
        }

    def review(self) -> Figures:
        features = self.examiner.untrained_features(self._train + self.data.test)
        return {
            f"{way}/{labels}": accuracy
            for way, distance in {"random": None, "queue": self.recipe.repeat_distance}.items()
            for labels, accuracy in labelling.label_in_rounds(
                self._read_out(), self._train, self.data.test, features, distance
            ).items()
        }

    def suspects(self) -> Figures:
        noisy, flipped = labelling.flip(self._train, random.Random(self.recipe.seed))
        return {"found": labelling.flips_found(self._read_out(noisy).model, flipped)}

    def suspects_trained(self) -> Figures:
        """Training on wrong labels can bend the features until those look right."""
        noisy, flipped = labelling.flip(self._train, random.Random(self.recipe.seed))
        simulation = self._stream(noisy, [self._classes]).simulation
        found = labelling.flips_found(simulation.fast.model, flipped)
        return {"found": found, "promotions": simulation.promotions}

    def drift(self) -> Figures:
        model, figures = self._read_out(self._train).model, Figures()
        test = random.Random(self.recipe.seed).sample(self.data.test, len(self.data.test))
        for mishap in labelling.MISHAPS:
            features = self.examiner.untrained_features(labelling.after_mishap(test, mishap))
            figures[f"unknown/{mishap}"], figures[f"flagged/{mishap}"] = labelling.drift(
                model, torch.stack(list(features.values())), self.recipe.unknown_share
            )
        return figures

    def _read_out(self, pictures: Sequence[Picture] = ()) -> Classifier:
        """With no training."""
        classifier = Simulation(self.recipe, self.hardware).fast
        if pictures:
            labelling.teach(classifier, pictures, self.examiner.untrained_features(pictures))
        return classifier

    @functools.cached_property
    def _with_all_labels(self) -> Run:
        return self._stream(self._train, self._tasks, watch=True)

    @functools.cached_property
    def _with_few_labels(self) -> Run:
        return self._stream(self._few, self._tasks)

    def _stream(
        self,
        labeled: Sequence[Picture],
        tasks: Sequence[Sequence[str]],
        watch: bool = False,
        slow_learning: bool = True,
        always_rehearse: bool = False,
    ) -> Run:
        """Tasks arrive over the first half of the steps, with their other images unlabelled."""
        recipe = self.recipe.model_copy(update={"slow_learning": slow_learning})
        teacher = self.teacher if recipe.has_teacher else None
        simulation, figures = Simulation(recipe, self.hardware, always_rehearse, teacher), Figures()

        def exam() -> list[Answer]:
            return self.examiner.ask(simulation.fast.model, self.data.test)

        for task in tasks:
            if watch and task is tasks[-1] and len(tasks) > 1:
                known = [answer for answer in exam() if answer.truth not in task]
                strangers = [answer for answer in exam() if answer.truth in task]
                figures["auroc_new_classes"] = _auroc(known, strangers)
                figures["new_classes_called_unknown"] = _called_unknown(strangers)
            simulation.store(of_classes(self._train, task))
            simulation.teach(of_classes(labeled, task))
            log.info("Step %d: taught %s", simulation.turns, ", ".join(task))
            if watch and task is tasks[-1]:
                figures["at_pending_0"] = accuracy(exam())
            simulation.run(self.steps // 2 // len(tasks))
        simulation.run(self.steps - simulation.turns)
        simulation.finish()
        return Run(simulation, exam(), figures)


def _compare(runs: dict[str, Run], score: Callable[[list[Answer]], float]) -> Figures:
    figures = {name: score(run.answers) for name, run in runs.items()}
    return figures | {f"{name}_promotions": run.simulation.promotions for name, run in runs.items()}


def _auroc(known: Sequence[Answer], strangers: Sequence[Answer]) -> float:
    return auroc([each.novelty for each in known], [each.novelty for each in strangers])


def _calibration_error(answers: Sequence[Answer]) -> float:
    return calibration_error([it.confidence for it in answers], [it.is_right for it in answers])


def _called_unknown(answers: Sequence[Answer]) -> float:
    return 100 * sum(answer.novelty > 1 for answer in answers) / len(answers)
