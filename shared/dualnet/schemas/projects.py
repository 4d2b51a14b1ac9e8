"""Replies about projects."""

from dualnet.schemas.reply import Reply


class ProjectSummary(Reply):
    name: str
    labeled: int
    unlabeled: int
    has_key: bool
    """It has an `api_key` of its own."""


class Projects(Reply):
    projects: list[ProjectSummary]
    """`default` first, and the others by name."""
