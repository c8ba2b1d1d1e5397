"""How large a listing is, and how often `find` has the right tool. docs/agents.md has the method."""

import json
import re
import sys
import time
from pathlib import Path
from typing import Any

import click
import company

from qplan import ModuleRegistry, PlanTool, action_module, module_listing
from qplan.modules.forms import is_module

HERE = Path(__file__).parent
Tool = dict[str, Any]
Request = tuple[list[str], str]


def registry_of(tools: list[Tool], stdlib: Any = False) -> ModuleRegistry:
    options = ({"id": tool["name"]} | {key: tool[key] for key in tool if key != "name"} for tool in tools)
    return ModuleRegistry([action_module(lambda inputs: None, **each) for each in options], stdlib=stdlib)


def size_ratio(tools: list[Tool]) -> float:
    """The listing, with result types, over the definitions that a model would be sent, which have none."""
    definitions = [{key: tool[key] for key in ("name", "description", "input_schema")} for tool in tools]
    return len(module_listing(registry_of(tools))) / len(json.dumps(definitions, ensure_ascii=False))


def misses(tool: PlanTool, requests: list[Request]) -> list[str]:
    """The requests for which none of the modules that `find` gives is a right one."""
    return [text for right, text in requests if not set(right) & set(re.findall(r"^## (\S+)$", tool.find(text), re.M))]


def typed_tools(name: str) -> list[Tool]:
    """The Python functions of one set of first drafts, with the schemas that pydantic makes for them."""
    sys.path.insert(0, str(HERE.parent / "first_drafts"))
    registry = ModuleRegistry(filter(is_module, vars(__import__(f"{name}_tools")).values()), stdlib=False)
    tools = []
    for module in registry.list():
        for each in module["operations"]:
            takes = {"type": "object", "properties": each["arguments"], "required": each["required"]}
            takes |= {"$defs": each["$defs"]} if each["$defs"] else {}
            name = "_".join(filter(None, [module["id"], each["name"]]))
            about = each["description"]
            tools.append(
                {"name": name, "description": about, "input_schema": takes, "output_schema": each["output_schema"]}
            )
    return tools


def module_id(operation_id: str) -> str:
    return operation_id.replace("/", ".").replace("-", "_")


def openapi_tools(document: dict[str, Any]) -> list[Tool]:
    """A tool for each operation, with no `$ref` left in its schemas."""

    def inlined(node: Any, depth: int = 0) -> Any:
        if isinstance(node, list):
            return [inlined(each, depth) for each in node]
        if not isinstance(node, dict):
            return node
        if isinstance(node.get("$ref"), str):
            _, _, kind, name = node["$ref"].split("/")
            return inlined(document["components"][kind][name], depth + 1) if depth < 4 else {}
        return {key: inlined(each, depth) for key, each in node.items() if not key.startswith(("example", "x-"))}

    def json_schema(holder: dict[str, Any]) -> dict[str, Any]:
        return holder.get("content", {}).get("application/json", {}).get("schema", {})

    tools = []
    for operation in (inlined(each) for path in document["paths"].values() for each in path.values()):
        body = json_schema(operation.get("requestBody", {}))
        parameters = operation.get("parameters", [])
        fields = {each["name"]: each["schema"] | {"description": each.get("description", "")} for each in parameters}
        required = [each["name"] for each in parameters if each.get("required")] + body.get("required", [])
        successes = [reply for status, reply in operation["responses"].items() if status.startswith("2")]
        tool = {
            "name": module_id(operation["operationId"]),
            "description": f"{operation['summary']}. {operation.get('description', '')}",
            "input_schema": {"type": "object", "properties": fields | body.get("properties", {}), "required": required},
            "output_schema": json_schema(successes[0]) if successes else {},
        }
        tools.append(tool)
    return tools


def requests_in(name: str) -> list[Request]:
    lines = [line.split(": ", 1) for line in (HERE / name).read_text("utf-8").splitlines() if not line.startswith("#")]
    return [([*map(module_id, right.split())], text) for right, text in lines]


def report(name: str, tools: list[Tool], requests: dict[str, list[Request]], verbose: bool) -> None:
    tool = PlanTool(registry_of(tools, "pure"))
    click.echo(f"{name}: {len(tools):,} tools, description {len(tool.description):,}, listing {size_ratio(tools):.2f}")
    for label, some in requests.items():
        if unknown := [each for right, _ in some for each in right if each not in tool.registry]:
            raise click.ClickException(f"the document has no operation {', '.join(unknown)}")
        started = time.process_time()
        missed = misses(tool, some)
        each = (time.process_time() - started) / len(some) * 1000
        click.echo(f"  {label}: {len(some) - len(missed)} of {len(some)} found, {each:.1f} ms a request")
        for text in missed if verbose else ():
            click.echo(f"    missed: {text}")


@click.command(help=__doc__)
@click.option("--github", type=click.File(encoding="utf-8"), help="api.github.com.json of @octokit/openapi.")
@click.option("--verbose", is_flag=True, help="Show the requests that were missed.")
def main(github: Any, verbose: bool) -> None:
    for name in ("first", "fresh"):
        report(f"first drafts, {name}", typed_tools(name), {}, verbose)
    report("company", company.tools(), {"requests": company.requests()}, verbose)
    if github:
        requests = {name: requests_in(f"github_{name}.txt") for name in ("tuning", "fresh")}
        report("GitHub", openapi_tools(json.load(github)), requests, verbose)


if __name__ == "__main__":
    main()
