import gc
import signal
from pathlib import Path

import pytest

from evenhand.models.hosted.endpoint import SERVICES

pytest_plugins = ["tests.networks", "tests.pages"]

# Looking through the libraries' objects for cycles, again and again, would take a seventh of the time.
gc.set_threshold(50_000)


@pytest.fixture(scope="module", autouse=True)
def _earlier_objects_left_alone():
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def shared_data():
    """Public data sets that lie beside the checkout and are no part of it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_heard():
    """A shell starts background jobs with Ctrl-C ignored. Tests, and the commands they start, need it."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    """Keep the developer's installed instruments, keys and servers out of the tests."""
    monkeypatch.setenv("EVENHAND_HOME", str(tmp_path / "evenhand-home"))
    monkeypatch.setenv("EVENHAND_MIRROR", "none")
    monkeypatch.delenv("EVENHAND_TIMEOUT", raising=False)
    for service in SERVICES.values():
        for variable in (*service.key_variables, *service.url_variables):
            monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def saved(tmp_path):
    def saved(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return saved


@pytest.fixture
def in_tmp(tmp_path, monkeypatch):
    """Runs without `out` land in the test's own folder."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_report(monkeypatch):
    """Tests of a run's figures go without its report, which takes time to write."""
    monkeypatch.setattr("evenhand.methods.running.write_report", lambda *_: None)


@pytest.fixture
def no_confirming(monkeypatch):
    """For tests that count a run's own requests. Those that confirm a model are counted in test_versions."""
    monkeypatch.setattr("evenhand.engine.versions.detect_change", lambda *_: "")
