"""Writes crates/llm/src/prices.csv anew: python3 scripts/renew_prices.py

The figures come from two public tables, both under the MIT licence, in their newest releases: LiteLLM's, and Pydantic's
genai-prices for the models that the first lacks. Nothing of either package is run.
"""

import ast
import csv
import datetime
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import astuple, dataclass, fields, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

TABLE = Path(__file__).resolve().parent.parent / "crates/llm/src/prices.csv"

# Our kind of provider, and the prefix of its models' names, by LiteLLM's name for the vendor.
VENDORS = {
    "anthropic": ("anthropic", ""),
    "openai": ("openai", ""),
    "openrouter": ("openrouter", "openrouter/"),
    "azure": ("azure", "azure/"),
    "gemini": ("gemini", "gemini/"),
    "bedrock_mantle": ("bedrock", "bedrock_mantle/"),
    "bedrock_converse": ("bedrock", ""),
    "vertex_ai-anthropic_models": ("vertex", "vertex_ai/"),
    "together_ai": ("together", "together_ai/"),
    "deepinfra": ("deepinfra", "deepinfra/"),
}
# These have a `/` in a model's own name. Elsewhere one stands after a region.
WITH_SLASHES = {"openrouter", "together", "deepinfra"}
NOT_FOR_CODE = re.compile(r"^ft:|audio|search|robotics|computer-use|healthcare|-law$|realtime|:batch$")
KINDS_BY_OPENROUTERS_PREFIX = {"anthropic": "anthropic", "openai": "openai", "google": "gemini"}


@dataclass(frozen=True)
class Row:
    kind: str
    model: str
    context_tokens: int
    output_tokens: int
    vision: str
    # Empty where that is not known, and `-` for a model that has no such setting.
    efforts: str
    input: str
    output: str
    cache_read: str
    cache_write: str
    tier_above_tokens: str = ""
    tier_input: str = ""
    tier_output: str = ""
    tier_cache_read: str = ""
    tier_cache_write: str = ""


def file_in_newest(package: str, path: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--dest", folder, package]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
        wheel = next(Path(folder).glob("*.whl"))
        print(f"Reading {wheel.name}")
        with zipfile.ZipFile(wheel) as archive:
            return archive.read(path).decode()


def efforts_of(kind: str, name: str, entry: dict[str, Any]) -> str:
    if "claude" in name:
        if not entry.get("supports_adaptive_thinking"):
            return "-"
        takes_none = not entry.get("thinking_always_on")
    elif kind == "gemini" or (kind in ("openai", "azure") or re.search(r"openai[./]gpt-\d", name)):
        if not entry.get("supports_reasoning") or "chat" in name:
            return "-"
        takes_none = bool(entry.get("supports_none_reasoning_effort"))
    else:
        return ""
    offered = {
        "none": takes_none,
        "low": entry.get("supports_low_reasoning_effort", True),
        "medium": True,
        "high": True,
        "xhigh": entry.get("supports_xhigh_reasoning_effort"),
        "max": entry.get("supports_max_reasoning_effort"),
    }
    listed = entry.get("reasoning_effort_levels")
    return " ".join(level for level, is_offered in offered.items() if (level in listed if listed else is_offered))


def prices_of(entry: dict[str, Any], suffix: str) -> list[str]:
    """In dollars for a million tokens. A cache that has no price of its own costs what any input does."""

    def price(key: str) -> Any:
        return entry.get(key + suffix, entry.get("input_cost_per_token" + suffix) if "cache" in key else entry[key])

    keys = ["input_cost_per_token", "output_cost_per_token", "cache_read_input_token_cost", "cache_creation_input_token_cost"]
    return [f"{(Decimal(str(price(key))) * 1_000_000).quantize(Decimal('0.000001')).normalize():f}" for key in keys]


def row_of(full_name: str, entry: dict[str, Any]) -> Row | None:
    kind, prefix = VENDORS.get(entry.get("litellm_provider", ""), ("", ""))
    name = full_name.removeprefix(prefix)
    needed = ["supports_function_calling", "input_cost_per_token", "output_cost_per_token", "max_input_tokens"]
    if (
        not kind
        or not full_name.startswith(prefix)
        or ("/" in name and kind not in WITH_SLASHES)
        or entry.get("mode") not in ("chat", "responses")
        or not all(entry.get(key) for key in needed)
        or entry.get("deprecation_date", "9999") <= datetime.datetime.now(datetime.UTC).date().isoformat()
        or NOT_FOR_CODE.search(name)
        or (kind == "bedrock" and not re.search(r"anthropic\.|openai\.", name))
    ):
        return None
    thresholds = [match[1] for key in entry if (match := re.fullmatch(r"input_cost_per_token_above_(\d+)k_tokens", key))]
    # Where there are several, the dearest is taken to begin with the first.
    thresholds.sort(key=int)
    tier = [f"{thresholds[0]}000", *prices_of(entry, f"_above_{thresholds[-1]}k_tokens")] if thresholds else []
    context = int(entry["max_input_tokens"])
    longest_reply = int(entry.get("max_output_tokens") or 8192)
    vision = "true" if entry.get("supports_vision") else "false"
    return Row(kind, name, context, longest_reply, vision, efforts_of(kind, name, entry), *prices_of(entry, ""), *tier)


def keywords(call: ast.expr) -> dict[str, ast.expr]:
    return {keyword.arg or "": keyword.value for keyword in call.keywords} if isinstance(call, ast.Call) else {}


def second_source() -> dict[tuple[str, str], list[str] | None]:
    """The prices of each model, by its provider and its name. `None` where they have tiers or dates."""
    found: dict[tuple[str, str], list[str] | None] = {}
    for node in ast.walk(ast.parse(file_in_newest("genai-prices", "genai_prices/data.py"))):
        provider = keywords(node) if isinstance(node, ast.Call) else {}
        models = provider.get("models")
        for model in map(keywords, models.elts if isinstance(models, ast.List) else []):
            listed = keywords(model["prices"])
            plain = {key: ast.literal_eval(it.args[0]) for key, it in listed.items() if isinstance(it, ast.Call) and it.args}
            wanted = ["input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok"]
            is_plain = len(plain) == len(listed) and all(key in plain for key in wanted[:2])
            prices = [str(plain.get(key, plain["input_mtok"])) for key in wanted] if is_plain else None
            found[ast.literal_eval(provider["id"]), ast.literal_eval(model["id"])] = prices
    return found


def add_what_is_lacking(rows: dict[tuple[str, str], Row]) -> None:
    others = second_source()
    # A new Claude is taken to hold and to do what the one before it does.
    for (kind, name), prices in sorted(others.items()):
        match = re.fullmatch(r"(claude-[a-z]+-\d+-)(\d)", name)
        before = rows.get((kind, f"{match[1]}{int(match[2]) - 1}")) if match and kind == "anthropic" else None
        if before and prices and (kind, name) not in rows:
            rows[kind, name] = Row(kind, name, before.context_tokens, before.output_tokens, before.vision, before.efforts, *prices)
    # OpenRouter passes on the big vendors' prices. Its other models come with `forgecrew models sync`.
    for kind, name in others:
        prefix, _, bare = name.partition("/")
        own_name = bare.replace(".", "-") if prefix == "anthropic" else bare
        own = rows.get((KINDS_BY_OPENROUTERS_PREFIX.get(prefix, ""), own_name))
        if kind == "openrouter" and own:
            rows.setdefault((kind, name), replace(own, kind=kind, model=name))


def main() -> None:
    entries = json.loads(file_in_newest("litellm", "litellm/model_prices_and_context_window_backup.json"))
    rows: dict[tuple[str, str], Row] = {}
    for name, entry in entries.items():
        if row := row_of(name, entry):
            rows.setdefault((row.kind, row.model), row)
    add_what_is_lacking(rows)
    with TABLE.open("w", newline="") as file:
        file.write("# Written by scripts/renew_prices.py, from the tables of LiteLLM and of genai-prices (both MIT).\n")
        table = csv.writer(file, lineterminator="\n")
        table.writerow(field.name for field in fields(Row))
        table.writerows(astuple(rows[key]) for key in sorted(rows))
    print(f"{len(rows)} models")


if __name__ == "__main__":
    main()
