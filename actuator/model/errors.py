"""What can go wrong, and where.

ActuatorError
├── Failure          a cluster, git, a forge or a brain failed (exit status 1)
└── UsageError       the request makes no sense; nothing was changed (exit status 2)
    └── InvalidRepo  the repo has diagnostics, all of which it lists
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from actuator.model.words import hide_passwords

FieldPath = tuple[str | int, ...]


@dataclass(frozen=True, slots=True, order=True)
class Position:
    """A file and line in the repo."""

    file: str
    line: int = 1
    # Lines of fields are looked up on demand, because nearly none is ever shown.
    find_line: Callable[[FieldPath], int] | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    def at(self, *path: str | int) -> "Position":
        """Return the position of a field in this document, or of its nearest parent that is written out."""
        return Position(self.file, self.find_line(path)) if self.find_line else self

    def inside(self, *path: str | int) -> "Position":
        """Return the position of a field as that of a document, whose own fields can be looked up."""
        return Position(self.file, self.at(*path).line, lambda inner: self.at(*path, *inner).line)

    def diagnostic(self, path: FieldPath, problem: str, remedy: str) -> "Diagnostic":
        """Return an error or warning about a field of this document."""
        return Diagnostic(self.at(*path), dotted(path), hide_passwords(problem), remedy)

    def refusal(self, path: FieldPath, problem: str, remedy: str) -> "Diagnostic":
        """Return a refusal about a field of this document. It belongs among the warnings: see `Diagnostics.refuse`."""
        return replace(self.diagnostic(path, problem, remedy), refuses=True)


@dataclass(frozen=True, slots=True, order=True)
class Diagnostic:
    """Something wrong with the repo: an error or a warning, by the list that holds it."""

    where: Position
    field: str
    problem: str
    remedy: str
    refuses: bool = False  # a warning that is an error for whoever would deploy the commit

    def __str__(self) -> str:
        subject = f"{self.field}: " if self.field else ""
        return f"{self.where}: {subject}{self.problem}; {self.remedy}"


class ActuatorError(Exception):
    """An error with a message for the user. Libraries and programs quote URLs whole, so passwords are taken out."""

    def __init__(self, message: str) -> None:
        super().__init__(hide_passwords(message))


class Failure(ActuatorError):
    """Something outside failed."""


class UsageError(ActuatorError):
    """The request cannot be carried out as given."""


class InvalidValue(ValueError):
    """One value is wrong. Whoever knows its file and line turns this into a Diagnostic."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(f"{problem}; {remedy}")
        self.problem, self.remedy = problem, remedy


class InvalidRepo(UsageError):
    """The repo has errors, all of which this lists."""

    def __init__(self, *errors: Diagnostic) -> None:
        self.errors = sorted(set(errors))
        super().__init__("\n".join(map(str, self.errors)))


@dataclass
class Diagnostics:
    """Collects diagnostics, so that one run reports them all."""

    errors: list[Diagnostic] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)

    def error(self, where: Position, path: FieldPath, problem: str, remedy: str) -> None:
        """Add an error about a field."""
        self.errors.append(where.diagnostic(path, problem, remedy))

    def warn(self, where: Position, path: FieldPath, problem: str, remedy: str) -> None:
        """Add a warning about a field."""
        self.warnings.append(where.diagnostic(path, problem, remedy))

    def refuse(self, where: Position, path: FieldPath, problem: str, remedy: str) -> None:
        """Add a refusal: the commit can be planned, but deploying that plan would give a wrong result.

        Users see a refusal as an error. It is carried among the warnings until `raise_refusals`, because an earlier
        release may have deployed the commit, and a cluster that goes on from there needs its plan.
        """
        self.warnings.append(where.refusal(path, problem, remedy))

    def extend(self, other: "Diagnostics") -> None:
        """Add another collection's errors and warnings."""
        self.errors += other.errors
        self.warnings += other.warnings

    def raise_errors(self) -> None:
        """Raise InvalidRepo if there is any error."""
        if self.errors:
            raise InvalidRepo(*self.errors)


def raise_refusals(warnings: Iterable[Diagnostic]) -> None:
    """Raise InvalidRepo if any of a plan's warnings is a refusal."""
    if refusals := [warning for warning in warnings if warning.refuses]:
        raise InvalidRepo(*refusals)


def dotted(path: FieldPath) -> str:
    """Return a path as text, like spec.containers[0].image."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
