"""What the daemon says, reduced to what a pipeline needs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

Json = Mapping[str, Any]

MOST_LISTED = 10


@dataclass(frozen=True)
class Result:
    """What one check last found. Its sample rows are left out, so that they reach no log."""

    id: str
    status: Literal["pass", "warn", "fail", "error", "learning", "skipped"]
    message: str
    #: The slice of the table that is to blame, where there is a pattern.
    cause: str | None

    @staticmethod
    def read(json: Json) -> "Result":
        return Result(json["id"], json["status"], json["message"], json.get("cause", {}).get("summary"))


@dataclass(frozen=True)
class Hold:
    """An incident upstream whose bad rows may have reached a contract's tables."""

    #: None for a hold that the daemon found in an engine after its store was lost.
    contract: str | None
    repaired: bool


@dataclass(frozen=True)
class Contract:
    id: str
    tables: tuple[str, ...]
    state: Literal["healthy", "tripped", "recovering"]
    #: Whether Tripline wants its tables blocked.
    blocked: bool
    holds: tuple[Hold, ...]
    #: The names of the loads that are under way.
    loads: tuple[str, ...]
    results: tuple[Result, ...]

    @staticmethod
    def read(json: Json) -> "Contract":
        return Contract(
            id=json["id"],
            tables=tuple(json["tables"]),
            state=json["state"],
            blocked=json["access"] == "blocked",
            holds=tuple(Hold(hold["contract"], hold["repaired"]) for hold in json["upstreamHolds"]),
            loads=tuple(load["name"] for load in json["loads"]),
            results=tuple(Result.read(result) for result in json["results"]),
        )


@dataclass(frozen=True)
class Gate:
    contract: str
    gate: Literal["open", "shut", "unknown"]
    reason: str
    blocked_by: tuple[str, ...]
    #: The contract's page in the console.
    link: str

    @staticmethod
    def read(json: Json) -> "Gate":
        return Gate(json["contract"], json["gate"], json["reason"], tuple(json["blockedBy"]), json["link"])


def _cause_of(result: Result) -> str:
    return f". Cause: {result.cause}" if result.cause else ""


def describe_failures(contract: str, results: Iterable[Result]) -> list[str]:
    """A line for each check that failed or could not run, those that failed first."""
    listed = list(results)
    bad = [result for status in ("fail", "error") for result in listed if result.status == status]
    lines = [f"  {contract}, {each.id}: {each.message}{_cause_of(each)}" for each in bad]
    more = [f"  {contract}: and {len(bad) - MOST_LISTED} more."] if len(bad) > MOST_LISTED else []
    return [" ".join(line.splitlines()) for line in lines[:MOST_LISTED]] + more
