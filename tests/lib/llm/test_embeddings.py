"""The local model, which is downloaded from Hugging Face the first time."""

import socket
import sys

import pytest

from memoryreview.lib.llm import ModelError, embeddings
from tests.ops.fixtures import cli  # noqa: F401
from tests.ops.installation import Installation

MODEL = "Xenova/all-MiniLM-L6-v2"


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setenv(embeddings.NAME, MODEL)
    try:
        embeddings.configured().load()
    except ModelError as error:
        pytest.skip(f"{MODEL} could not be downloaded. {error}")
    return embeddings.configured()


def test_a_paraphrase_is_closer_than_a_text_that_shares_words(model):
    texts = [
        "where is my package",
        "track the delivery of a parcel",
        "where is my nearest gym",
        "长 " * 5000,
        "",
    ]
    query, *others = model.embed(texts, timeout=1).astype(float)
    assert [query @ other for other in others].index(max(query @ other for other in others)) == 0
    assert query @ query == pytest.approx(1, abs=0.01) and len(query) == 384


def test_a_downloaded_model_opens_with_no_network(model, monkeypatch):
    monkeypatch.delattr(socket, "getaddrinfo")
    assert embeddings.LocalModel(MODEL).load()


def test_serve_refuses_a_folder_with_no_model_and_a_url_with_no_name(cli, monkeypatch, tmp_path):  # noqa: F811
    monkeypatch.setenv(embeddings.NAME, str(tmp_path))
    monkeypatch.setenv("MEMORYREVIEW_URL", "http://localhost")
    assert "a folder with tokenizer.json" in cli("serve", "--only", "worker", status=1).stderr
    monkeypatch.delenv(embeddings.NAME)
    monkeypatch.setenv(embeddings.URL, "http://127.0.0.1:1/v1")
    assert "name its model" in cli("serve", "--only", "worker", status=1).stderr


@pytest.mark.process
def test_one_flag_turns_hybrid_recall_on(model, tmp_path):
    installation = Installation(tmp_path)
    with installation.serving("--only", "web", "--hybrid") as server:
        headers = {
            "Authorization": f"Bearer {installation.run('token', 'create', '--role', 'agent').stdout.strip()}"
        }
        assert server.request(
            "POST", "/api/v1/episodes", json={"family": "shop", "task": "Hi"}, headers=headers
        ).is_success
        answer = server.request(
            "POST", "/api/v1/recall", json={"family": "shop", "query": "parcel"}, headers=headers
        )
    assert answer.json()["hybrid"] == "applied"


def test_a_missing_extra_says_what_to_install(monkeypatch, tmp_path):
    (tmp_path / "onnx").mkdir()
    for name in ("tokenizer.json", "onnx/model.onnx"):
        (tmp_path / name).touch()
    with pytest.raises(ModelError, match="do not load"):
        embeddings.LocalModel(str(tmp_path)).load()
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ModelError, match=r"\.\[embeddings\]"):
        embeddings.LocalModel(str(tmp_path)).load()
