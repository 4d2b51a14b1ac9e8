"""The experiments of `dualnet bench quality`. Each returns its figures by name."""

import functools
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
from dualnet.serving.model import ServedModel
from dualnet.training.taught import MOST_IMAGES
from dualnet_bench.pictures import Picture, frames, noise, of_classes
from dualnet_bench.quality import drift, guessing, labelling, trusting
from dualnet_bench.quality.grader import (
    Answer,
    Grader,
    accuracy,
    balanced_accuracy,
    novelty_auroc,
    unknown,
)
from dualnet_bench.quality.metrics import calibration_error
from dualnet_bench.quality.results import Figures
from dualnet_bench.quality.simulation import Simulation
from dualnet_bench.quality.stream import Run, Tasks, stream
from dualnet_bench.quality.teacher_cache import TeacherCache
from dualnet_fast.classifier import Classifier
from dualnet_fast.guessing.opinion import second_opinion
from dualnet_fast.monitoring.drift import WINDOW

TASKS = 5
FOLDS = 4
IMBALANCE = 100
NOISE_IMAGES = 100
DARKER, DARK = 600, 25
"""So many test images are seen again, in this percentage of the light."""
STRANGERS_PER_SAMPLE = 3
"""In the run with no labels, so that most of what the slow learner draws is foreign."""


class Data(NamedTuple):
    train: list[Picture]
    spare: list[Picture]
    """Further training images, for a class that is to be common."""
    test: list[Picture]
    others: dict[str, list[Picture]]
    """Images of other data sets, by name."""


@dataclass
class Cases:
    """All with one seed, which decides the order of the classes and which samples are few."""

    data: Data
    recipe: Recipe
    hardware: Hardware
    steps: int
    few: int
    grader: Grader
    teacher: TeacherCache

    def __post_init__(self) -> None:
        chance = random.Random(self.recipe.seed)
        self._train = chance.sample(self.data.train, len(self.data.train))
        self._classes = sorted({str(picture.label) for picture in self._train})
        chance.shuffle(self._classes)
        self._tasks = _in_tasks(self._classes)
        self._half = self._classes[: max(2, len(self._classes) // 2)]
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
        answers = self.grader.ask(simulation.fast.model, self.data.test)
        return {"accuracy": accuracy(answers), "milliseconds": milliseconds}

    def compiled(self) -> Figures:
        """The settings' precision against fp32. One test set is too few images to tell them apart.

        So the training and test images are pooled, and each is predicted from the other folds.
        """
        pool = self._train + self.data.test
        others, figures = [it for each in self.data.others.values() for it in each], Figures()
        for name, recipe in {
            "fp32": self.recipe.replace(precision="fp32"),
            "served": self.recipe,
        }.items():
            features = self.grader.compiled_features(pool + others, recipe)
            answers, strangers = list[Answer](), list[Answer]()
            for fold in range(FOLDS):
                taught = [each for at, each in enumerate(pool) if at % FOLDS != fold]
                labelling.teach(classifier := self._read_out(), taught, features)
                answers += self.grader.ask(classifier.model, pool[fold::FOLDS], features)
                strangers += self.grader.ask(classifier.model, others, features) if others else []
            figures[f"{name}/accuracy"] = accuracy(answers)
            figures[f"{name}/ece"] = _calibration_error(answers)
            figures[f"{name}/known_called_unknown"] = unknown(answers)
            if others:
                figures[f"{name}/auroc"] = novelty_auroc(answers, strangers)
        return figures

    def all_labels(self) -> Figures:
        simulation, answers, on_the_way = self._with_all_labels
        return on_the_way | {
            "peer": self.grader.peer_accuracy(self.data.train, self.data.test),
            "consolidated": accuracy(answers),
            "promotions": simulation.promotions,
            **self._trust(simulation, answers),
        }

    def few_labels(self) -> Figures:
        simulation, answers, _ = self._with_few_labels
        rehearsing = self._stream(self._few, self._tasks, slow_learning=False, always_rehearse=True)
        unguided = self.grader.ask(guessing.guided(simulation.fast.model, None), self.data.test)
        return self._against_slow_off(self._with_few_labels, self._with_slow_off) | {
            "peer": self.grader.peer_accuracy(self._few, self.data.test),
            "slow_off_rehearsing": accuracy(rehearsing.answers),
            "without_guesses": accuracy(unguided),
            **self._trust(simulation, answers),
            **{
                f"slow_off/{name}": it for name, it in self._trust(*self._with_slow_off[:2]).items()
            },
        }

    def skewed_pool(self) -> Figures:
        run = self._stream(self._few, self._tasks, self._pools["skewed"])
        return self._against_slow_off(run, self._with_slow_off)

    def foreign_pool(self) -> Figures:
        return self._against_untrained(self._pools["foreign"])

    def no_pool(self) -> Figures:
        return self._against_untrained([])

    def half_the_classes(self) -> Figures:
        tasks = _in_tasks(self._half)
        on, off = (self._stream(self._few, tasks, slow_learning=it) for it in (True, False))
        return self._against_slow_off(on, off)

    def guesses(self) -> Figures:
        self._require_teacher("guesses")
        figures = self._new_class()
        for name, pool in self._pools.items():
            known = self._half if name == "half" else self._classes
            plain = self._read_out(labeled := of_classes(self._few, known)).model
            for kind, model in {
                "without": plain,
                "with": self._guess(plain, labeled, pool),
            }.items():
                answers = self.grader.ask(model, of_classes(self.data.test, known))
                figures[f"{name}/{kind}"] = accuracy(answers)
                figures[f"{name}/ece_{kind}"] = _calibration_error(answers)
        return figures

    def _new_class(self) -> Figures:
        """The last class gets its labels only after its images have been given wrong guesses."""
        (*old, new), pool = self._classes, self._pools["even"]
        early, late = of_classes(self._few, old), of_classes(self._few, [new])
        classifier = self._read_out(early)
        guidance = self._guess(classifier.model, early, pool + late).read_out.guidance
        classifier.index.guide(classifier.index.published, guidance)
        labelling.teach(classifier, late[:1], self.grader.untrained_features(late))
        figures = {"new_class/first": accuracy(self.grader.ask(classifier.model, late[:1]))}
        labelling.teach(classifier, late[1:], self.grader.untrained_features(late))
        for name, it in {"late": classifier, "early": self._read_out(self._few)}.items():
            model = self._guess(it.model, self._few, pool)
            answers = self.grader.ask(model, of_classes(self.data.test, [new]))
            figures[f"new_class/{name}"] = accuracy(answers)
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
        promotions = simulation.fast.promotions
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
            "after": accuracy(self.grader.ask(simulation.fast.model, self.data.test)),
            "promotions": simulation.fast.promotions - promotions,
            "restarts": simulation.fast.learner.restarts,
        }

    def review(self) -> Figures:
        features = self.grader.untrained_features(self._train + self.data.test)
        return {
            f"{way}/{labels}": accuracy
            for way, distance in {"random": None, "queue": self.recipe.repeat_distance}.items()
            for labels, accuracy in labelling.label_in_rounds(
                self._read_out(), self._train, self.data.test, features, distance
            ).items()
        }

    def groups(self) -> Figures:
        pool = self._train[: labelling.GROUPED]
        features = {"served": self.grader.untrained_class_tokens(pool)}
        if self.recipe.has_teacher:
            features["teacher"] = torch.stack(self.teacher.features(pool))
        return {name: labelling.right_in_groups(pool, each) for name, each in features.items()}

    def suspects(self) -> Figures:
        noisy, flipped = labelling.flip(self._train, random.Random(self.recipe.seed))
        model = self._read_out(noisy).model
        figures = {"found": labelling.flips_found(model, flipped)}
        if self.recipe.has_teacher:
            opinion = second_opinion(model, self.teacher.by_id(noisy[:MOST_IMAGES]))
            figures["found_with_teacher"] = labelling.flips_found(model, flipped, opinion)
        return figures

    def suspects_trained(self) -> Figures:
        """Training on wrong labels can bend the features until those look right."""
        noisy, flipped = labelling.flip(self._train, random.Random(self.recipe.seed))
        simulation = self._stream(noisy, [self._classes]).simulation
        found = labelling.flips_found(
            simulation.fast.model, flipped, simulation.fast.guesser.opinion
        )
        return {"found": found, "promotions": simulation.promotions}

    def drift(self) -> Figures:
        model, figures = self._read_out(self._train).model, Figures()
        test = random.Random(self.recipe.seed).sample(self.data.test, len(self.data.test))
        for mishap, change in drift.MISHAPS.items():
            monitor = drift.Monitor(self.grader, self._train, self.recipe.unknown_share)
            seen = monitor.show(model, drift.changed(test[:WINDOW], mishap, change))
            figures[f"unknown/{mishap}"], figures[f"flagged/{mishap}"] = seen
        return figures

    def fading(self) -> Figures:
        pool, figures = self._pools["even"], Figures()
        for name, slow_learning in {"on": True, "off": False}.items():
            simulation = self._simulation(slow_learning)
            run = drift.fade(simulation, self.grader, self._few, pool, self.data.test, self.steps)
            figures |= {f"{name}/{key}": value for key, value in run.items()}
        steady = drift.Monitor(self.grader, self._few, self.recipe.unknown_share)
        _, figures["steady"] = steady.show(self._read_out(self._few).model, self.data.test)
        return figures

    def careful(self) -> Figures:
        self._require_teacher("careful")
        pictures, figures = self._train + self.data.test, Figures()
        features = self.grader.untrained_features(pictures), self.teacher.by_id(pictures)
        for name, labeled in {"few labels": self._few, "all labels": self._train}.items():
            found = trusting.careful(self._read_out, labeled, self.data.test, *features)
            figures |= {f"{name}, {key}": value for key, value in found.items()}
        return figures

    def estimate(self) -> Figures:
        features = self.grader.untrained_features(self._train + self.data.test)
        return trusting.estimates(self._read_out, self._train, self.data.test, features)

    def accepting(self) -> Figures:
        darker = drift.dimmed(self.data.test[:: 1 + len(self.data.test) // DARKER], DARK)
        darker = random.Random(self.recipe.seed).sample(darker, len(darker))
        features = self.grader.untrained_features(self._train + self.data.test + darker)
        return trusting.accepting(self._read_out, self._train, self.data.test, darker, features)

    def _require_teacher(self, case: str) -> None:
        if not self.recipe.has_teacher:
            raise SetupError(f"The case `{case}` needs a teacher. Set DUALNET_TEACHER.")

    def _read_out(self, pictures: Sequence[Picture] = ()) -> Classifier:
        """With no training."""
        classifier = self.grader.classifier(self.recipe)
        if pictures:
            labelling.teach(classifier, pictures, self.grader.untrained_features(pictures))
        return classifier

    def _simulation(self, slow_learning: bool, always_rehearse: bool = False) -> Simulation:
        recipe = self.recipe.model_copy(update={"slow_learning": slow_learning})
        teacher = self.teacher if recipe.has_teacher else None
        return Simulation(recipe, self.hardware, always_rehearse, teacher)

    def _guess(
        self, model: ServedModel, labeled: Sequence[Picture], pool: Sequence[Picture]
    ) -> ServedModel:
        served = self.grader.untrained_features(pool := guessing.bounded(pool))
        return guessing.with_guesses(model, labeled, pool, served, self.teacher)

    def _trust(self, simulation: Simulation, answers: Sequence[Answer]) -> Figures:
        """How good its confidences and its `unknown` are."""
        figures = {"ece": _calibration_error(answers), "known_called_unknown": unknown(answers)}
        for name, pictures in self.data.others.items():
            strangers = self.grader.ask(simulation.fast.model, pictures)
            figures[f"auroc/{name}"] = novelty_auroc(answers, strangers)
            figures[f"called_unknown/{name}"] = unknown(strangers)
        return figures

    def _against_slow_off(self, on: Run, off: Run) -> Figures:
        figures = {"slow_on": accuracy(on.answers), "slow_off": accuracy(off.answers)}
        return figures | {"promotions": on.simulation.promotions}

    def _against_untrained(self, pool: Sequence[Picture]) -> Figures:
        """With little to learn from, training must at least do no harm."""
        run = self._stream(self._few, self._tasks, pool)
        untrained = self.grader.ask(self._read_out(self._few).model, self.data.test)
        figures = {"trained": accuracy(run.answers), "untrained": accuracy(untrained)}
        return figures | {"promotions": run.simulation.promotions}

    @functools.cached_property
    def _pools(self) -> dict[str, list[Picture]]:
        rest = [each for each in self._train if each not in self._few]
        others = [each for pictures in self.data.others.values() for each in pictures[::2]]
        return {
            "even": rest,
            "skewed": guessing.skewed(rest, self._classes),
            "half": rest,
            "foreign": others + noise(NOISE_IMAGES, self.recipe.image_size),
        }

    @functools.cached_property
    def _with_all_labels(self) -> Run:
        return self._stream(self._train, self._tasks, watch=True)

    @functools.cached_property
    def _with_few_labels(self) -> Run:
        return self._stream(self._few, self._tasks)

    @functools.cached_property
    def _with_slow_off(self) -> Run:
        return self._stream(self._few, self._tasks, slow_learning=False)

    def _stream(
        self,
        labeled: Sequence[Picture],
        tasks: Tasks,
        pool: Sequence[Picture] | None = None,
        watch: bool = False,
        slow_learning: bool = True,
        always_rehearse: bool = False,
    ) -> Run:
        """By default, all other training images are the pool."""
        simulation = self._simulation(slow_learning, always_rehearse)
        test = of_classes(self.data.test, [label for task in tasks for label in task])
        grade = functools.partial(self.grader.ask, pictures=test)
        pool = self._train if pool is None else pool
        return stream(simulation, labeled, pool, tasks, self.steps, grade, watch)


def _in_tasks(classes: Sequence[str]) -> Tasks:
    size = max(2, math.ceil(len(classes) / TASKS))
    return [classes[at : at + size] for at in range(0, len(classes), size)]


def _compare(runs: dict[str, Run], score: Callable[[list[Answer]], float]) -> Figures:
    figures = {name: score(run.answers) for name, run in runs.items()}
    return figures | {f"{name}_promotions": run.simulation.promotions for name, run in runs.items()}


def _calibration_error(answers: Sequence[Answer]) -> float:
    return calibration_error([it.confidence for it in answers], [it.is_right for it in answers])
