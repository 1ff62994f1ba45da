"""What the daemon and the process that re-mines tell each other, as JSON on that process's standard streams."""

from typing import Any

from pydantic import BaseModel


class Job(BaseModel):
    """Models and `fields` are in their plain form. `memory` is in bytes."""

    history: str
    fields: dict[str, Any]
    wishes: list[dict[str, Any]]
    given: dict[str, Any]
    learned: dict[str, Any]
    fitted_until: dict[str, int]
    memory: int


class Result(BaseModel):
    """`learned` is None if nothing is to change."""

    learned: dict[str, Any] | None
    fitted_until: dict[str, int]
    notes: list[str]
