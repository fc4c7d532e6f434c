import pytest
from django.db.migrations.recorder import MigrationRecorder

from memoryreview import settings
from memoryreview.lib import environment
from memoryreview.lib.errors import Misconfigured


def test_debug_is_off():
    # The module itself: pytest-django turns DEBUG off in django.conf.settings whatever we ship.
    assert settings.DEBUG is False


def test_each_data_folder_keeps_its_own_private_key(tmp_path_factory):
    one, other = tmp_path_factory.mktemp("one"), tmp_path_factory.mktemp("other")
    key = environment.secret_key(one)
    assert len(key) >= 50
    assert environment.secret_key(one) == key != environment.secret_key(other)
    assert [(path.name, path.stat().st_mode & 0o777) for path in one.iterdir()] == [("secret_key", 0o600)]


def test_an_empty_key_file_is_refused(tmp_path):
    (tmp_path / "secret_key").write_text("\n")
    with pytest.raises(Misconfigured, match="secret_key is empty"):
        environment.secret_key(tmp_path)


@pytest.mark.parametrize("folder", [__file__, "~no-such-user/data"])
def test_an_unusable_data_folder_is_named(monkeypatch, folder):
    monkeypatch.setenv("MEMORYREVIEW_HOME", folder)
    with pytest.raises(Misconfigured, match="MEMORYREVIEW_HOME"):
        environment.home()


@pytest.mark.parametrize(
    ("given", "url", "host"),
    [
        ("", "http://127.0.0.1:8000", "127.0.0.1"),
        ("https://Memory.Example.com:443/", "https://memory.example.com", "memory.example.com"),
        ("http://[fd00::1]:8080", "http://[fd00::1]:8080", "[fd00::1]"),
    ],
)
def test_the_public_url_is_spelt_as_a_browser_sends_it(monkeypatch, given, url, host):
    monkeypatch.setenv("MEMORYREVIEW_URL", given)
    assert environment.public_url() == url
    assert set(environment.allowed_hosts(url)) == {"localhost", "127.0.0.1", "[::1]", host}


@pytest.mark.parametrize(
    "url", ["h", "ftp://h", "http://", "http://[h", "http://h:x", "http://h/a", "http://h?a"]
)
def test_a_public_url_is_an_origin(monkeypatch, url):
    monkeypatch.setenv("MEMORYREVIEW_URL", url)
    with pytest.raises(Misconfigured, match="MEMORYREVIEW_URL"):
        environment.public_url()


@pytest.mark.parametrize(
    "url", ["nonsense", "mysql://a:hunter2@h/db", "postgres://a:hunter2@h", "sqlite://", "sqlite://:memory:"]
)
def test_an_unusable_database_url_is_refused_but_not_shown(monkeypatch, tmp_path, url):
    monkeypatch.setenv("MEMORYREVIEW_DATABASE_URL", url)
    with pytest.raises(Misconfigured, match="MEMORYREVIEW_DATABASE_URL") as caught:
        environment.database(tmp_path)
    assert "hunter2" not in str(caught.value)


def test_a_database_from_a_newer_release_is_not_opened(cli):
    MigrationRecorder.Migration.objects.create(app="memoryreview", name="9999_future")
    assert "newer release" in cli("verify", status=1).stderr


def test_a_very_short_secret_key_is_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("MEMORYREVIEW_SECRET_KEY", "secret")
    with pytest.raises(Misconfigured, match="at least 16"):
        environment.secret_key(tmp_path)
