"""A W&B server on loopback. It speaks enough of the protocol for runs, sweeps and agents."""

import gzip
import itertools
import json
import re
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

KEY = "c0ffee15" * 5
ENTITY = "team"
SWEEP_ID = "sw33p"


@dataclass
class Run:
    options: dict = field(default_factory=dict)  # what the client has said of it: project, group, sweep
    config: dict = field(default_factory=dict)
    rows: list = field(default_factory=list)
    summary: dict = field(default_factory=dict)
    exit_codes: list = field(default_factory=list)  # one for each time that it has ended


class WandbServer:
    """`handout` holds the parameters of the sweep's runs, which are named run0, run1, and so on."""

    def __init__(self):
        self.runs = defaultdict(Run)
        self.files = []
        self.sweep = None
        self.handout = []
        self.to_stop = set()  # runs that are told to stop once they have begun to train
        self.to_cancel = set()  # runs whose agent is told to exit then
        self.most_at_once = 0
        self._busy = {}
        self._run_numbers, self._agent_numbers = itertools.count(), itertools.count()
        self._lock = threading.Lock()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.variables = {"WANDB_BASE_URL": self.url, "WANDB_API_KEY": KEY, "WANDB_MODE": "online"}

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def answer(self, path, body):
        with self._lock:
            if path.endswith("/file_stream"):
                return self._stream(self.runs[path.split("/")[-2]], body)
            if path != "/graphql":
                return {}
            operation = re.search(r"(?:query|mutation)\s+(\w+)", body["query"])[1]
            handler = getattr(self, f"_{operation}", self._Viewer if "Viewer" in operation else lambda _: {})
            return {"data": handler(body.get("variables") or {})}

    def _stream(self, run, body):
        files = body.get("files") or {}
        run.rows += map(json.loads, files.get("wandb-history.jsonl", {}).get("content", []))
        for line in files.get("wandb-summary.json", {}).get("content", []):
            run.summary = json.loads(line)
        if body.get("complete"):
            run.exit_codes.append(body.get("exitcode"))
        return {"exitcode": None, "limits": {}}

    def _project(self, name):
        return {"id": "p", "name": name, "entity": {"id": "e", "name": ENTITY}}

    def _Viewer(self, _):
        return {"viewer": {"id": "u", "entity": ENTITY, "username": "user", "teams": {"edges": []}}}

    _GetDefaultEntity = _Viewer

    def _RunResumeStatus(self, variables):
        run = self.runs.get(variables["name"])
        bucket = run and {
            "id": variables["name"],
            "name": variables["name"],
            "config": json.dumps({key: {"value": value} for key, value in run.config.items()}),
            "wandbConfig": '{"t": 1}',
            "summaryMetrics": json.dumps(run.summary),
            "historyTail": json.dumps([json.dumps(row) for row in run.rows[-1:]]),
            "eventsTail": "[]",
            "historyLineCount": len(run.rows),
            "eventsLineCount": 0,
            "logLineCount": 0,
        }
        return {"model": self._project(variables["project"]) | {"bucket": bucket}}

    def _UpsertBucket(self, variables):
        name = variables.get("name") or variables["id"]
        run = self.runs[name]
        run.options |= {key: value for key, value in variables.items() if value is not None}
        run.config |= {key: entry["value"] for key, entry in json.loads(variables["config"] or "{}").items()}
        bucket = {"id": name, "name": name, "displayName": run.options.get("displayName")}
        bucket |= {"project": self._project(run.options["project"]), "sweepName": run.options.get("sweep")}
        return {"upsertBucket": {"bucket": bucket}}

    def _CreateRunFiles(self, variables):
        self.files += variables["files"]
        files = [{"name": name, "uploadUrl": f"{self.url}/upload"} for name in variables["files"]]
        return {"createRunFiles": {"runID": variables["run"], "uploadHeaders": [], "files": files}}

    def _UpsertSweep(self, variables):
        self.sweep = yaml.safe_load(variables["config"])
        made = {"name": SWEEP_ID, "project": self._project(variables["projectName"])}
        return {"upsertSweep": {"sweep": made, "configValidationWarnings": []}}

    def _SweepWithRuns(self, variables):
        sweep = {"id": SWEEP_ID, "name": SWEEP_ID, "config": yaml.dump(self.sweep), "runs": {"edges": []}}
        return {"project": {"sweep": sweep if variables["sweep"] == SWEEP_ID else None}}

    def _CreateAgent(self, _):
        return {"createAgent": {"agent": {"id": f"agent{next(self._agent_numbers)}"}}}

    def _Heartbeat(self, variables):
        running = set(json.loads(variables["runState"]))
        begun = running & self.runs.keys()
        if begun & self.to_cancel or not (running or self.handout):
            commands = [{"type": "exit"}]
        elif running:
            commands = [{"type": "stop", "run_id": name} for name in begun & self.to_stop]
        else:
            arguments = {key: {"value": value} for key, value in self.handout.pop(0).items()}
            running = {name := f"run{next(self._run_numbers)}"}
            commands = [{"type": "run", "run_id": name, "args": arguments, "program": self.sweep["program"]}]
        self._busy[variables["id"]] = bool(running)
        self.most_at_once = max(self.most_at_once, sum(self._busy.values()))
        return {"agentHeartbeat": {"agent": {"id": variables["id"]}, "commands": json.dumps(commands)}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self._body()
        body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        is_json = self.path == "/graphql" or self.path.endswith("/file_stream")
        self._reply(self.server.owner.answer(self.path, json.loads(body)) if is_json else {})

    def do_PUT(self):
        self._body()
        self._reply({})

    def log_message(self, *_):
        pass

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def _reply(self, answer):
        content = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)
