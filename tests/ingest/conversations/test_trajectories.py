import json

import pytest

from tests.ingest.conversations.reading import UUID, said, script
from tests.ingest.conversations.samples import ASKED, ATIF_CALL, FILES, SCRIPT, step, trajectory


class TestAtif:
    def test_an_embedded_sub_agent_is_an_episode_that_its_parent_names(self, read):
        child = trajectory(step("user", "Find it"), session_id=None, trajectory_id="child")
        delegated = {"source_call_id": "c1", "subagent_trajectory_ref": [{"trajectory_id": "child"}]}
        steps = step("user", "Refund"), step("agent", "", delegated, tool_calls=[ATIF_CALL])
        parent, helper = read(trajectory(*steps, subagent_trajectories=[child])).episodes
        assert script(parent)[-1] == "result refund: [Sub-agent: child]"
        assert (helper.key, helper.session, helper.metadata["parent"]) == (f"atif:{UUID}/child", UUID, UUID)

    def test_a_result_is_not_given_to_one_of_several_calls(self, read):
        calls = [ATIF_CALL, ATIF_CALL | {"tool_call_id": "c2"}]
        episode = read(trajectory(step("agent", "", {"content": "ok"}, tool_calls=calls))).episode
        assert script(episode)[-1] == "result: ok"

    @pytest.mark.parametrize("source", ["user", "system"])
    def test_the_task_is_taken_out_of_the_harness_prompt(self, read, source):
        prompt = "Answer in JSON.\n\nTask Description:\nMake a file.\n\nCurrent terminal state:\n$"
        assert read(trajectory(step(source, prompt))).episode.task == "Make a file."

    def test_context_sent_as_the_user_is_not_the_task(self, read):
        steps = step("user", "<environment_context>/app</environment_context>"), step("user", "Make a file.")
        assert read(trajectory(*steps)).episode.task == "Make a file."

    def test_a_session_id_that_others_may_share_is_no_key(self, read):
        assert read(trajectory(step("user", "Hi"), session_id="run-1")).episode.key is None

    def test_an_unknown_source_is_refused(self, read):
        (error,) = read(trajectory(step("robot", "Hi"))).errors
        assert error == "log.json, line 1: steps.0.source: This must be one of: system, user, agent."


class TestTauBench:
    RUN = FILES["tau-bench"][0]

    @pytest.mark.parametrize(("reward", "outcome"), [(1, "success"), (0.5, "failure"), (None, "unknown")])
    def test_only_a_full_reward_is_a_success(self, read, reward, outcome):
        episode = read(self.RUN | {"reward": reward}).episode
        assert (episode.outcome, episode.score, episode.key) == (outcome, reward, None)

    def test_a_crash_of_the_harness_is_no_failure_of_the_agent(self, read):
        result = read(self.RUN | {"reward": 0.0, "traj": [], "info": {"error": "Rate limit"}})
        assert (result.episodes, sum(result.left_out.values())) == ([], 1)

    def test_a_react_agents_tool_output_is_not_the_users(self, read):
        episode = read(self.RUN | {"traj": [ASKED, said("user", "API output: ok")]}).episode
        assert script(episode)[-1] == "result: ok"

    def test_tau2_simulations(self, read):
        call = {"id": "c1", "name": "refund", "arguments": {"order": 88}}
        messages = [ASKED, said("assistant", None, tool_calls=[call]), said("tool", "ok", id="c1")]
        run = {"id": UUID, "task_id": "3", "messages": messages, "reward_info": {"reward": 0.0}}
        info = {"environment_info": {"domain_name": "retail", "policy": "Be kind."}}
        episode = read({"info": info, "tasks": [], "simulations": [run]}, family_from="domain").episode
        assert script(episode) == ["system: Be kind.", *SCRIPT[:3]]
        assert (episode.key, episode.family, episode.outcome) == (f"tau-bench:{UUID}", "retail", "failure")


class TestSweAgent:
    RUN = {
        "history": [
            said("user", "Here is a demonstration.", is_demo=True),
            said("user", "The issue text:\nISSUE:\nIt crashes.\n\nINSTRUCTIONS:\nSolve it."),
            said("assistant", "Look.\n```\nls\n```", thought="Look.", action="ls\n"),
            said("user", "a.py"),
            said("assistant", "```\nsubmit\n```", thought="", action="submit"),
        ],
        "trajectory": [{"action": "ls", "observation": "a.py"}, {"action": "submit", "observation": "diff"}],
        "info": {"exit_status": "submitted"},
        "replay_config": json.dumps({"agent": {"model": {"name": "gpt-4o", "api_key": "sk-one"}}}),
    }
    STEPS = [
        "assistant: Look.",
        "call bash: ls",
        "result bash: a.py",
        "call bash: submit",
        "result bash: diff",
    ]

    def test_actions_are_calls_and_the_demonstration_is_left_out(self, read):
        result = read(self.RUN, name="acme__shop-12.traj")
        assert (result.episode.task, script(result.episode)[1:]) == ("It crashes.", self.STEPS)
        assert result.left_out == {"messages of a demonstration": 1}
        assert result.episode.metadata == {
            "format": "swe-agent",
            "instance_id": "acme__shop-12",
            "model": "gpt-4o",
            "exit_status": "submitted",
        }

    def test_each_attempt_is_an_episode_and_only_tests_give_an_outcome(self, read):
        result = read({"attempts": [self.RUN, self.RUN | {"info": {"resolved": False}}]})
        assert [episode.outcome for episode in result.episodes] == ["unknown", "failure"]

    def test_mini_swe_agent(self, read):
        messages = [
            said(
                "user",
                "<pr_description>\nConsider the following PR description:\nIt crashes.\n</pr_description>",
            ),
            said("assistant", "Look.\n\n```bash\nls\n```"),
            said("user", "a.py"),
        ]
        episode = read({"trajectory_format": "mini-swe-agent-1", "info": {}, "messages": messages}).episode
        assert (episode.task, script(episode)[1:]) == ("It crashes.", self.STEPS[:3])
