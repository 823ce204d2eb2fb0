"""Finds a brain by name: a built-in one, a Python entry point, or any program."""

import os
import shlex
from functools import partial
from importlib.metadata import entry_points

from pydantic import ValidationError

from actuator.brains import BUILT_IN, Brain, Problem, Proposal
from actuator.model.errors import Failure, UsageError, dotted
from actuator.model.words import suggest
from actuator.process import NotStarted, Process, TimedOut

_EXEC_PREFIX = "exec:"


def find_brain(name: str, timeout: float) -> Brain:
    """Return the named brain, or raise UsageError. The timeout, in seconds, applies only to a program."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    if name.startswith(_EXEC_PREFIX):
        return partial(_run_program, name.removeprefix(_EXEC_PREFIX), timeout)
    installed = entry_points(group="actuator.brains")
    if name not in installed.names:
        remedy = suggest(name, {*BUILT_IN, *installed.names})
        raise UsageError(f"there is no brain {name}; {remedy} (a program is named '{_EXEC_PREFIX}COMMAND')")

    def brain(problem: Problem) -> Proposal:
        try:
            # A copy, so that the checker judges by a problem that the brain cannot have changed.
            return Proposal.model_validate(installed[name].load()(problem.model_copy(deep=True)))
        except Exception as error:
            raise Failure(f"the brain {name} failed: {type(error).__name__}: {error}") from error

    return brain


def recorded_name(name: str) -> str:
    """Return the brain's name as it is written to git. A program's command line is left out: it can hold secrets."""
    return "exec" if name.startswith(_EXEC_PREFIX) else name


def _run_program(command: str, timeout: float, problem: Problem) -> Proposal:
    """Run the command with the problem on its stdin, and return the proposal that it prints."""
    # A brain needs no forge token or kubeconfig, so it does not get those variables.
    env = {key: value for key, value in os.environ.items() if not key.startswith("ACTUATOR_") and key != "KUBECONFIG"}
    try:
        process = Process(shlex.split(command) or [""], env=env, detached=True, shows_errors=True)
    except (NotStarted, ValueError) as error:
        raise UsageError(f"the brain {command} cannot start: {error}") from error
    try:
        done = process.finish(timeout, problem.model_dump_json().encode())
    except TimedOut:
        raise Failure(f"the brain gave no proposal in {timeout:g} s; raise --brain-timeout") from None
    process.kill()  # any children that it left
    if done.returncode:
        raise Failure(f"the brain ended with status {done.returncode}")
    try:
        return Proposal.model_validate_json(done.stdout)
    except ValidationError as error:
        first = error.errors()[0]
        raise Failure(f"the brain printed no valid proposal: {dotted(first['loc'])} {first['msg']}") from None
