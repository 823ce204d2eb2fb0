"""Outside programs end at their deadline."""

import os

import pytest

from actuator.process import NotStarted, Process, TimedOut


def test_a_program_gets_its_input_and_only_the_given_environment():
    command = ["/bin/sh", "-c", 'read line; echo "$line $A $HOME"; echo why >&2; exit 3']
    done = Process(command, env={"A": "b"}).finish(60, b"a\n")
    assert (done.returncode, done.stdout, done.stderr) == (3, b"a b \n", b"why\n")


def test_a_missing_program_gives_the_systems_reason(tmp_path):
    with pytest.raises(NotStarted, match="No such file"):
        Process([str(tmp_path / "missing")])


@pytest.mark.parametrize("detached", [False, True])
def test_a_timeout_does_not_carry_the_output(detached):
    with pytest.raises(TimedOut) as raised:
        Process(["sh", "-c", "echo hunter2; exec sleep 600"], detached=detached).finish(0.1)
    assert raised.value.__context__ is None
    assert "hunter2" not in str(raised.value)


def test_a_timeout_ends_the_children_of_a_detached_program(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    process = Process(["sh", "-c", f"sleep 600 > {pipe} & wait"], detached=True)
    with pipe.open() as held_by_child:  # which returns once the child runs
        with pytest.raises(TimedOut):
            process.finish(0.1)
        assert held_by_child.read() == ""  # which returns once the child is gone
