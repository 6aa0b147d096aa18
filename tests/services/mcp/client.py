"""Drives a server with the official Python SDK, and prints what it saw as JSON.

Usage: client.py MODE bearer URL TOKEN | MODE stdio COMMAND... | MODE sign-in URL NAME | MODE machine URL ISSUER ID SECRET
"""

import asyncio
import json
import re
import sys
from typing import Any

import httpx2
import mcp
from mcp.client.oauth import BearerAuth, BrowserAuth, ClientCredentialsAuth


async def sign_in(url: str, name: str) -> None:
    """Fills in the issuer's sign-in and consent forms, as a person would."""
    async with httpx2.AsyncClient(follow_redirects=True, trust_env=False) as browser:
        page = await browser.get(url)
        while form := re.search(r'action="([^"]+)".*?name="prompt" value="(\w+)"', page.text, re.DOTALL):
            page = await browser.post(page.url.join(form[1]), data={"prompt": form[2], "login": name, "password": "any"})


def connect(mode: Any, how: str, target: str, *rest: str) -> mcp.Client:  # noqa: ANN401
    browsing = []

    async def open_url(url: str) -> None:
        browsing.append(asyncio.create_task(sign_in(url, rest[0])))

    auth: httpx2.Auth
    match how:
        case "stdio":
            return mcp.Client(mcp.StdioServerParameters(command=target, args=list(rest)), mode=mode)
        case "sign-in":
            auth = BrowserAuth("exhibit-tests", open_url=open_url)
        case "machine":
            issuer, client, secret = rest
            auth = ClientCredentialsAuth(target, issuer=issuer, client_id=client, client_secret=secret, scopes=["evidence:read"])
        case _:
            auth = BearerAuth(rest[0])
    return mcp.Client(target, auth=auth, mode=mode)


async def main() -> None:
    async with asyncio.timeout(60), connect(*sys.argv[1:]) as client:
        tools = await client.list_tools()
        answer = await client.call_tool("list_services", {"start": "now-1h", "end": "now"})
        refusal = await client.call_tool("list_services", {})
        health = await client.read_resource("exhibit://health")
        prompt = await client.get_prompt("investigate_service", {"service": "checkout"})
        seen = {
            "version": client.protocol_version,
            "tools": [tool.name for tool in tools.tools],
            "answer": answer.structured_content,
            "refused": refusal.is_error,
            "resources": len(health.contents),
            "messages": len(prompt.messages),
        }
    print(json.dumps(seen))


asyncio.run(main())
