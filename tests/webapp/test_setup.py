"""Starting a job, with no browser and no request to any model."""

from evenhand.engine.reconnecting import check_address, remember
from evenhand.webapp.jobs import Job
from evenhand.webapp.models import BY_ADDRESS, ModelChoice
from evenhand.webapp.pages import FormInput
from evenhand.webapp.setup import start
from evenhand.webapp.workspace import Workspace


def test_addresses_that_were_typed_need_no_consent_though_they_go_into_a_file(tmp_path, monkeypatch):
    workspace, orders = Workspace(tmp_path), []
    chatbots = tuple(ModelChoice(BY_ADDRESS, name, f"https://{name}.invalid/v1") for name in "ab")
    job = Job(command="survey", title="Two", chatbots=chatbots, forecast=())
    monkeypatch.setattr(workspace, "begin", lambda _, order: orders.append(order))
    start(workspace, FormInput(posted=True), workspace.new_folder(job))
    [order] = orders
    assert order.call.arguments[0].endswith(".toml")
    for spec in order.specs:
        remember(spec)
    for spec in job.specs():
        monkeypatch.setenv(spec.api_key_env, "a-typed-key")
        check_address(spec, "models.toml")
