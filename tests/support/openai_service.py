"""OpenAI's side of a logged-in Codex, on loopback: TLS, accounts, token refresh and both transports.

It checks each request's login, and passes the model's requests on to a `ScriptedModel`.
"""

import json
import ssl
from base64 import urlsafe_b64encode
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from itertools import count
from urllib.parse import urlsplit

import pytest
import trustme
import zstandard
from wsproto import ConnectionType, WSConnection, events

from tests.support.loopback_server import LoopbackServer

API_KEY = "made-up-key-for-the-mock"
HANG_UP = 0  # in place of a status
_ACCOUNT = "made-up-account"
_WINDOW = {
    "used_percent": 42,
    "limit_window_seconds": 18_000,
    "reset_after_seconds": 600,
    "reset_at": 2_000_000_000,
}
_UNKNOWN_LOGIN = {"error": {"message": "Incorrect API key provided: made****mock."}}


def token(name, plan="plus"):
    claims = {"chatgpt_account_id": _ACCOUNT, "chatgpt_user_id": "someone", "chatgpt_plan_type": plan}
    parts = ({"alg": "none"}, {"jti": name, "email": "a@example.com", "https://api.openai.com/auth": claims})
    return (
        ".".join(urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts) + ".x"
    )


def _tokens(name, plan="plus"):
    return {"id_token": token("id", plan), "access_token": token(name), "refresh_token": f"after-{name}"}


def stored_login(kind, last_refresh="2999-01-01T00:00:00Z"):
    """As auth.json holds it. The kind is `key`, or a ChatGPT plan."""
    if kind == "key":
        return {"auth_mode": "apikey", "OPENAI_API_KEY": API_KEY}
    tokens = _tokens("first", kind) | {"account_id": _ACCOUNT}
    return {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": last_refresh}


class Service(LoopbackServer):
    def __init__(self, model):
        super().__init__(_Handler)
        self.model, self.websockets = model, True
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.accepted = {API_KEY, token("first"), token("renewed")}
        self.account_status = 200  # of each look-up of the account
        self.policy_status = 200  # of each request for `policy`
        self.served = []  # the transport and the login of each request that reached the model
        self.policy = ""  # a business workspace's requirements.toml
        self.catalogs = []  # for each request for the models in turn: a list of them, or None for no reply
        self.before_renewal = lambda: None
        self.allowance = {"allowed": True, "limit_reached": False, "primary_window": _WINDOW}
        self.authority, self.tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.authority.issue_cert("127.0.0.1").configure_cert(self.tls)

    def finish_request(self, request, address):
        with suppress(OSError), self.tls.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, address)


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True
    protocol_version = "HTTP/1.1"

    def log_message(self, *args):
        pass

    @property
    def login(self):
        return self.headers.get("Authorization", "").removeprefix("Bearer ")

    def do_GET(self):
        service, path = self.server, urlsplit(self.path).path
        if self.login not in service.accepted:
            self._reply(401, _UNKNOWN_LOGIN)
        elif path.endswith("/accounts/check"):
            routing = dict.fromkeys(("workspace_backend_origin", "account_routing_override"), "NO_CONSTRAINT")
            self.close_connection = True
            if service.account_status != HANG_UP:
                self._reply(service.account_status, {"accounts": [{"id": _ACCOUNT, **routing}]})
        elif path.endswith("/config/bundle"):
            policy = {"id": "firm", "name": "Firm", "contents": service.policy}
            self._reply(service.policy_status, {"requirements_toml": {"enterprise_managed": [policy]}})
        elif path.endswith("/models") and service.catalogs:
            if (models := service.catalogs.pop(0)) is None:
                self.rfile.read()  # until Codex gives up
            else:
                self._reply(200, {"models": models})
        elif path.endswith("/usage") and service.allowance:
            self._reply(200, {"plan_type": "plus", "rate_limit": service.allowance})
        elif not path.endswith("/responses"):
            self._reply(404, {})
        elif service.websockets:
            self._talk()
        else:
            self._reply(426, {})  # which makes Codex use HTTP

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "zstd":
            body = zstandard.ZstdDecompressor().decompressobj().decompress(body)
        if self.path == "/token" and token("renewed") in self.server.accepted:
            self.server.before_renewal()
            self._reply(200, _tokens("renewed"))
        elif self.path == "/token":
            self._reply(401, {"error": {"code": "refresh_token_expired"}})
        elif self.login not in self.server.accepted:
            self._reply(401, _UNKNOWN_LOGIN)
        elif not self.path.endswith("/responses"):
            self._reply(404, {})
        else:
            with closing(self._ask_model("http", body)) as response:
                self._head(response.status, response.getheaders())
                self.wfile.writelines(response)

    def _ask_model(self, transport, body):
        self.server.served.append((transport, self.login))
        connection = HTTPConnection(urlsplit(self.server.model.url).netloc)
        connection.request("POST", "/v1/responses", body)
        return connection.getresponse()

    def _talk(self):
        """On a WebSocket, a request holds only what is new since the response that it names."""
        self.close_connection = True
        socket, earlier, numbers = WSConnection(ConnectionType.SERVER), {}, count()
        headers = [(name.encode(), value.encode()) for name, value in self.headers.items()]
        socket.initiate_upgrade_connection(headers, self.path)
        self.wfile.write(socket.send(events.AcceptConnection()))
        for request in self._messages(socket):
            name = f"response-{next(numbers)}"
            request["input"] = [*earlier.get(request.get("previous_response_id"), ()), *request["input"]]
            earlier[name] = list(request["input"])
            for event in self._events(request):
                if event["type"] == "response.output_item.done":
                    earlier[name].append(event["item"])
                if "response" in event:
                    event["response"]["id"] = name
                self.wfile.write(socket.send(events.TextMessage(json.dumps(event))))
            if event["type"] != "response.completed":
                return

    def _messages(self, socket):
        text = ""
        while data := self.rfile.read1():
            socket.receive_data(data)
            for event in socket.events():
                if isinstance(event, events.CloseConnection):
                    return
                if isinstance(event, events.TextMessage):
                    text += event.data
                    if event.message_finished:
                        yield json.loads(text)
                        text = ""

    def _events(self, request):
        if request.get("generate") is False:  # Codex warms the connection up
            yield {"type": "response.completed", "response": {}}
            return
        with closing(self._ask_model("websocket", json.dumps(request))) as response:
            if response.status == 200:
                yield {"type": "response.created", "response": {}}
                yield from (json.loads(line[5:]) for line in response if line.startswith(b"data:"))
            else:
                yield {"type": "error", "status": response.status, **json.load(response)}

    def _reply(self, status, body):
        data = json.dumps(body).encode()
        self._head(status, [("Content-Type", "application/json"), ("Content-Length", len(data))])
        self.wfile.write(data)

    def _head(self, status, headers):
        self.send_response_only(status)
        for name, value in (*headers, ("Connection", "close")):
            self.send_header(name, value)
        self.end_headers()


def over(*transports):
    """Runs a test once with each of these logins and transports, such as `key-http`."""
    return pytest.mark.parametrize("transport", transports, indirect=True)
