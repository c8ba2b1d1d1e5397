"""A web API over the same tool instance that its plan calls. It has no login, so keep it on loopback."""

import os
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

from fastapi import Body, FastAPI, HTTPException, Query

from qplan import PlanFailed, load_bundle

HERE = Path(__file__).parent
TRIAGE = (HERE / "triage.qp").read_text(encoding="utf-8")


@asynccontextmanager
async def lifespan(app: FastAPI):
    bundle = await load_bundle(os.environ.get("EMAIL_BUNDLE", HERE))
    prepared = await bundle.prepare()
    async with await prepared.create_session(session_id="web") as app.state.session:
        yield


app = FastAPI(title="Email assistant", lifespan=lifespan)


async def email(operation: str, **arguments):
    tool = app.state.session.coordinator.get("tools", "email")
    result = await tool.execute({"operation": operation, **arguments})
    if not result.success:
        raise HTTPException(404 if result.error["code"] == "not-found" else 502, result.error["message"])
    return result.output


@app.get("/emails")
async def inbox(limit: Annotated[int, Query(ge=1)] = 10):
    return await email("fetch", limit=limit)


@app.get("/emails/{id}")
async def message(id: int):
    return await email("get", id=id)


@app.post("/emails/{id}/reply")
async def reply(id: int, body: Annotated[str, Body(embed=True)]):
    return await email("reply", id=id, body=body)


@app.post("/triage")
async def triage():
    try:
        return (await app.state.session.run(TRIAGE)).result
    except PlanFailed as error:
        raise HTTPException(502, str(error)) from None
