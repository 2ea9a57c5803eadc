#!/usr/bin/env python3
"""Writes models.json from LiteLLM's public list of models, and from corrections.json.

With no argument it takes the list from LiteLLM's newest release on PyPI. Or give it the path of a LiteLLM wheel.
"""

import datetime
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

Row = dict[str, Any]

HERE = Path(__file__).parent
LIST = "litellm/model_prices_and_context_window_backup.json"

# LiteLLM's name for each built-in provider, and Baton's.
PROVIDERS = {
    "anthropic": "anthropic",
    "dashscope": "qwen",
    "deepseek": "deepseek",
    "gemini": "google",
    "groq": "groq",
    "minimax": "minimax",
    "mistral": "mistral",
    "moonshot": "moonshot",
    "openai": "openai",
    "openrouter": "openrouter",
    "together_ai": "together",
    "xai": "xai",
    "zai": "zai",
}
PRICES = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cacheRead": "cache_read_input_token_cost",
    "cacheWrite": "cache_creation_input_token_cost",
}
EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"]


def rate(listed: Row, suffix: str = "") -> Row:
    """Dollars for a million tokens. A cached token without a price of its own costs as much as any other."""
    price = {ours: listed.get(theirs + suffix) for ours, theirs in PRICES.items()}
    price["output"] = price["output"] or listed[PRICES["output"]]
    return {name: round((dollars or price["input"] or 0) * 1e6, 6) for name, dollars in price.items()}


def hours_of_week(off_peak: Row) -> list[list[int]]:
    """Ranges of whole hours since Monday 00:00 UTC."""
    hours: set[int] = set()
    for window in off_peak.get("windows", [off_peak]):
        spans = window["hours_utc"]
        for span in [spans] if isinstance(spans, str) else spans:
            start, end = (int(time.removesuffix(":00")) for time in span.split("-"))
            of_day = [hour % 24 for hour in range(start, end if end > start else end + 24)]
            hours.update((day - 1) * 24 + hour for day in window.get("weekdays", range(1, 8)) for hour in of_day)
    starts = sorted(hour for hour in hours if hour - 1 not in hours)
    ends = sorted(hour + 1 for hour in hours if hour + 1 not in hours)
    return [list(pair) for pair in zip(starts, ends, strict=True)]


def prices(listed: Row) -> list[Row] | None:
    """The usual rate, followed by those for long prompts and for quiet hours."""
    if tiers := listed.get("tiered_pricing"):
        return [({"above": int(tier["range"][0])} if tier["range"][0] else {}) | rate(tier) for tier in tiers]
    if listed.get(PRICES["input"]) is None or listed.get(PRICES["output"]) is None:
        return None
    rates = [rate(listed)]
    sizes = (re.fullmatch(r"input_cost_per_token_above_(\d+)k_tokens", key) for key in listed)
    for thousands in sorted(int(size[1]) for size in sizes if size):
        rates.append({"above": thousands * 1000} | rate(listed, f"_above_{thousands}k_tokens"))
    if off_peak := listed.get("off_peak_pricing"):
        rates.append({"hours": hours_of_week(off_peak)} | rate(off_peak))
    return rates


def efforts(listed: Row) -> list[str] | None:
    """The efforts that the model takes, where the list tells."""
    if levels := listed.get("reasoning_effort_levels"):
        return [effort for effort in EFFORTS if effort in levels]
    takes = {effort: listed.get(f"supports_{effort}_reasoning_effort") for effort in EFFORTS}
    if listed.get("supports_adaptive_thinking"):
        takes["none"] = not listed.get("thinking_always_on")
    elif listed["litellm_provider"] == "anthropic":
        return None
    elif listed["litellm_provider"] != "gemini" and all(flag is None for flag in takes.values()):
        return None
    usual = ("low", "medium", "high")
    return [effort for effort, flag in takes.items() if flag or (flag is None and effort in usual)]


def facts(listed: Row) -> Row:
    reasons = bool(listed.get("supports_reasoning"))
    row = {
        "window": listed.get("max_input_tokens"),
        "output": listed.get("max_output_tokens"),
        "vision": listed.get("supports_vision"),
        "reasoning": reasons,
        "efforts": efforts(listed) if reasons else None,
        "adaptive": listed.get("supports_adaptive_thinking"),
        "temperature": listed.get("supports_sampling_params"),
        "ends": listed.get("deprecation_date"),
        "prices": prices(listed),
    }
    return {name: value for name, value in row.items() if value is not None}


def catalogue(listing: dict[str, Row], corrections: Row) -> dict[str, Row]:
    models: dict[str, Row] = {}
    # A model can be listed with and without its provider's prefix. The entry with the prefix comes last, and stands.
    for key, listed in sorted(listing.items(), key=lambda item: "/" in item[0]):
        theirs = listed.get("litellm_provider")
        if theirs in PROVIDERS and listed.get("mode") in ("chat", "responses") and not key.startswith("ft:"):
            if listed.get("supports_function_calling") or listed.get("deprecation_date"):
                models[f"{PROVIDERS[theirs]}/{key.removeprefix(f'{theirs}/')}"] = facts(listed)
    for name, original in corrections["copies"].items():
        models.setdefault(name, dict(models[original]))
    for pattern, changes in corrections["changes"].items():
        for name in [name for name in models if fnmatchcase(name, pattern)] or [pattern]:
            models.setdefault(name, {}).update(changes)
    return dict(sorted(models.items()))


def download(folder: str) -> Path:
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    subprocess.run([*pip, "--dest", folder, "litellm"], check=True)
    return next(Path(folder).glob("litellm-*.whl"))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        wheel = Path(sys.argv[1]) if len(sys.argv) > 1 else download(folder)
        with zipfile.ZipFile(wheel) as archive:
            listing = json.loads(archive.read(LIST))
    models = catalogue(listing, json.loads((HERE / "corrections.json").read_text()))
    source = f"LiteLLM {wheel.name.split('-')[1]}, https://github.com/BerriAI/litellm, MIT licence"
    # One model to a line, so that a refresh can be reviewed as a diff.
    rows = ",\n".join(f"{json.dumps(name)}:{json.dumps(row, separators=(',', ':'))}" for name, row in models.items())
    head = f'"date":"{datetime.date.today()}","source":"{source}"'
    (HERE / "models.json").write_text(f'{{{head},"models":{{\n{rows}\n}}}}\n')
    print(f"{len(models)} models from {source}")


if __name__ == "__main__":
    main()
