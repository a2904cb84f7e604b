"""A scripted ACP agent. It obeys each `% VERB REST` of a prompt, and logs what it is sent.

    agent.py FOLDER [RECORDING]
"""

import json
import os
import queue
import re
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path

FOLDER = Path(sys.argv[1])
incoming, cancelled = queue.Queue(), threading.Event()
session, calls = {}, 0
OPTIONS = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]


class Ended(Exception):
    pass


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": "s1", "update": {"sessionUpdate": kind, **fields}})


def text(words):
    return {"type": "text", "text": words}


def ask(method, **params):
    send(id="q", method=method, params={"sessionId": "s1", **params})
    return incoming.get()


def listen():
    for line in sys.stdin:
        with open(FOLDER / "log", "a") as log:
            log.write(line)
        message = json.loads(line)
        cancelled.set() if message.get("method") == "session/cancel" else incoming.put(message)
    os._exit(0)


def call(asks, perform, **fields):
    global calls
    calls += 1
    this = {"toolCallId": f"c{calls}"}
    update("tool_call", **this, title="Tool", status="pending" if asks else "in_progress", **fields)
    if asks:
        answer = ask("session/request_permission", toolCall=this, options=OPTIONS)
        if answer["result"]["outcome"].get("optionId") != "allow_once":
            update("tool_call_update", **this, status="failed")
            raise Ended("end_turn")
    update("tool_call_update", **this, status="completed", **perform())


def run(command):
    output = subprocess.PIPE
    child = subprocess.Popen(command, shell=True, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT, text=True)
    while child.poll() is None:
        if cancelled.wait(0.01):
            raise Ended("cancelled")
    return {"rawOutput": {"output": child.stdout.read(), "exit_code": child.returncode}}


def delegate(tool, arguments):
    [server] = session["mcpServers"]
    headers = {it["name"]: it["value"] for it in server["headers"]}
    body = {"id": 1, "method": "tools/call", "params": {"name": tool, "arguments": json.loads(arguments)}}
    reply = urllib.request.urlopen(urllib.request.Request(server["url"], json.dumps(body).encode(), headers))
    return json.load(reply)["result"]["content"][0]["text"]


def obey(verb, rest):
    if verb in ("run", "ask"):
        call(verb == "ask", lambda: run(rest), kind="execute", rawInput={"command": rest})
    elif verb == "edit":
        path = Path(rest).absolute()
        diff = {"type": "diff", "path": str(path), "oldText": None, "newText": "edited\n"}
        call(True, lambda: path.write_text("edited\n") and {}, kind="edit", content=[diff])
    elif verb in ("say", "think"):
        update("agent_message_chunk" if verb == "say" else "agent_thought_chunk", content=text(rest + "\n"))
    elif verb == "plan":
        states = ["completed", "in_progress", "pending"]
        update("plan", entries=[{"content": it, "status": state, "priority": "low"} for it, state in zip(rest.split(","), states)])
    elif verb == "cost":
        update("usage_update", used=500, size=1000, cost={"amount": float(rest), "currency": "USD"})
    elif verb == "request":
        obey("say", json.dumps(ask(rest, path="/etc/hostname", command="true")))
    elif verb == "mcp":
        obey("say", delegate(*rest.split(" ", 1)))
    elif verb == "stubborn":
        session["again"] = rest
        obey("ask", rest)
    elif verb == "crash":
        print(rest, file=sys.stderr, flush=True)
        os._exit(7)
    elif verb == "garbage":
        print(rest, flush=True)
    elif verb == "hang":
        threading.Event().wait()


def prompt(words):
    cancelled.clear()
    if refusal := re.search(r"% error (\S+) (.*)", words):
        return {"error": {"code": int(refusal[1]), "message": refusal[2]}}
    steps = re.findall(r"(?m)^[^%\n]*% (\w+) ?(.*)", words) or [("say", "Heard.")]
    stop = "end_turn"
    try:
        for step in [("ask", session["again"])] if "again" in session else steps:
            obey(*step)
        obey("say", "RESULT: success\nTL;DR: Scripted.")
    except Ended as ended:
        stop = str(ended)
    return {"result": {"stopReason": stop, "usage": {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}}}


def replay(lines, request):
    """What the real agent sent for the next request of this method, up to its reply."""
    start = next((at for at, it in enumerate(lines) if it["message"].get("method") == request["method"]), None)
    if start is None:
        return prompt("") if request["method"] == "session/prompt" else {"result": {}}
    recorded = lines.pop(start)["message"]["id"]
    while True:
        line = lines.pop(start)
        message = line["message"]
        if line["from"] == "client":
            continue
        if "method" not in message and message["id"] == recorded:
            return {"result": message["result"]}
        send(**message)
        if "id" in message:
            incoming.get()


threading.Thread(target=listen, daemon=True).start()
recording = sys.argv[2:] and Path(sys.argv[2]).read_text().replace("/project", os.getcwd())
recording = recording and [json.loads(line) for line in recording.splitlines()]
while True:
    request = incoming.get()
    method, params = request["method"], request["params"]
    if sys.argv[2:]:
        reply = replay(recording, request)
    elif method == "initialize":
        can = {"loadSession": True, "mcpCapabilities": {"http": True}}
        reply = {"result": {"protocolVersion": 1, "agentCapabilities": can}}
    elif method == "session/prompt":
        reply = prompt(params["prompt"][0]["text"])
    else:
        session.update(params)
        reply = {"result": {"sessionId": "s1"}}
    send(id=request["id"], **reply)
