"""Tests a proposal on held-out cases against three baselines. It gives evidence and decides nothing.

A case is a task with a way to grade the answer. A guard is a case outside the proposal's scope, which must
not get worse. An arm is one state of memory: the candidate, or a baseline (no memory, raw episodes, current
memory). A trial is one case in one replay, with a prompt for each arm. A run is one answer to one prompt. The
runner is what answers: the server's model, or the user's own agent. A step case is cut from an episode just
before one of the agent's moves, so that nobody has to write it.

`scheduling` queues a replay, and `engine` takes it from there to a verdict.
"""
