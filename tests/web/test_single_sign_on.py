"""Against a provider of our own on loopback, which checks the client's secret and PKCE."""

import json
import threading
import time
from base64 import b64encode, urlsafe_b64encode
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from joserfc import jwt
from joserfc.jwk import ECKey

KEY, OTHER_KEY = (ECKey.generate_key("P-256", {"kid": "one"}) for _ in range(2))


class Provider(BaseHTTPRequestHandler):
    def do_GET(self):
        url = self.server.url
        if self.path.startswith("/auth?"):
            return self.send_back(dict(parse_qsl(urlsplit(self.path).query)))
        if self.path == "/userinfo":
            return self.answer(self.server.userinfo if self.headers["Authorization"] == "Bearer a" else {})
        routes = {"userinfo_endpoint": f"{url}/userinfo"}
        routes |= {"authorization_endpoint": f"{url}/auth", "token_endpoint": url, "jwks_uri": f"{url}/keys"}
        about = routes | {"issuer": url, "id_token_signing_alg_values_supported": ["ES256"]}
        return self.answer({"keys": [KEY.as_dict(private=False)]} if self.path == "/keys" else about)

    def send_back(self, asked):
        grant(self.server, asked)
        self.send_response(302)
        self.send_header("Location", f"{asked['redirect_uri']}?code=c&state={asked['state']}")
        self.end_headers()

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        challenge = urlsafe_b64encode(sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
        is_ours = self.headers["Authorization"] == f"Basic {b64encode(b'app:secret').decode()}"
        granted = {"access_token": "a", "token_type": "Bearer", "id_token": self.server.id_token}
        self.answer(granted if is_ours and challenge == self.server.challenge else {"error": "invalid_grant"})

    def answer(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def grant(provider, asked, key=KEY, **claims):
    now = int(time.time())
    usual = {"iss": provider.url, "aud": "app", "sub": "1", "iat": now, "exp": now + 60}
    usual |= {"nonce": asked["nonce"], "email": "Kim@example.com", "email_verified": True}
    provider.challenge = asked["code_challenge"]
    provider.id_token = jwt.encode(
        {"alg": "ES256", "kid": "one"},
        {name: value for name, value in (usual | claims).items() if value is not None},
        key,
    )


@pytest.fixture
def provider(settings, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.userinfo = {"sub": "1"}
        config = {"issuer": server.url, "client_id": "app", "client_secret": "secret", "claim": "email"}
        settings.SINGLE_SIGN_ON = config
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def sign_in(world, client, provider):
    world.person("reviewer", "kim@example.com")

    def go(*, key=KEY, state=None, then="/p/default/memories", **claims):
        asked = dict(parse_qsl(urlsplit(client.get("/sso", {"next": then}).url).query))
        grant(provider, asked, key, **claims)
        return client.get("/sso/callback", {"code": "c", "state": state or asked["state"]})

    return go


def test_a_member_signs_in_and_lands_where_they_were_going(client, sign_in):
    assert "Use single sign-on" in client.get("/sign-in").text
    page = client.get(sign_in().url)
    assert (page.request["PATH_INFO"], page.status_code) == ("/p/default/memories", 200)
    assert "kim@example.com" in page.text and 'class="nudge"' not in page.text
    assert sign_in(then="//elsewhere.example/").url == "/"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"email": "lee@example.com"}, "No member is named lee@example.com"),
        ({"email": "\N{KELVIN SIGN}im@example.com"}, "No member"),
        ({"email_verified": False}, "not verified"),
        ({"email": None}, "did not send"),
        ({"key": OTHER_KEY}, "not accepted"),
        ({"state": "another"}, "not accepted"),
        ({"nonce": "another"}, "not accepted"),
        ({"aud": "another", "azp": "app"}, "not accepted"),
        ({"iss": "https://another.example"}, "not accepted"),
        ({"exp": 1000}, "not accepted"),
    ],
)
def test_anything_else_signs_nobody_in(client, sign_in, fault, cause):
    refused = sign_in(**fault)
    assert refused.status_code == 403 and cause in refused.text and "_auth_user_id" not in client.session


ENTRA = {
    "email_verified": None,
    "tid": "t",
    "oid": "o",
    "ver": "2.0",
    "preferred_username": "kim@example.com",
}


@pytest.mark.parametrize(
    ("token", "userinfo", "cause"),
    [
        (ENTRA | {"xms_edov": True}, {"email": "kim@example.com"}, None),
        (ENTRA | {"xms_edov": False}, {"email": "kim@example.com"}, "xms_edov"),
        (ENTRA, {"email": "kim@example.com"}, "xms_edov"),
        ({"email": None, "email_verified": None}, {"email": "kim@example.com", "email_verified": True}, None),
        ({"email": None, "email_verified": True}, {"email": "kim@example.com"}, "not verified"),
        ({"email": None}, {"sub": "2", "email": "kim@example.com", "email_verified": True}, "not accepted"),
    ],
)
def test_entras_claims_and_an_address_only_at_userinfo(client, provider, sign_in, token, userinfo, cause):
    provider.userinfo |= userinfo
    answer = sign_in(**token)
    assert ("_auth_user_id" in client.session) == (cause is None) and (cause or "") in answer.text


def test_it_is_off_by_default(db, client):
    assert client.get("/sso").status_code == client.get("/metrics").status_code == 404
    assert "single sign-on" not in client.get("/sign-in").text
