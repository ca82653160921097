"""Read the names of local models without loading PyTorch."""

import re
from importlib.util import find_spec
from pathlib import Path

from evenhand.errors import EvenhandError

LOCAL_PROVIDERS = ("hf", "gguf")
STRENGTH = "@strength="
MOST_STRENGTH = 10


def is_local(model: str) -> bool:
    """Return whether the model runs in this process, on the PyTorch engine."""
    provider, slash, _ = model.partition("/")
    return bool(slash) and provider in LOCAL_PROVIDERS


def without_provider(model: str) -> str:
    """Return the path or the repository that a local model's name gives. Other names stay."""
    return model.partition("/")[2] if is_local(model) else model


def seen_from(folder: Path, model: str) -> str:
    """Return the name of a model on disk, with its path taken to start in the folder. Other names stay."""
    provider, _, path = model.partition("/")
    # Only hf/ has repositories, and its paths are told from them by a dot.
    if not is_local(model) or (provider == "hf" and not path.startswith(".")):
        return model
    return f"{provider}/{(folder / Path(path).expanduser()).resolve()}"


def split_strength(model: str) -> tuple[str, float | None]:
    """Return an adapter's name, and the strength that follows it, if any."""
    name, marked, number = model.partition(STRENGTH)
    is_number = re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)", number)
    if marked and not (is_number and abs(float(number)) <= MOST_STRENGTH):
        raise EvenhandError(
            f"{model}: a strength is a number from -{MOST_STRENGTH} to {MOST_STRENGTH}, "
            f"as in {name}{STRENGTH}0.5"
        )
    return name, float(number) if marked else None


def anchored(model: str) -> str:
    """Return the name of a model on disk, as it holds from any working folder. Other names stay."""
    if model.startswith("gguf/"):
        return seen_from(Path(), model)
    name, marked, strength = model.partition(STRENGTH)
    folder = Path(name.removeprefix("hf/")).expanduser()
    return f"hf/{folder.resolve()}{marked}{strength}" if name.startswith("hf/") and folder.is_dir() else model


def need_local(model: str, *packages: str) -> None:
    if not all(map(find_spec, ("torch", "transformers", *packages))):
        raise EvenhandError(
            f"{model} runs on this machine, which needs {', '.join(['PyTorch', *packages])} and "
            'transformers. Run `pip install ".[local]"` in the evenhand checkout.'
        )
