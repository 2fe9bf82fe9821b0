from typing import Any

from oauth2_provider.oauth2_validators import OAuth2Validator

from sandbox.clock import SECOND
from sandbox.provider.people import SignIn
from sandbox.runtime import Runtime


class Validator(OAuth2Validator):  # type: ignore[misc]
    """Tracks each sign-in from its code to its tokens. The toolkit keeps only a last login."""

    oidc_claim_scope = {"sub": "openid", "roles": "openid", "name": "profile", "email": "email"}

    def get_additional_claims(self, request: Any) -> dict[str, Any]:
        person = Runtime.current.world.directory.people[request.user.username]
        claims = {"name": person.name, "email": person.email, "roles": list(person.roles)}
        return {"sub": person.subject, **claims}

    def get_discovery_claims(self, request: Any) -> list[str]:
        return [*self.oidc_claim_scope, "auth_time", "acr"]

    def get_id_token_dictionary(self, token: Any, token_handler: Any, request: Any) -> Any:
        claims, expires = super().get_id_token_dictionary(token, token_handler, request)
        sign_in = _sign_in(request)
        return claims | {"auth_time": sign_in.at // SECOND, "acr": sign_in.acr}, expires

    def validate_silent_login(self, request: Any) -> bool:
        """Leaves the decision to the authorization view, which sees the browser's cookie."""
        return True

    def validate_silent_authorization(self, request: Any) -> bool:
        return True

    def save_authorization_code(
        self, client_id: str, code: dict[str, str], request: Any, *args: Any, **kwargs: Any
    ) -> None:
        super().save_authorization_code(client_id, code, request, *args, **kwargs)
        Runtime.current.world.directory.grants[code["code"]] = request.sign_in

    def save_bearer_token(
        self, token: dict[str, Any], request: Any, *args: Any, **kwargs: Any
    ) -> None:
        world, sign_in = Runtime.current.world, _sign_in(request)
        token["expires_in"] = world.switches.access_token_ttl
        super().save_bearer_token(token, request, *args, **kwargs)
        world.directory.grants.pop(_grant(request), None)
        world.directory.grants[token["refresh_token"]] = sign_in
        if request.grant_type == "refresh_token":
            world.directory.refreshes += 1
        elif sign_in.is_step_up:
            wanted = world.switches.step_up_token
            kinds = ("access_token", "id_token") if wanted == "any" else (wanted,)
            proofs = [token[kind] for kind in kinds if kind in token]
            world.directory.step_ups |= dict.fromkeys(proofs, sign_in)

    def revoke_token(self, token: str, *args: Any, **kwargs: Any) -> None:
        super().revoke_token(token, *args, **kwargs)
        Runtime.current.world.directory.step_ups.pop(token, None)


def _grant(request: Any) -> str:
    return str(request.refresh_token if request.grant_type == "refresh_token" else request.code)


def _sign_in(request: Any) -> SignIn:
    """Returns the grant's sign-in. A grant from before a reset counts as an old, basic sign-in."""
    known = Runtime.current.world.directory.grants.get(_grant(request))
    return known or SignIn(request.user.username, at=0)
