"""The commands, as the help lists them. Each is imported only to be run, so all start quickly."""

from typing import NamedTuple


class Entry(NamedTuple):
    code: str
    """Its function, or its group of subcommands, within `dualnet_cli.commands`."""
    summary: str


SECTIONS = {
    "Run the service": {
        "up": Entry("up:up", "Run the service."),
        "status": Entry("up:status", "Show the samples, the classes and both learners."),
        "project": Entry("projects:app", "Keep several models in one service."),
        "settings": Entry("up:settings", "List every setting."),
    },
    "Try it": {
        "demo": Entry("demo:demo", "Teach a few classes at a time, and score them."),
        "example": Entry("example:example", "Draw the pictures that the guide uses."),
    },
    "Teach and ask": {
        "send": Entry("data:send", "Send a data set to learn from."),
        "predict": Entry("answers:predict", "Name the class of each image."),
        "sort": Entry("sort:sort", "Copy the sure images into a folder for each class."),
        "watch": Entry("watch:watch", "Report a camera's changes of state."),
        "record": Entry("watch:record", "Save a camera's frame, or a short video."),
        "frigate": Entry("watch:frigate", "Name the objects that Frigate tracks."),
        "label-studio": Entry("label_studio:label_studio", "Work with a Label Studio project."),
        "label-studio-env": Entry("label_studio:label_studio_env", "Let Label Studio call it."),
    },
    "Find and fix labels": {
        "samples": Entry("labels:samples", "List the newest samples."),
        "review": Entry("labels:review", "List the samples most worth labelling."),
        "audit": Entry("labels:audit", "List random samples to check."),
        "suspects": Entry("labels:suspects", "List the labels most likely to be wrong."),
        "label": Entry("labels:label", "Label a sample, or correct it."),
        "delete": Entry("labels:delete", "Delete a sample."),
        "rename-class": Entry("labels:rename_class", "Rename a class, or merge two."),
        "delete-class": Entry("labels:delete_class", "Delete a class with its samples."),
        "take-back": Entry("labels:take_back", "Take back the labels of a span of time."),
        "undo": Entry("labels:undo", "Reverse a change of labels."),
    },
    "Measure the model": {
        "evaluate": Entry("answers:evaluate", "Score the service on labelled data."),
        "quality": Entry("versions:quality", "Estimate the accuracy, and show drift."),
        "test-set": Entry("data:tests", "Score each version on images of your own."),
    },
    "Choose what is served": {
        "versions": Entry("versions:versions", "List the versions, with their scores."),
        "pin": Entry("versions:pin", "Fix the predictions, while learning goes on."),
        "unpin": Entry("versions:unpin", "Let predictions follow the labels again."),
        "rollback": Entry("versions:rollback", "Go back to a version's weights."),
        "reset": Entry("versions:reset", "Learn again from the stored samples."),
        "pause": Entry("versions:pause", "Stop the slow learner."),
        "resume": Entry("versions:resume", "Let the slow learner go on."),
    },
    "Save and move": {
        "backup": Entry("backup:backup", "Save a project in one file."),
        "restore": Entry("backup:restore", "Make a data folder or a project from a backup."),
        "export": Entry("export:app", "Take the model or the samples elsewhere."),
    },
    "Research": {
        "bench": Entry("bench.app:app", "Measure the product, and run experiments."),
        "meta-train": Entry("bench.meta:meta_train", "Train a learned update rule."),
    },
}
ENTRIES = {name: entry for section in SECTIONS.values() for name, entry in section.items()}
