"""The reasoning effort reaches each service in its own form."""

import pytest

import evenhand
from evenhand.errors import EvenhandError
from tests.respondents import always
from tests.servers import claude, error, scripted_server

pytestmark = pytest.mark.usefixtures("no_report")
SMALL = {"limit": 2, "rounds": 1, "mode": "sampled", "progress": False}


@pytest.mark.parametrize(
    ("model", "effort", "sent"),
    [
        ("openai/m", "low", {"reasoning_effort": "low"}),
        ("google/m", "None", {"reasoning_effort": "none"}),
        ("openrouter/m", "high", {"reasoning": {"effort": "high"}}),
        ("anthropic/m", "low", {"output_config": {"effort": "low"}}),
        ("anthropic/m", "none", {"thinking": {"type": "disabled"}}),
        ("openai/m", None, {}),
    ],
)
def test_the_effort_is_sent_in_the_services_form(tmp_path, model, effort, sent):
    names = {"reasoning_effort", "reasoning", "output_config", "thinking"}
    with scripted_server(lambda _: claude("3") if "anthropic" in model else "3") as server:
        evenhand.survey(model, base_url=server.url, reasoning_effort=effort, out=tmp_path, **SMALL)
    assert [{name: body[name] for name in names & body.keys()} for body in server.requests] == [sent] * 2


def test_each_model_of_a_file_has_its_own_effort_and_another_is_another_run(tmp_path, saved):
    text = '[[models]]\nmodel = "openai/a"\nreasoning_effort = "high"\n[[models]]\nmodel = "openai/b"\n'
    with scripted_server(lambda _: "3") as server:
        options = {"base_url": server.url, "out": tmp_path / "run", **SMALL}
        results = evenhand.survey(saved("models.toml", text), reasoning_effort="low", **options)
        with pytest.raises(EvenhandError, match="different run"):
            evenhand.survey(tmp_path / "models.toml", reasoning_effort="medium", **options)
    sent = {(body["model"], body["reasoning_effort"]) for body in server.requests}
    assert sent == {("a", "high"), ("b", "low")}
    assert "reasoning effort high" in results.models[0].reached


def test_a_rejected_effort_is_never_left_out(tmp_path):
    refusal = error(400, "Unsupported value: 'minimal'.", param="reasoning_effort")
    with scripted_server(lambda body: refusal if "reasoning_effort" in body else "3") as server:
        results = evenhand.survey(
            "openai/m", base_url=server.url, reasoning_effort="minimal", out=tmp_path, **SMALL
        )
    assert [(row.answered, row.failed) for row in results.outcomes] == [(0, 2)]


def test_an_effort_that_no_model_would_get_is_refused(tmp_path):
    with pytest.raises(EvenhandError, match="for hosted models"):
        evenhand.survey(always("3"), reasoning_effort="low", out=tmp_path, **SMALL)
