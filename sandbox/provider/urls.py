from django.urls import path
from oauth2_provider import views as toolkit

from sandbox.provider import views

# The toolkit's discovery document finds each endpoint by these names.
app_name = "oauth2_provider"

urlpatterns = [
    path(".well-known/openid-configuration", views.Discovery.as_view()),
    path(".well-known/jwks.json", toolkit.JwksInfoView.as_view(), name="jwks-info"),
    path("authorize/", views.Authorize.as_view(), name="authorize"),
    path("token/", toolkit.TokenView.as_view(), name="token"),
    path("revoke/", toolkit.RevokeTokenView.as_view(), name="revoke-token"),
    path("userinfo/", toolkit.UserInfoView.as_view(), name="user-info"),
    path("logout/", views.sign_out, name="rp-initiated-logout"),
    path("step-up-token/", views.step_up_token),
]
