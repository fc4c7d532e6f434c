"""OpenID Connect by the code flow with PKCE. It signs in existing members and never creates one."""

import logging
from collections.abc import Mapping
from typing import Any

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.views import LoginView
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET

from memoryreview.lib.errors import Forbidden
from memoryreview.models import User
from memoryreview.schemas.accounts import account_name

logger = logging.getLogger(__name__)

_NEXT = "after_single_sign_on"
# Entra ID never sends `email_verified`. Its `xms_edov` says that the tenant owns the address's domain.
_VERIFIED = ("email_verified", "xms_edov")


class SignInPage(LoginView):
    template_name = "account/sign_in.html"

    def get_context_data(self, **given: Any) -> dict[str, Any]:
        return super().get_context_data(**given) | {"single_sign_on": bool(settings.SINGLE_SIGN_ON)}


@require_GET
def start(request: HttpRequest) -> HttpResponse:
    provider = _provider()
    request.session[_NEXT] = request.GET.get("next", "")
    callback = settings.PUBLIC_URL + reverse("sso-callback")
    try:
        attempt = provider.create_authorization_url(callback)
    except Exception as error:
        return _failed(request, error)
    # The nonce and the PKCE verifier wait in the session, under the state that the provider sends back.
    provider.framework.set_state_data(request.session, attempt["state"], attempt | {"redirect_uri": callback})
    return HttpResponseRedirect(attempt["url"])


@require_GET
def finish(request: HttpRequest) -> HttpResponse:
    provider = _provider()
    try:
        claims = _claims(provider, _redeem_code(provider, request))
    except Exception as error:
        return _failed(request, error)
    try:
        user = _member(claims)
    except Forbidden as refusal:
        return _refused(request, str(refusal))
    wanted = request.session.pop(_NEXT, "")
    login(request, user, "django.contrib.auth.backends.ModelBackend")
    request.session["by_single_sign_on"] = True
    return redirect(
        wanted if wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None) else "home"
    )


def _provider() -> Any:
    if not (config := settings.SINGLE_SIGN_ON):
        raise Http404
    # Imported here, so that a server with no single sign-on never loads them.
    from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
    from authlib.integrations.httpx_client import OAuth2Client

    # Authlib's own Django client is these same mixins, but it needs the `requests` package.
    class Provider(OAuth2Mixin, OpenIDMixin, BaseApp):
        client_cls = OAuth2Client

    return Provider(
        FrameworkIntegration("provider"),
        client_id=config["client_id"],
        client_secret=config["client_secret"],
        server_metadata_url=f"{config['issuer'].rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": "openid email profile",
            "code_challenge_method": "S256",
            "timeout": 10,
            "follow_redirects": True,
        },
    )


def _redeem_code(provider: Any, request: HttpRequest) -> dict[str, Any]:
    """Exchange the callback's code for tokens. The verified ID token's claims are added as "userinfo"."""
    from authlib.integrations.base_client import MismatchingStateError, OAuthError

    if error := request.GET.get("error"):
        raise OAuthError(error, request.GET.get("error_description"))
    state = request.GET.get("state")
    attempt = provider.framework.get_state_data(request.session, state)
    if attempt is None:
        raise MismatchingStateError
    provider.framework.clear_state_data(request.session, state)
    token: dict[str, Any] = provider.fetch_access_token(
        attempt["redirect_uri"],
        code=request.GET.get("code"),
        state=state,
        code_verifier=attempt["code_verifier"],
    )
    if "id_token" not in token:
        raise ValueError("The provider sent no ID token.")
    issuer = settings.SINGLE_SIGN_ON["issuer"].rstrip("/")
    expected = {
        "iss": {"essential": True, "values": [issuer, f"{issuer}/"]},
        "aud": {"essential": True, "value": settings.SINGLE_SIGN_ON["client_id"]},
    }
    token["userinfo"] = provider.parse_id_token(
        token, nonce=attempt["nonce"], claims_options=expected, leeway=120
    )
    return token


def _claims(provider: Any, token: dict[str, Any]) -> Mapping[str, Any]:
    """Return the ID token's claims, or UserInfo's if only that has the address or its verification."""
    claims: Mapping[str, Any] = token["userinfo"]
    claim = settings.SINGLE_SIGN_ON["claim"]
    is_enough = claims.get(claim) and (claim != "email" or any(name in claims for name in _VERIFIED))
    if is_enough or "userinfo_endpoint" not in provider.load_server_metadata():
        return claims
    more: Mapping[str, Any] = provider.userinfo(token=token)
    if more.get("sub") != claims["sub"]:
        raise ValueError("UserInfo is about another person.")
    # Never merge the two: one's "verified" flag could then vouch for the other's address.
    return more if more.get(claim) else claims


def _member(claims: Mapping[str, Any]) -> User:
    claim = settings.SINGLE_SIGN_ON["claim"]
    if not isinstance(name := claims.get(claim), str):
        raise Forbidden(f"The provider did not send the claim {claim!r}.")
    if claim == "email" and not any(claims.get(name) in (True, "true", "1") for name in _VERIFIED):
        raise Forbidden(
            "The provider has not verified your e-mail address. With Microsoft Entra ID, an admin must add "
            "the optional claims email and xms_edov to the ID token."
        )
    # Lowercase only ASCII: Unicode case folding can make two people's addresses equal.
    spellings = [name, name.lower()] if name.isascii() else [name]
    for spelling in spellings:
        if spelling == account_name(spelling) and (user := User.objects.filter(username=spelling).first()):
            return user
    raise Forbidden(f"No member is named {name}. Ask an admin to add you by that name.")


def _failed(request: HttpRequest, error: Exception) -> HttpResponse:
    """Log any error and refuse. Network, protocol and signature errors have no common base class."""
    logger.warning("Single sign-on failed.", exc_info=error)
    return _refused(
        request,
        f"The provider could not be reached, or its answer was not accepted ({type(error).__name__}).",
    )


def _refused(request: HttpRequest, reason: str) -> HttpResponse:
    return render(request, "account/single_sign_on.html", {"reason": reason}, status=403)
