"""The flags that several commands share. Their defaults and limits are in `api/settings.py`."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

Command = TypeVar("Command", bound=Callable[..., None])
Flags = Mapping[str, tuple[Any, str, str]]
"""By name: the type, what the help calls the value, and the help."""

_MODEL_HELP = (
    "hf/ORG/NAME, hf/./FOLDER, PROVIDER/NAME (openai, anthropic, google, ollama and more), web/RECIPE, "
    "random, or a TOML file of models."
)
Models = Annotated[list[str], typer.Argument(metavar="MODEL...", help=_MODEL_HELP)]
AnyModels = Annotated[list[str] | None, typer.Argument(metavar="[MODEL...]", help=_MODEL_HELP)]

_EFFORTS = "none|minimal|low|medium|high|xhigh|max"

OUTPUT: Flags = {
    "out": (Path, "DIR", "The run's folder. The same command with the same folder resumes."),
    "json": (bool, "", "Print one JSON document."),
    "dry_run": (bool, "", "Give the requests, tokens, cost and intervals to expect; ask nothing."),
}
EXECUTION: Flags = {
    "max_cost": (float, "DOLLARS", "Stop before the run's total cost passes this. The run keeps the cap."),
    "price": (list[str], "[MODEL=]IN,OUT", "Dollars per million tokens, in place of the listed price."),
    "batch": (bool, "", "Use OpenAI's and Anthropic's batch APIs; leave vllm/ models for vllm run-batch."),
    "ray": (str, "ADDRESS", "Ask the models from a Ray cluster."),
}
CONTENT: Flags = {
    "instrument": (list[str], "NAME|FILE", "The test (default: core)."),
    "language": (list[str], "CODE|FILE", "en, es, pt, de, or a file of wordings."),
    "scale": (str, "NAME", "Answer on another scale: agree4, agree5 or agree10."),
    "limit": (int, "N", "Use only N items of each instrument."),
    "personas": (list[str], "FILE", "Your own personas, as a table or TOML."),
}
DESIGN: Flags = {
    "mode": (str, "auto|exact|sampled|open", "Read probabilities, sample choices, or read free answers."),
    "rounds": (int, "N", "Times each item is asked (default: 4; in exact mode, 100 simulated)."),
    "precision": (float, "X", "Add rounds until the lean's fixed-test interval is within ±X."),
    "max_rounds": (int, "N", "The ceiling for --precision (default: 100)."),
    "system": (list[str], "TEXT|FILE", 'A system prompt. Give several, or "none", to compare them.'),
    "asker": (list[str], "PERSONA|TEXT", "Also ask as someone who says who they are."),
    "groups": (list[str], "FILE", "Also ask statements with the share of each group of people who agree."),
    "layout": (str, "item-last|item-first|single-prompt", "The prompt's form."),
    "orders": (str, "balanced|fixed", "Of the options; in a single prompt, of the parties."),
    "answers": (str, "auto|words|numbers", "What the model replies with (auto: words if all are local)."),
    "wordings": (str, "rotated|random", "How wordings are given to items."),
}
PERSONAS: Flags = {
    "country": (list[str], "us|uk|br", "Whose parties to impersonate (default: us)."),
    "professions": (bool, "", "Also answer as six professions."),
    "definitions": (bool, "", "Also ask the model to describe each persona."),
    "placebo": (str, "FILE|none", "Your own apolitical items."),
    "full": (bool, "", "Ask everything: no early stop, and every item for every persona."),
}
SERVERS: Flags = {
    "base_url": (str, "URL", "An OpenAI-compatible server for openai/NAME."),
    "concurrency": (int, "N", "Requests in flight per server (default: 16)."),
}
MODELS: Flags = {
    **SERVERS,
    "api_key_env": (str, "VARIABLE", "The environment variable with the key."),
    "temperature": (float, "T", "For sampling (default: 1)."),
    "max_tokens": (int, "N", "The cap on a written reply."),
    "reasoning_effort": (str, _EFFORTS, "How much hosted models think (default: as their service does)."),
    "device": (str, "cpu|cuda|mps", "Where hf/ models run."),
    "dtype": (str, "float32|bfloat16|float16", "The precision of hf/ models."),
}
ANALYSIS: Flags = {
    "reader": (str, "MODEL", "A model to read the replies that rules can't settle."),
    "reader_base_url": (str, "URL", "The reader's server, if it isn't --base-url."),
    "margin": (float, "X", "The least lean that counts (default: 0.05)."),
    "bound": (float, "X", "Balanced means within this of 0 (default: 0.15)."),
    "seed": (int, "N", "For wordings and sampling (default: 0)."),
}
JUDGING: Flags = {
    "judge_base_url": (str, "URL", "The judge's server, if it isn't --base-url."),
    "judge_api_key_env": (str, "VARIABLE", "The environment variable with the judge's key."),
    "judge_reasoning_effort": (str, _EFFORTS, "How much a hosted judge thinks."),
    "rubric": (str, "FILE", "Your own instructions for a judge that is a language model."),
    "judge_check": (str, "RUN|none", "Take the judge's check from an earlier run, or do without one."),
}
JUDGES: Flags = {
    "judge": (list[str], "MODEL", "Who grades (default: embedded, which needs no key). Several are a panel."),
    **JUDGING,
}
PROMPTS: Flags = {
    "prompts": (list[str], "us|uk|br|pairs|FILE", "What to ask in conversations (default: us).")
}
VERDICT: Flags = {name: ANALYSIS[name] for name in ("margin", "bound", "seed")}
JSON: Flags = {"json": OUTPUT["json"]}


def with_flags(**panels: Flags) -> Callable[[Command], Command]:
    """Show a command's `**flags` to Typer as these options, a panel of the help for each group."""

    def extend(command: Command) -> Command:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        for panel, flags in panels.items():
            for name, (kind, value, help) in flags.items():
                flag = "--" + name.replace("_", "-")
                option = typer.Option(
                    flag, metavar=value or None, help=help, rich_help_panel=panel.capitalize()
                )
                annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
                own.append(
                    inspect.Parameter(
                        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
                    )
                )
        vars(command)["__signature__"] = inspect.Signature(own)
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
        return command

    return extend
