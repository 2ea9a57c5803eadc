"""An agent on the protocol's official package. It keeps each prompt in a file, and does what the prompt's words say."""

import asyncio
import sys
from pathlib import Path

import acp
from acp import schema


class Agent:
    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, **_):
        capabilities = schema.AgentCapabilities(load_session="--loads" in sys.argv)
        return schema.InitializeResponse(protocol_version=protocol_version, agent_capabilities=capabilities)

    async def new_session(self, cwd, **_):
        return schema.NewSessionResponse(session_id="first")

    async def load_session(self, cwd, session_id, **_):
        await self.say(session_id, "replayed history")
        return schema.LoadSessionResponse()

    async def cancel(self, session_id, **_):
        pass

    async def say(self, session_id, text):
        chunk = schema.TextContentBlock(type="text", text=text)
        update = schema.AgentMessageChunk(session_update="agent_message_chunk", content=chunk)
        await self.client.session_update(session_id=session_id, update=update)

    async def prompt(self, session_id, prompt, **_):
        text = prompt[0].text
        with Path("prompts").open("a") as prompts:
            prompts.write(repr(text) + "\n")
        if "Hang." in text:
            await asyncio.Event().wait()
        if "Patch." in text:
            await self.patch(session_id)
        await self.say(session_id, "outside-result")
        return schema.PromptResponse(stop_reason="end_turn")

    async def patch(self, session_id):
        await self.say(session_id, "I will patch it.")
        where = [schema.ToolCallLocation(path=str(Path("patch").absolute()))]
        call = schema.ToolCallUpdate(tool_call_id="1", title="Write the patch", kind="edit", locations=where)
        kinds = ["allow_always", "allow_once", "reject_once"]
        options = [schema.PermissionOption(option_id=kind, name=kind, kind=kind) for kind in kinds]
        answer = await self.client.request_permission(session_id=session_id, tool_call=call, options=options)
        Path("patch").write_text(answer.outcome.option_id)
        done = schema.ToolCallProgress(session_update="tool_call_update", tool_call_id="1", status="completed")
        await self.client.session_update(session_id=session_id, update=done)


asyncio.run(acp.run_agent(Agent()))
