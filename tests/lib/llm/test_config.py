import subprocess
import sys

import pytest

from memoryreview.lib import llm
from memoryreview.lib.llm.config import read

LOCAL, OTHER = "http://localhost:11434/v1", "http://localhost:8080/v1"
OPENAI, ANTHROPIC = "https://api.openai.com/v1", "https://api.anthropic.com"


@pytest.fixture
def env(monkeypatch):
    def set_variables(**values):
        for name, value in values.items():
            monkeypatch.setenv(f"MEMORYREVIEW_{name}", value)

    return set_variables


def test_the_environment_is_read_at_each_call(env):
    env(MODEL=" ", MODEL_URL=LOCAL)
    assert llm.configured("solver") is None
    env(JUDGE_MODEL="large")
    assert (llm.configured("solver"), llm.configured("judge").name) == (None, "large")


@pytest.mark.parametrize(
    ("values", "provider", "url"),
    [
        ({"MODEL": "gpt-x"}, "openai", OPENAI),
        ({"MODEL": "claude-x"}, "anthropic", ANTHROPIC),
        ({"MODEL": "claude-x", "MODEL_URL": LOCAL + "/"}, "openai", LOCAL),
        ({"MODEL": "x", "MODEL_URL": LOCAL + "/chat/completions"}, "openai", LOCAL),
        ({"MODEL": "x", "MODEL_URL": ANTHROPIC + "/v1/"}, "anthropic", ANTHROPIC),
        (
            {"MODEL": "x", "MODEL_URL": "http://localhost/anthropic"},
            "anthropic",
            "http://localhost/anthropic",
        ),
        ({"MODEL": "x", "MODEL_PROVIDER": "Anthropic"}, "anthropic", ANTHROPIC),
        ({"MODEL": "x", "MODEL_PROVIDER": "anthropic", "SOLVER_MODEL_URL": LOCAL}, "openai", LOCAL),
    ],
)
def test_the_provider_and_its_address_are_inferred(env, values, provider, url):
    env(MODEL_KEY="k", **values)
    config = read("solver")
    assert (config.provider, config.url, config.timeout) == (provider, url, 60)


def test_a_role_overrides_only_what_it_sets(env):
    env(MODEL="small", MODEL_URL=LOCAL, MODEL_KEY="shared", JUDGE_MODEL="large", JUDGE_MODEL_TIMEOUT="5")
    judge, solver = read("judge"), read("solver")
    assert (judge.name, judge.url, judge.key, judge.timeout) == ("large", LOCAL, "shared", 5)
    assert (solver.name, solver.timeout) == ("small", 60)
    assert "shared" not in repr(judge)


@pytest.mark.parametrize(
    ("values", "key"),
    [
        ({"JUDGE_MODEL_URL": OTHER}, ""),
        ({"JUDGE_MODEL_URL": OTHER, "JUDGE_MODEL_KEY": "own"}, "own"),
        ({"JUDGE_MODEL_URL": LOCAL + "/"}, "shared"),
    ],
)
def test_the_shared_key_stays_with_the_shared_url(env, values, key):
    env(MODEL="small", MODEL_URL=LOCAL, MODEL_KEY="shared", **values)
    assert read("judge").key == key


def test_one_providers_key_is_not_sent_to_the_other(env):
    env(MODEL="gpt-x", MODEL_KEY="shared", JUDGE_MODEL="claude-x")
    with pytest.raises(llm.ModelError, match="Set MEMORYREVIEW_JUDGE_MODEL_KEY"):
        read("judge")


def test_a_shared_key_alone_serves_roles_only_while_they_use_one_server(env):
    env(MODEL_KEY="shared", SOLVER_MODEL="claude-x", JUDGE_MODEL="claude-y")
    assert read("judge").key == "shared"
    env(JUDGE_MODEL_URL=LOCAL)
    assert read("judge").key == ""


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MODEL_URL", "localhost:11434"),
        ("MODEL_URL", "http://me:secret@localhost/v1"),
        ("MODEL_URL", "http://localhost:secret/v1"),
        ("JUDGE_MODEL_URL", "http://[secret"),
        ("MODEL_KEY", "secret key"),
        ("MODEL_KEY", "secret…"),
        ("MODEL_PROVIDER", "secret"),
        *(("JUDGE_MODEL_TIMEOUT", value) for value in ("secret", "0", "nan", "inf")),
    ],
)
def test_a_bad_value_names_its_variable_and_is_not_repeated(env, name, value):
    env(**{"MODEL": "small", "MODEL_URL": LOCAL, name: value})
    with pytest.raises(llm.ModelError, match=f"MEMORYREVIEW_{name} ") as raised:
        llm.configured("judge")
    assert raised.value.permanent
    assert "secret" not in str(raised.value)


def test_importing_it_loads_neither_django_nor_an_sdk():
    code = "import sys, memoryreview.lib.llm; print({'django', 'openai', 'anthropic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
